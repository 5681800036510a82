// Replaces the address's query, without a step in the history.

// Streamlit reads the address only on popstate, and after a lost connection sends what it last read.
// So it reads again before the tab or the laptop goes to sleep.
function remindStreamlit() {
  if (document.hidden) dispatchEvent(new PopStateEvent("popstate"));
}

export default function ({ data }) {
  const isOnPage = location.pathname.endsWith(`/${data.page.replace(" ", "_")}`);
  if (isOnPage) history.replaceState(history.state, "", `?${data.to}`);
  document.addEventListener("visibilitychange", remindStreamlit);
  return () => document.removeEventListener("visibilitychange", remindStreamlit);
}
