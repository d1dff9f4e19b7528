// This draws line numbers beside the editor, marks the lines that have faults, and keeps unsaved text.
const source = document.getElementById("source");
const gutter = document.getElementById("gutter");
const verdict = document.getElementById("verdict");
const base = source.form.elements.base_version;
const draftKey = `draft ${source.form.dataset.user} ${location.pathname}${location.search}`;
let mayLeave = false;
let refusedText = null;

// A draft outlasts a reload, Back and a new sign-in. It keeps its version, so that saving it undoes nobody's change.
function storeDraft() {
  if (source.value === source.defaultValue) sessionStorage.removeItem(draftKey);
  else sessionStorage.setItem(draftKey, JSON.stringify({ text: source.value, version: base.value }));
}

function restoreDraft() {
  const draft = JSON.parse(sessionStorage.getItem(draftKey));
  if (!draft || draft.text === source.defaultValue) return;
  source.value = draft.text;
  base.value = draft.version;
  document.getElementById("base-shown")?.replaceChildren(draft.version);
  document.getElementById("restored").hidden = false;
}

function leaveWithoutDraft() {
  sessionStorage.removeItem(draftKey);
  mayLeave = true;
}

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
// A check can answer later than Save. It must not hide that Save was refused, unless the text has changed since.
verdict.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (!detail.shouldSwap) return;
  const { elt, parameters } = detail.requestConfig;
  if (elt === source.form) refusedText = parameters.source;
  else if (source.value === refusedText) detail.shouldSwap = false;
  else refusedText = null;
});
verdict.addEventListener("htmx:afterSettle", ({ detail }) => {
  drawGutter();
  // On a narrow screen the answer to Save lies below the text, where nobody would see that it was refused.
  if (detail.requestConfig?.elt === source.form) verdict.firstElementChild?.scrollIntoView({ block: "nearest" });
});
source.addEventListener("scroll", () => (gutter.scrollTop = source.scrollTop));
source.addEventListener("input", () => {
  mayLeave = false;
  drawGutter();
  storeDraft();
});
source.form.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  const next = detail.xhr.getResponseHeader("HX-Redirect");
  const isSaved = next && new URL(next, location).pathname !== document.body.dataset.login;
  if (isSaved) leaveWithoutDraft();
});
document.getElementById("discard").addEventListener("click", () => {
  leaveWithoutDraft();
  location.reload();
});
document.addEventListener("signed-out", () => (mayLeave = sessionStorage.getItem(draftKey) !== null));
addEventListener("beforeunload", (event) => !mayLeave && source.value !== source.defaultValue && event.preventDefault());
restoreDraft();
source.setSelectionRange(0, 0);
drawGutter();
