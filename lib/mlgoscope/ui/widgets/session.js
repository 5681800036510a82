// What the browser keeps for the server: the cookie that finds the workspace, and which tab this is.
//
// Every load of a page gets a new tab id. The steps of the history that share their state form a
// line, each step is marked with its line, and sessionStorage holds each line's latest id.

const TOGGLES = "button, summary, a, label, [role=button], [role=tab], [role=option]";
const IN_HAND = ":active, [role=combobox][aria-expanded=true]";

export default function ({ data, setTriggerValue }) {
  // A page cannot send headers, so the browser sets the cookie itself.
  const home = new URL(".", location.href).pathname; // Behind a proxy, that is its prefix.
  const secure = location.protocol === "https:" ? "; Secure" : "";
  document.cookie = `${data.cookie}; Path=${home}; SameSite=Strict${secure}`;

  const store = (key) => `${data.cookie.split("=")[0]} ${key}`;
  const marked = history.state?.line;
  const latest = sessionStorage.getItem(store("line"));
  if (!data.tab) {
    setTriggerValue("greeting", { parent: sessionStorage.getItem(store(marked ?? latest)), isNew: !marked });
    return;
  }
  // A link replaces the row and the edits, so it starts a line, and Back finds those from before.
  const isLink = /[?&](scenario|row)=/.test(location.search);
  const line = marked ?? (isLink || !latest ? data.tab : latest);
  sessionStorage.setItem(store("line"), line);
  sessionStorage.setItem(store(line), data.tab);
  if (!window.isWatchedForMlgoscope) {
    window.isWatchedForMlgoscope = true;
    markEveryStep(line);
    ignoreSecondClicks();
    holdStillInHand();
  }
}

function markEveryStep(line) {
  for (const method of ["pushState", "replaceState"]) {
    const plain = history[method].bind(history);
    history[method] = (state, ...rest) => plain({ ...state, line }, ...rest);
  }
  history.replaceState(history.state, "");
}

// A page that scrolls to a new result would close an open list, or move a button that is pressed.
function holdStillInHand() {
  const plain = Element.prototype.scrollIntoView;
  Element.prototype.scrollIntoView = function (how) {
    if (this.closest("[role=listbox]") || !document.querySelector(IN_HAND)) plain.call(this, how);
  };
}

// By then another button may lie under the pointer, such as the next upload's bin. But a first
// click misses a button that is redrawn meanwhile, and then the second must count.
function ignoreSecondClicks() {
  let hasActed = false;
  document.addEventListener("mousedown", (event) => (hasActed &&= event.detail > 1), true);
  document.addEventListener(
    "click",
    (event) => {
      const target = event.composedPath()[0];
      if (!target.closest?.(TOGGLES) || target.closest("[data-testid^=stNumberInputStep]")) return;
      if (event.detail > 1 && hasActed) {
        event.preventDefault();
        event.stopImmediatePropagation();
      }
      hasActed = true;
    },
    true,
  );
}
