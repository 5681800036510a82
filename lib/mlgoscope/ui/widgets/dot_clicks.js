// Where dragging selects a box, Streamlit ignores clicks. This makes a click select its dot.

const hooked = new WeakSet();

function hook({ target }) {
  const plot = target.closest?.(".js-plotly-plot");
  if (plot?.layout.dragmode !== "select" || hooked.has(plot)) return;
  hooked.add(plot);
  plot.on("plotly_click", ({ points }) => plot.emit("plotly_selected", { points: points.map(({ x, y }) => ({ x, y })) }));
}

export default function () {
  document.addEventListener("pointerdown", hook, true);
  return () => document.removeEventListener("pointerdown", hook, true);
}
