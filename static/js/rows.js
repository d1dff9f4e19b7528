// This handles the rows of a list: it ticks them, moves between them by keyboard, and holds them still while the viewer
// works with them.
const POINTER_REST_MS = 4000;
const all = (selector) => [...document.querySelectorAll(selector)];
let pointedAt = -Infinity;
let lastTick;

function showTicks() {
  const ticked = all("[data-tick]:checked").length;
  for (const place of all("[data-ticked]")) place.textContent = ticked;
  for (const box of all("[data-tick-all]")) {
    box.checked = ticked > 0 && ticked === all("[data-tick]").length;
    box.indeterminate = ticked > 0 && !box.checked;
  }
  if (!ticked) for (const box of all("[data-widen]")) box.checked = false;
}

function tick(boxes, checked) {
  for (const box of boxes) box.checked = checked;
  showTicks();
}

function releaseRows() {
  tick(all("[data-tick]"), false);
  pointedAt = -Infinity;
  if (document.activeElement.closest("[data-hold]")) document.activeElement.blur();
}

document.addEventListener("click", ({ target, shiftKey }) => {
  const boxes = all("[data-tick]");
  if (target.matches("[data-tick-all]")) tick(boxes, target.checked);
  if (target.matches("[data-tick]")) {
    const ends = [target, shiftKey && boxes.includes(lastTick) ? lastTick : target].map((box) => boxes.indexOf(box));
    tick(boxes.slice(Math.min(...ends), Math.max(...ends) + 1), target.checked);
    lastTick = target;
  }
  if (target.closest("[data-release]")) {
    releaseRows();
    htmx.trigger("#poller", "refresh");
  }
});
// "Take all" also ticks every row in view. A row that is unticked after that is left out of the action.
document.addEventListener("change", ({ target }) => target.matches("[data-widen]:checked") && tick(all("[data-tick]"), true));
document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.formData.has("all")) for (const box of all("[data-tick]:not(:checked)")) detail.formData.append("except", box.value);
});
document.addEventListener("done", ({ detail }) => detail.tone === "good" && tick(all("[data-tick]"), false));
document.addEventListener("filtered", releaseRows);
document.addEventListener("htmx:afterSettle", showTicks);

// A row must not move from under the pointer, the focus, a menu or a tick. So the poll asks for the same rows again.
document.addEventListener("pointermove", ({ target }) => {
  pointedAt = target.closest?.("[data-hold]") ? performance.now() : -Infinity;
});
document.addEventListener("htmx:configRequest", ({ detail }) => {
  const list = document.querySelector("[data-hold]");
  if (detail.elt.id !== "poller" || !list) return;
  const selecting = !getSelection().isCollapsed && list.contains(getSelection().anchorNode);
  const pointing = performance.now() - pointedAt < POINTER_REST_MS;
  if (selecting || pointing || list.querySelector("[data-tick]:checked, details[open], :focus-visible")) {
    detail.headers["X-Rows"] = all("[data-hold] [data-row]").map((row) => row.dataset.row).join();
  }
});

function moveFocus(by) {
  const rows = all("[data-row]");
  const at = rows.indexOf(document.activeElement.closest("[data-row]"));
  const row = rows[at < 0 ? 0 : at + by];
  if (!row) return;
  row.tabIndex = -1;
  row.focus();
}

const KEYS = {
  "/": () => (document.querySelector("[data-search]") ?? document.getElementById("search"))?.select(),
  "?": () => document.getElementById("keys").showModal(),
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  x: (target) => target.closest("[data-row]")?.querySelector("[data-tick]")?.click(),
};
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (target.matches("input:not([type=checkbox]), textarea, select")) return;
  if (key === "Enter" && target.matches("[data-row]")) target.querySelector("a[href]")?.click();
  if (key === "Escape" && !document.querySelector(".menu[open]")) releaseRows();
  if (key in KEYS) {
    event.preventDefault();
    KEYS[key](target);
  }
}, { capture: true });

// In a narrow window the filters are rows that scroll, and the chosen one must not be out of sight.
for (const chosen of all(".side [aria-current]")) {
  chosen.parentElement.scrollLeft = chosen.getBoundingClientRect().right + 40 - innerWidth;
}
