// Keeps the page current. The server renders every view, so this only fetches the same address and copies the changes.

const main = document.querySelector("main");
const connection = document.querySelector("#connection");
let shown = "";
let latest = 0;

// Changes nodes in place, so that the focus, the scroll position and what is being typed all stay.
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(fresh);
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const [before, after] = [[...old.childNodes], [...fresh.childNodes]];
  after.forEach((node, index) => (before[index] ? update(before[index], node) : old.append(node)));
  before.slice(after.length).forEach((node) => node.remove());
}

function say(text, isLost) {
  if (connection.textContent !== text) connection.textContent = text;
  document.body.classList.toggle("lost", isLost);
}

async function refresh() {
  const number = ++latest;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
    // becket ui has been started again, with another token.
    if (response.status === 401) throw new Error();
    const html = await response.text();
    if (number === latest && html !== shown) {
      update(main, new DOMParser().parseFromString(html, "text/html").querySelector("main"));
      shown = html;
    }
    say("Live", false);
  } catch {
    say("Not live. Run becket ui again, and open the address that it prints.", true);
  }
}

async function keepRefreshing() {
  const start = performance.now();
  if (!document.hidden) await refresh();
  // A slow cluster is asked less often.
  const pause = main.querySelector("[data-slow]") ? 5000 : 1000;
  setTimeout(keepRefreshing, Math.max(pause, 3 * (performance.now() - start)));
}

main.addEventListener("input", ({ target }) => {
  const query = new URLSearchParams([...new FormData(target.form)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  refresh();
});
main.addEventListener("submit", (event) => event.preventDefault());
main.addEventListener("click", ({ target }) => {
  if (!target.matches(".command button")) return;
  const command = target.previousElementSibling;
  // Selecting it shows what was copied, and helps where the browser offers no clipboard.
  getSelection().selectAllChildren(command);
  navigator.clipboard?.writeText(command.textContent);
});
document.addEventListener("keydown", (event) => {
  const search = main.querySelector("[type=search]");
  if (event.key !== "/" || !search || event.target === search) return;
  event.preventDefault();
  search.focus();
});

// The cookie has the token by now, and an address that is passed on should not.
const address = new URL(location.href);
address.searchParams.delete("token");
history.replaceState(null, "", address);
keepRefreshing();
