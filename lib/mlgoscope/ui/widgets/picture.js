// Shows the server's SVG, and reports the label of the part that is clicked or pressed.

export default function ({ data, parentElement, setTriggerValue }) {
  const frame = parentElement.querySelector(".picture") ?? parentElement.appendChild(document.createElement("div"));
  frame.className = "picture";

  // Drawing the same picture again would replay its animation.
  if (frame.shown !== data.svg) {
    const focused = frame.querySelector(":focus")?.getAttribute("aria-label");
    frame.innerHTML = frame.shown = data.svg;
    const parts = [...frame.querySelectorAll("[role=button]")];
    parts.find((part) => part.getAttribute("aria-label") === focused)?.focus({ preventScroll: true });
  }

  const report = (event) => {
    const part = event.target.closest("[role=button]");
    if (!part) return;
    event.preventDefault();
    setTriggerValue("part", part.getAttribute("aria-label"));
  };
  frame.onclick = report;
  frame.onkeydown = (event) => ["Enter", " "].includes(event.key) && report(event);
}
