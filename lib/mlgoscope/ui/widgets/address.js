// Replaces the address's query, without a step in the history.

export default function ({ data }) {
  const isOnPage = location.pathname.endsWith(`/${data.page.replace(" ", "_")}`);
  if (isOnPage) history.replaceState(history.state, "", `?${data.to}`);
}
