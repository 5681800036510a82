// Draws a Plotly figure over the one before it. The style sheet colours its text for the theme.

const RULE = "rgba(128, 128, 128, 0.25)";
const AXIS = { gridcolor: RULE, zerolinecolor: RULE, title: { standoff: 12 } };
const TEMPLATE = {
  layout: {
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: "Source Sans, sans-serif", size: 12 },
    xaxis: { ...AXIS, showgrid: false },
    yaxis: AXIS,
  },
};

function loaded() {
  const src = "plotly-files/plotly.min.js"; // app.py serves it.
  return (window.plotlyForLiveCharts ??= new Promise((resolve, reject) => {
    const onload = () => resolve(window.Plotly);
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror: reject }));
  }));
}

export default function ({ data, parentElement }) {
  const chart = parentElement.querySelector(".live-chart") ?? parentElement.appendChild(document.createElement("div"));
  chart.classList.add("live-chart");
  loaded().then((Plotly) => {
    const figure = JSON.parse(data.figure);
    const layout = { ...figure.layout, template: TEMPLATE, width: chart.clientWidth };
    Plotly.react(chart, figure.data, layout, { displayModeBar: false });
    if (chart.resizer) return;
    chart.resizer = new ResizeObserver(() => {
      const width = chart.clientWidth;
      if (width && width !== chart.layout.width) Plotly.relayout(chart, { width });
    });
    chart.resizer.observe(chart);
  });
}
