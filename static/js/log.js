// The log opens at its end, or at a linked line, and follows the job until the viewer scrolls away.
const MOST_LINES = 4000;
const log = document.getElementById("log");
const atEnd = () => log.scrollHeight - log.scrollTop - log.clientHeight < 30;
const toEnd = () => (log.scrollTop = log.scrollHeight);
let following, fromEnd;
let height = log.clientHeight;

function show(number) {
  const line = document.getElementById(`L${number}`);
  log.querySelector(".linked")?.classList.remove("linked");
  line?.classList.add("linked");
  return line;
}

function forgetOldLines() {
  const old = [...log.children].slice(0, -MOST_LINES);
  if (!old.length) return;
  old.forEach((line) => line.remove());
  const first = log.querySelector("[id^=L] > a");
  log.prepend(Object.assign(document.createElement("a"), { className: "edge", href: first.href, textContent: "Show earlier lines" }));
}

log.addEventListener("htmx:beforeSwap", ({ target, detail }) => {
  const live = target.matches("section");
  // New lines wait on the server while the viewer reads or selects further up.
  if (live && !(atEnd() && getSelection().isCollapsed)) detail.shouldSwap = false;
  following = live;
  fromEnd = target.matches("[data-earlier]") ? log.scrollHeight - log.scrollTop : null;
});

log.addEventListener("htmx:afterSettle", () => {
  if (fromEnd) log.scrollTop = log.scrollHeight - fromEnd;
  if (!following) return;
  forgetOldLines();
  toEnd();
});

// The search text is part of the address, so it outlasts a reload and a jump to lines that are not loaded.
const search = document.querySelector("#viewer [name=q]");
function withSearch(address) {
  const url = new URL(address);
  search.value ? url.searchParams.set("q", search.value) : url.searchParams.delete("q");
  return url;
}
search.addEventListener("input", () => history.replaceState(null, "", withSearch(location)));

// A link to a line that is already loaded does not load the page again.
document.getElementById("viewer").addEventListener("click", (event) => {
  const anyLink = event.target.closest("a:not([download])");
  if (anyLink) anyLink.href = withSearch(anyLink.href);
  const link = event.target.closest(".log div > a");
  const line = link && !event.ctrlKey && !event.metaKey && show(link.textContent);
  if (!line) return;
  event.preventDefault();
  history.replaceState(null, "", link.href);
  line.scrollIntoView({ block: "nearest" });
});

// The search results take their room from the top, so the end stays in view. So does a linked line that was in view.
new ResizeObserver(() => {
  const lineTop = log.querySelector(".linked")?.offsetTop ?? -1;
  const limit = lineTop >= log.scrollTop ? lineTop : Infinity;
  log.scrollTop = Math.min(log.scrollTop + height - log.clientHeight, limit);
  height = log.clientHeight;
}).observe(log);

const linked = show(log.dataset.line);
if (linked) log.scrollTop = linked.offsetTop - log.clientHeight / 3;
else toEnd();
