// What is typed counts: a press that follows typing waits until the page has been redrawn for it.
//
// A field reports only as it loses the focus, which is as the button goes down. The answer may then
// move, enable or replace that button, and withdraws the file that a download was about to fetch.

const DOWNLOAD = "[data-testid=stDownloadButton] button";
const PRESSABLE = `${DOWNLOAD}, [data-testid=stButton] button, [data-testid=stPageLink] a`;
const DRAWING = "[data-testid=stApp]:not([data-test-script-state=notRunning]), [data-stale=true]";
const PAUSE_MS = 40;
const PATIENCE_MS = 15_000; // A page that computes for longer must not lock its visitor in.

// The numbers of the fields of Streamlit's messages.
const BackMsg = { rerun_script: 11 };
const ClientState = { fragment_id: 5, is_auto_rerun: 6 };
const ForwardMsgMetadata = { run: 6 };
const RunIdentity = { fragment_ids: 2 };
const ForwardMsg = { metadata: 2, new_session: 4, script_finished: 6, FINISHED_EARLY_FOR_RERUN: 2 };

let typedIn = null; // The field, until a press has waited for it.
let awaited = null; // The run that the latest action asked for, until it has ended.
const held = [];

export default function () {
  if (window.holdsPressesForMlgoscope) return;
  window.holdsPressesForMlgoscope = true;
  followRuns();
  document.addEventListener("input", (event) => (typedIn = event.composedPath()[0]), true);

  // There is no click if the button is disabled, or is gone from under the pointer by its release.
  let down = null;
  const onPointerDown = (event) => {
    const button = mustWait(event);
    down = button && { button, box: button.getBoundingClientRect() };
  };
  const onPointerUp = ({ clientX: x, clientY: y }) => {
    const box = down?.box;
    if (box && box.left <= x && x <= box.right && box.top <= y && y <= box.bottom) hold(down.button);
    down = null;
  };
  const onClick = (event) => {
    const button = event.isTrusted && mustWait(event);
    if (!button) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    hold(button);
  };
  window.addEventListener("pointerdown", onPointerDown, true);
  window.addEventListener("pointerup", onPointerUp, true);
  window.addEventListener("click", onClick, true);
}

// The button that is pressed, if it must wait. A download must for any action, since it is no run.
function mustWait(event) {
  const button = event.target.closest?.(PRESSABLE);
  if (!button || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return null;
  return typedIn || held.length || (awaited && button.matches(DOWNLOAD)) ? button : null;
}

async function hold(button) {
  const label = button.textContent;
  if (held.some((press) => press.label === label) || held.push({ button, label }) > 1) return;
  document.body.classList.add("holds-a-press");
  typedIn?.blur();
  typedIn = null;
  while (held.length) {
    await redrawn();
    press(held.shift());
  }
  await pause();
  document.body.classList.toggle("holds-a-press", held.length > 0);
}

// A button that was made anew is known by its label, unless others share that.
function press({ button, label }) {
  const alike = [...document.querySelectorAll(PRESSABLE)].filter((each) => each.textContent === label && each.offsetParent);
  if (button.isConnected) button.click();
  else if (alike.length === 1) alike[0].click();
}

async function redrawn() {
  const deadline = performance.now() + PATIENCE_MS;
  // Twice in a row, as a report is sent, and an answer is drawn, a moment after its cause.
  for (let calm = 0; calm < 2 && performance.now() < deadline; ) {
    await pause();
    calm = awaited || document.querySelector(DRAWING) ? 0 : calm + 1;
  }
}

const pause = () => new Promise((next) => requestAnimationFrame(() => setTimeout(next, PAUSE_MS)));

// The page shows that a run is going on, but not that one is yet to begin, nor that it is a poll's.
function followRuns() {
  const plain = WebSocket.prototype.send;
  WebSocket.prototype.send = function (message) {
    this.addEventListener("message", onAnswer);
    this.addEventListener("close", onClose);
    const [rerun] = fields(message)[BackMsg.rerun_script] ?? [];
    const request = rerun && fields(rerun);
    if (request && !request[ClientState.is_auto_rerun]?.[0]) {
      awaited = { fragment: String(request[ClientState.fragment_id] ?? ""), hasBegun: false };
    }
    plain.call(this, message);
  };
}

function onAnswer({ data }) {
  if (!awaited) return;
  const message = fields(new Uint8Array(data));
  const [ending] = message[ForwardMsg.script_finished] ?? [];
  if (message[ForwardMsg.new_session]) {
    const [run] = fields(message[ForwardMsg.metadata][0])[ForwardMsgMetadata.run];
    const fragments = fields(run)[RunIdentity.fragment_ids];
    awaited.hasBegun ||= !fragments || fragments.map(String).includes(awaited.fragment);
  }
  if (awaited.hasBegun && ending !== undefined && ending !== ForwardMsg.FINISHED_EARLY_FOR_RERUN) awaited = null;
}

function onClose() {
  awaited = null;
}

// A protobuf message's fields by number, each as a list of integers or of byte strings.
function fields(bytes) {
  const found = {};
  let at = 0;
  const integer = () => {
    let value = 0;
    for (let scale = 1, goesOn = true; goesOn; scale *= 128) {
      value += (bytes[at] & 127) * scale;
      goesOn = bytes[at++] & 128;
    }
    return value;
  };
  while (at < bytes.length) {
    const [tag, value] = [integer(), integer()];
    (found[tag >> 3] ??= []).push(tag & 7 ? bytes.subarray(at, (at += value)) : value);
  }
  return found;
}
