// A page cannot send headers, so the browser sets the cookie itself.

export default function ({ data }) {
  const home = new URL(".", location.href).pathname; // Behind a proxy, that is its prefix.
  const secure = location.protocol === "https:" ? "; Secure" : "";
  document.cookie = `${data}; Path=${home}; SameSite=Strict${secure}`;
}
