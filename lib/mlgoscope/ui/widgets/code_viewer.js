// Draws only the lines in view, and colours them as it does. All text goes in as text, never as HTML.

const LINE_HEIGHT = 18;
const MARGIN_LINES = 20;
const TOKENS = {
  comment: /\/\/.*|\/\*.*?\*\//,
  string: /"(?:[^"\\]|\\.)*"/,
  value: /[%@^][\w.$#]+/,
  type: /\b(?:tensor|memref|[uis]+\d+|f\d+|index|u?int\d+_t|size_t|float|double|bool|void|char|int|long|unsigned)\b|![\w.]+/,
  keyword: /\b[a-z_]+\.[a-z_][\w.]*|#\w+|\b(?:for|if|else|while|switch|case|return|class|struct|enum|public|private|static|const|template|module|to|step)\b/,
  number: /\b\d[\w.]*(?:[+-]\d+f?)?/,
};
const TOKEN = new RegExp(Object.entries(TOKENS).map(([name, { source }]) => `(?<${name}>${source})`).join("|"), "g");

function element(tag, className, parent, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

function colour(line, row) {
  let position = 0;
  for (const match of line.matchAll(TOKEN)) {
    row.append(line.slice(position, match.index));
    element("span", Object.keys(TOKENS).find((name) => match.groups[name]), row, match[0]);
    position = match.index + match[0].length;
  }
  row.append(line.slice(position));
}

class Pane {
  constructor(data, parent, height, onPick) {
    Object.assign(this, data, { lines: data.text.replace(/\n+$/, "").split("\n"), lit: -1, found: data.focus - 1 });
    const pane = element("div", "pane", parent);
    const bar = element("div", "bar", pane);
    element("span", "title", bar, `${this.title} · ${this.lines.length.toLocaleString("en")} lines`);
    this.tally = element("span", "tally", bar);
    const search = Object.assign(element("input", "search", bar), { placeholder: "Search", ariaLabel: `Search ${this.title}` });
    search.oninput = () => this.search(search.value, 0);
    search.onkeydown = (event) => {
      event.stopPropagation(); // Streamlit has shortcuts on plain letters.
      if (event.key === "Enter") this.search(search.value, this.found + 1);
    };
    this.height = height;
    this.scroller = element("div", "scroller", pane);
    this.scroller.style.height = `${height}px`;
    this.scroller.onscroll = () => this.draw();
    this.body = element("div", "lines", this.scroller);
    this.body.style.height = `${this.lines.length * LINE_HEIGHT}px`;
    this.body.onclick = (event) => {
      const row = event.target.closest(".line");
      if (row && this.origins.length) onPick(this, this.origins[row.dataset.number - 1] ?? -1);
    };
    this.reveal(this.found);
  }

  draw() {
    const first = Math.max(0, Math.floor(this.scroller.scrollTop / LINE_HEIGHT) - MARGIN_LINES);
    const last = Math.min(this.lines.length, first + Math.ceil(this.height / LINE_HEIGHT) + 2 * MARGIN_LINES);
    this.body.style.paddingTop = `${first * LINE_HEIGHT}px`;
    this.body.replaceChildren();
    for (let index = first; index < last; index++) {
      const line = this.lines[index];
      const row = element("div", "line", this.body);
      row.dataset.number = index + 1;
      row.classList.toggle("traced", this.origins[index] >= 0);
      row.classList.toggle("lit", this.lit >= 0 && this.origins[index] === this.lit);
      row.classList.toggle("found", index === this.found);
      row.classList.toggle("added", this.is_diff && line.startsWith("+"));
      row.classList.toggle("removed", this.is_diff && line.startsWith("-"));
      colour(line, row);
      for (const [label, hue] of this.badges[index + 1] ?? []) {
        Object.assign(element("span", "badge", row, label), { title: label }).style.setProperty("--colour", hue);
      }
    }
  }

  reveal(index) {
    if (index >= 0) this.scroller.scrollTop = index * LINE_HEIGHT - this.height / 3;
    this.draw();
  }

  // An op's constants are hoisted far above it, so go to its longest run of lines.
  light(origin, scroll) {
    this.lit = origin;
    let best = -1, longest = 0, run = 0, count = 0;
    this.origins.forEach((each, index) => {
      run = origin >= 0 && each === origin ? run + 1 : 0;
      count += run > 0;
      if (run > longest) [best, longest] = [index - run + 1, run];
    });
    this.tally.textContent = origin < 0 ? "" : count ? `${count} lit` : "folded away here";
    this.reveal(scroll ? best : -1);
  }

  search(text, from) {
    const wanted = text.toLowerCase();
    const hits = wanted ? this.lines.flatMap((line, index) => (line.toLowerCase().includes(wanted) ? [index] : [])) : [];
    this.found = hits.find((index) => index >= from) ?? hits[0] ?? -1;
    this.tally.textContent = wanted ? `${hits.indexOf(this.found) + 1} of ${hits.length}` : "";
    this.reveal(this.found);
  }
}

export default function ({ data, parentElement }) {
  const earlier = parentElement.querySelector(".viewer");
  if (earlier?.dataset.digest === data.digest) return;
  earlier?.remove();
  const viewer = element("div", "viewer", parentElement);
  viewer.dataset.digest = data.digest;
  const hint = "Click a line to light up everything that came from the same TOSA op.";
  const about = data.origins.length ? element("div", "about", viewer, hint) : null;
  const holder = element("div", "panes", viewer);
  const pick = (clicked, origin) => {
    about.textContent = data.origins[origin] ?? "This line belongs to no single TOSA op.";
    for (const pane of panes) pane.light(origin, pane !== clicked);
  };
  const panes = data.panes.map((pane) => new Pane(pane, holder, data.height, pick));
}
