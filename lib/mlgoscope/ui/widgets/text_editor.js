// The text area lies over one numbered row for each of its lines, and grows with them.

function element(tag, className, parent) {
  return parent.appendChild(Object.assign(document.createElement(tag), { className }));
}

export default function ({ data, parentElement, setTriggerValue }) {
  const editor = parentElement.querySelector(".editor") ?? element("div", "editor", parentElement);
  const rows = editor.querySelector(".rows") ?? element("div", "rows", editor);
  const area = editor.querySelector("textarea") ?? element("textarea", "", editor);
  Object.assign(area, { ariaLabel: data.label, spellcheck: false, wrap: "off" });

  // A redraw for another reason must not undo what is being typed.
  if (editor.dataset.text !== data.text) area.value = editor.dataset.text = data.text;

  const number = () => {
    rows.replaceChildren();
    area.value.split("\n").forEach((_, index) => {
      const row = element("div", "row", rows);
      row.textContent = index + 1;
      row.classList.toggle("failed", area.value === data.text && index + 1 === data.failedLine);
    });
  };
  const send = () => {
    if (area.value !== editor.dataset.text) setTriggerValue("text", (editor.dataset.text = area.value));
  };
  area.oninput = number;
  area.onblur = send;
  area.onkeydown = (event) => {
    event.stopPropagation(); // Streamlit has shortcuts on plain letters.
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) send();
  };
  number();
}
