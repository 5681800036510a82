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

function addBadges(badges, parent) {
  badges.forEach(([label, hue], index) => {
    const badge = Object.assign(element("span", "badge", parent, label), { title: label });
    badge.dataset.badge = index;
    badge.style.setProperty("--colour", hue);
  });
}

class Pane {
  constructor(data, parent, height, events) {
    Object.assign(this, data, { lines: data.text.replace(/\n+$/, "").split("\n"), lit: -1, found: -1, stop: -1 });
    const pane = element("div", this.banner_height ? "pane banner" : "pane", parent);
    const bar = element("div", "bar", pane);
    const length = this.signs || this.numbers.length ? "" : ` · ${this.lines.length.toLocaleString("en")} lines`;
    element("span", "title", bar, this.title + length).title = this.title;
    this.tally = element("span", "tally", bar);
    if (this.stops.length) element("button", "step", bar, this.step_label).onclick = () => this.step();
    const search = Object.assign(element("input", "search", bar), { placeholder: "Search", ariaLabel: `Search ${this.title}` });
    search.oninput = () => this.search(search.value, 0);
    search.onkeydown = (event) => {
      event.stopPropagation(); // Streamlit has shortcuts on plain letters.
      if (event.key === "Enter") this.search(search.value, this.found + 1);
    };
    this.height = this.banner_height || height;
    const sheet = element("div", "sheet", pane);
    sheet.style.height = `${this.height}px`;
    this.scroller = element("div", "scroller", sheet);
    this.scroller.onscroll = () => (this.closeMenu(), this.draw(), events.scrolled(this));
    this.body = element("div", "lines", this.scroller);
    this.body.style.height = `${this.lines.length * LINE_HEIGHT}px`;
    this.margin = element("div", "margin", sheet);
    this.margin.hidden = !Object.keys(this.badges).length;
    this.margin.onwheel = (event) => (event.preventDefault(), this.scroller.scrollBy(0, event.deltaY));
    sheet.onclick = (event) => {
      const number = Number(event.target.closest("[data-number]")?.dataset.number);
      const wasOpen = Number(this.menu?.dataset.number) === number;
      const isChoice = event.target.closest(".menu") || !this.menus[number];
      this.closeMenu();
      if (isChoice && this.badges[number]) events.badge(number, Number(event.target.dataset.badge ?? 0));
      else if (this.menus[number] && !wasOpen) this.openMenu(number, sheet);
      if (number && this.origins.length) events.picked(this, this.origins[number - 1] ?? -1);
    };
  }

  setFocus(number) {
    if (number === this.focused) return;
    this.focused = number;
    this.found = number - 1;
    const top = this.found * LINE_HEIGHT - this.scroller.scrollTop;
    this.reveal(top < 0 || top > this.height - 2 * LINE_HEIGHT ? this.found : -1);
  }

  draw() {
    const first = Math.max(0, Math.floor(this.scroller.scrollTop / LINE_HEIGHT) - MARGIN_LINES);
    const last = Math.min(this.lines.length, first + Math.ceil(this.height / LINE_HEIGHT) + 2 * MARGIN_LINES);
    this.body.style.paddingTop = `${first * LINE_HEIGHT}px`;
    this.body.replaceChildren();
    this.margin.replaceChildren();
    for (let index = first; index < last; index++) {
      const line = this.lines[index];
      const row = element("div", "line", this.body);
      Object.assign(row.dataset, { number: index + 1, label: this.numbers[index] ?? index + 1 });
      row.classList.toggle("traced", this.origins[index] >= 0 || index + 1 in this.badges);
      row.classList.toggle("lit", this.lit >= 0 && this.origins[index] === this.lit);
      row.classList.toggle("found", index === this.found);
      row.classList.toggle("added", this.signs[index] === "+");
      row.classList.toggle("removed", this.signs[index] === "-");
      colour(line, row);
      if (index + 1 in this.badges) this.drawBadges(index + 1);
    }
  }

  drawBadges(number) {
    const row = element("div", "badges", this.margin);
    row.dataset.number = number;
    row.style.top = `${(number - 1) * LINE_HEIGHT - this.scroller.scrollTop}px`;
    row.classList.toggle("opens", number in this.menus);
    addBadges(this.badges[number], row);
  }

  // Under its line, or as near as the pane's height allows.
  openMenu(number, sheet) {
    this.menu = element("div", "menu", sheet);
    this.menu.dataset.number = number;
    addBadges(this.menus[number], this.menu);
    const below = number * LINE_HEIGHT - this.scroller.scrollTop;
    this.menu.style.top = `${Math.max(0, Math.min(below, this.height - this.menu.offsetHeight))}px`;
  }

  closeMenu() {
    this.menu?.remove();
    this.menu = null;
  }

  step() {
    this.stop = (this.stop + 1) % this.stops.length;
    this.found = this.stops[this.stop] - 1;
    this.tally.textContent = `${this.stop + 1} of ${this.stops.length}`;
    this.reveal(this.found);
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
    this.tally.textContent = origin < 0 ? "" : count ? `${count} lit` : "none here";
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

function build(data, parentElement) {
  const viewer = element("div", "viewer", parentElement);
  viewer.dataset.digest = data.digest;
  const about = data.tracing && element("div", "about", viewer, data.tracing.hint);
  const holder = element("div", "panes", viewer);
  const events = {
    badge: (...place) => data.reports && viewer.report("badge", place),
    picked(clicked, origin) {
      if (about) about.textContent = data.tracing.origins[origin] ?? data.tracing.untraced;
      for (const pane of viewer.panes) pane.light(origin, pane !== clicked && !(pane.signs && clicked.signs));
    },
    // The two sides of a diff have the same rows, and move as one.
    scrolled(moved) {
      for (const pane of viewer.panes) {
        if (pane !== moved && pane.signs && moved.signs) pane.scroller.scrollTop = moved.scroller.scrollTop;
      }
    },
  };
  viewer.panes = data.panes.map((pane) => new Pane(pane, holder, data.height, events));
  return viewer;
}

export default function ({ data, parentElement, setTriggerValue }) {
  let viewer = parentElement.querySelector(".viewer");
  if (viewer?.dataset.digest !== data.digest) {
    viewer?.remove();
    viewer = build(data, parentElement);
  }
  viewer.report = setTriggerValue;
  viewer.panes.forEach((pane, index) => pane.setFocus(data.foci[index]));
}
