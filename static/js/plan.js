// This opens the plan's folded rows in place, steps between days by key, keeps the times in view and prints the report.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-in-place]");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    history.replaceState(null, "", link.href);
    htmx.trigger("#poller", "refresh");
  }
  if (event.target.closest("[data-print]")) {
    event.preventDefault();
    print();
  }
});

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, textarea, select") || document.querySelector("dialog[open]");
  if (isTyping || event.metaKey) return;
  const step = { "[": "prev", "]": "next" }[event.key];
  if (step) document.querySelector(`a[rel=${step}]`)?.click();
});

// The times stick below the top bar, which grows with each banner.
new ResizeObserver(([{ target }]) => {
  document.documentElement.style.setProperty("--top", `${target.offsetHeight}px`);
}).observe(document.getElementById("top"));

if (location.hash === "#print") {
  history.replaceState(null, "", location.pathname + location.search);
  addEventListener("load", () => print());
}
