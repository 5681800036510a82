// Follows the page's socket and timers, to tell when an action has had all its effects.

// A protobuf message's fields by number, each as a list of numbers or of byte strings.
function fields(bytes = []) {
  const found = {};
  let at = 0;
  const varint = () => {
    let value = 0, scale = 1;
    do {
      value += (bytes[at] & 127) * scale;
      scale *= 128;
    } while (bytes[at++] & 128);
    return value;
  };
  while (at < bytes.length) {
    const tag = varint(), value = varint();
    (found[tag >> 3] ??= []).push(tag & 7 ? bytes.subarray(at, (at += value)) : value);
  }
  return found;
}

// The numbers of Streamlit's BackMsg, ClientState, ForwardMsg and its metadata.
const RERUN = 11, FRAGMENT = 5, IS_POLL = 6;
const METADATA = 2, RUN_BEGINS = 4, RUN_ENDS = 6, RUN = 6, FRAGMENTS = 2, ENDS_FOR_RERUN = 2;

// `owed` is the run that must still end: of one fragment, or of the page. A poll's never is.
const traffic = (window.traffic = { actions: 0, polls: 0, owed: null, held: null, timers: 0 });

function sent(message) {
  const [rerun] = fields(message)[RERUN] ?? [];
  if (!rerun) return;
  const request = fields(rerun);
  if (request[IS_POLL]?.[0]) return traffic.polls++;
  traffic.actions++;
  traffic.owed = { fragment: String(request[FRAGMENT] ?? ""), hasBegun: false };
}

function received(bytes) {
  const message = fields(bytes);
  if (message[RUN_BEGINS]) {
    const fragments = fields(fields(message[METADATA][0])[RUN][0])[FRAGMENTS];
    if (!fragments || fragments.map(String).includes(traffic.owed?.fragment)) traffic.owed = { hasBegun: true };
  }
  if (message[RUN_ENDS] && message[RUN_ENDS][0] !== ENDS_FOR_RERUN && traffic.owed?.hasBegun) traffic.owed = null;
}

window.WebSocket = class extends WebSocket {
  constructor(...given) {
    super(...given);
    this.addEventListener("message", (event) => {
      if (event.isTrusted) received(new Uint8Array(event.data));
      if (!traffic.held) return;
      event.stopImmediatePropagation();
      traffic.held.push(() => this.dispatchEvent(new MessageEvent("message", { data: event.data })));
    });
  }

  send(message) {
    sent(message);
    super.send(message);
  }
};

// The page's scripts that scroll to a result do so on a timer.
const plainTimeout = setTimeout;
window.setTimeout = (run, ...rest) => {
  if (!document.currentScript?.closest("[data-testid=stApp]")) return plainTimeout(run, ...rest);
  traffic.timers++;
  return plainTimeout(() => (traffic.timers--, run()), ...rest);
};

// Resolves once a frame has been drawn, and the browser has nothing more urgent to do.
window.calm = async () => {
  await new Promise(requestAnimationFrame);
  await scheduler.postTask(() => {}, { priority: "background" });
};

// A component draws beside the element that holds its style, once its script has loaded.
const isDrawn = (host) => host.shadowRoot?.childElementCount > 1 || host.closest("[class*=st-key-unseen]");

window.settled = async (actionsBefore, busy) => {
  const isIdle = () =>
    traffic.actions > actionsBefore && !traffic.owed && !traffic.timers &&
    document.querySelector("[data-test-script-state=notRunning] h2") && !document.querySelector(busy) &&
    [...document.querySelectorAll("[data-testid=stBidiComponentIsolated]")].every(isDrawn);
  do {
    while (!isIdle()) await new Promise((next) => plainTimeout(next, 30));
    await calm();
  } while (!isIdle());
  return true;
};

// Painted in software, a pulsing placeholder can keep a busy machine from ever replacing it.
const sheet = new CSSStyleSheet();
sheet.replaceSync("* {animation: none !important; transition: none !important}");
document.adoptedStyleSheets.push(sheet);
