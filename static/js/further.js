// "Look further back" goes on by itself, a stretch for each poll, until it finds a row, reaches the end or is stopped.
let stretch;

function lookAt(url) {
  stretch = url;
  document.body.classList.toggle("looking", Boolean(url));
  if (url) htmx.trigger("#poller", "refresh");
}

// Only the last stretch goes into the address, so that Back returns to where the looking began.
function settle(before) {
  const url = new URL(stretch);
  if (before) url.searchParams.set("before", before);
  history.pushState(null, "", url);
  document.dispatchEvent(new Event("filtered"));
}

document.addEventListener("filtered", () => lookAt(null));
document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-further]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  stretch ? settle() : lookAt(link.href);
});
document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (!stretch || detail.elt.id !== "poller") return;
  detail.path = stretch;
  detail.headers["X-Looking"] = "back";
  delete detail.headers["X-Rows"];
});
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.xhr.responseURL !== stretch) return;
  if (!detail.successful) return settle();
  const link = document.querySelector("[data-further]");
  const newest = Number(document.querySelector("[data-row]")?.dataset.row ?? 0);
  // A row from beyond the stretch was found by its workflow's name, and has been in view all along.
  link && newest < link.dataset.further ? lookAt(link.href) : settle(newest + 1);
});
