// This keeps the page up to date. It sends one poll at a time, and none from a hidden tab. A refresh keeps what the
// viewer has typed, ticked, opened or selected.
const EVERY_MS = 1500;
const poller = document.getElementById("poller");
const wholePage = poller?.hasAttribute("data-whole-page");
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
let timer;
let madeAt; // This is when the server made what the page shows, if it has said so.
let isRoutine = false;

function refresh() {
  clearTimeout(timer);
  if (poller && !document.hidden) htmx.trigger(poller, "refresh");
}

// The server may answer the timer's poll with a page that it made a moment ago, or say that nothing has changed.
function refreshRoutinely() {
  isRoutine = true;
  refresh();
  isRoutine = false;
}

const holdsSelection = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);
const callbacks = {
  beforeNodeMorphed: (node) => !(node.hasAttribute?.("data-keep") || (node.nodeType === Node.TEXT_NODE && holdsSelection(node))),
  beforeAttributeUpdated: (name, node) =>
    node.type === "hidden" || !["value", "checked", "selected", "open", "tabindex"].includes(name) || node.matches("progress"),
};

htmx.defineExtension("morph", {
  isInlineSwap: (style) => style === "morph",
  handleSwap(style, target, fragment) {
    if (style !== "morph") return false;
    // This option also freezes the focused element's content, so it is set only for fields and not for buttons or rows.
    const ignoreActiveValue = document.activeElement?.matches("input, textarea, select");
    return Idiomorph.morph(target, fragment.firstElementChild, { callbacks, ignoreActiveValue });
  },
});

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.elt === poller && wholePage) detail.path = location.pathname + location.search;
  if (detail.elt === poller && isRoutine && madeAt) detail.headers["X-Shown"] = madeAt;
});

document.addEventListener("htmx:beforeOnLoad", (event) => {
  const { xhr } = event.detail;
  const login = document.body.dataset.login;
  const landed = new URL(xhr.getResponseHeader("HX-Redirect") ?? xhr.responseURL, location).pathname;
  if (xhr.status === 401 || landed === login) {
    event.preventDefault();
    document.dispatchEvent(new Event("signed-out"));
    location.assign(`${login}?next=${encodeURIComponent(location.pathname + location.search)}`);
  }
});

poller?.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.xhr.status) document.body.classList.toggle("offline", detail.xhr.status >= 500);
  clearTimeout(timer);
  if (detail.xhr.status !== 204) madeAt = detail.xhr.getResponseHeader("X-Made-At");
  timer = setTimeout(refreshRoutinely, EVERY_MS);
});
// What the page shows has been withdrawn or purged, or may no longer be seen. The page must not go on looking live.
poller?.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.xhr.status) document.body.classList.toggle("gone", wholePage && [403, 404].includes(detail.xhr.status));
});
poller?.addEventListener("htmx:beforeRequest", () => clearTimeout(timer));
for (const failure of ["htmx:sendError", "htmx:timeout"]) {
  poller?.addEventListener(failure, () => document.body.classList.add("offline"));
}
document.addEventListener("visibilitychange", refresh);
addEventListener("pageshow", (event) => event.persisted && refresh());

// A field with data-filter puts its value in the URL as it changes, and the poll brings what matches.
let typing, lastField;
document.addEventListener("input", ({ target }) => {
  if (!target.matches("[data-filter]")) return;
  clearTimeout(typing);
  typing = setTimeout(() => {
    const url = new URL(location);
    const value = target.type === "checkbox" && !target.checked ? "" : target.value.trim();
    value ? url.searchParams.set(target.name, value) : url.searchParams.delete(target.name);
    url.searchParams.delete("before");
    history[target === lastField && target.type === "search" ? "replaceState" : "pushState"](null, "", url);
    lastField = target;
    document.dispatchEvent(new Event("filtered"));
    refresh();
  }, target.type === "search" ? 250 : 0);
});
let query = location.search;
document.addEventListener("filtered", () => (query = location.search));
addEventListener("popstate", () => query !== location.search && location.reload());

document.cookie = `zone=${zone}; path=/; max-age=31536000; samesite=lax`;
timer = setTimeout(refresh, document.body.dataset.zone === zone ? EVERY_MS : 0);
