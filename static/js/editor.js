// This draws line numbers beside the editor, and marks the lines that have faults.
const source = document.getElementById("source");
const gutter = document.getElementById("gutter");
const verdict = document.getElementById("verdict");
let saving = false;

function drawGutter() {
  const faulty = new Set([...verdict.querySelectorAll("[data-fault]")].map((link) => Number(link.dataset.fault)));
  gutter.innerHTML = source.value.split("\n").map((_, n) => (faulty.has(n + 1) ? `<mark>${n + 1}</mark>` : n + 1)).join("\n");
  gutter.scrollTop = source.scrollTop;
}

verdict.addEventListener("click", ({ target }) => {
  if (!target.dataset.fault) return;
  const lines = source.value.split("\n").slice(0, target.dataset.fault);
  const end = lines.join("\n").length;
  source.focus();
  source.setSelectionRange(end - lines.at(-1).length, end);
  source.scrollTop = lines.length * parseFloat(getComputedStyle(source).lineHeight) - source.clientHeight / 2;
});
verdict.addEventListener("htmx:afterSettle", drawGutter);
source.addEventListener("scroll", () => (gutter.scrollTop = source.scrollTop));
source.addEventListener("input", () => {
  saving = false;
  drawGutter();
});
source.form.addEventListener("htmx:beforeOnLoad", ({ detail }) => (saving ||= Boolean(detail.xhr.getResponseHeader("HX-Redirect"))));
addEventListener("beforeunload", (event) => !saving && source.value !== source.defaultValue && event.preventDefault());
source.setSelectionRange(0, 0);
drawGutter();
