// "Look further back" goes on by itself, a stretch for each poll, until it finds a row, reaches the end or is stopped.
let stretch;

function lookAt(url) {
  stretch = url;
  document.body.classList.toggle("looking", Boolean(url));
  if (url) htmx.trigger("#poller", "refresh");
}

// Only the last stretch goes into the address, since browsers limit how often that may change.
function settle() {
  history.pushState(null, "", stretch);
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
  delete detail.headers["X-Rows"];
});
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.xhr.responseURL !== stretch) return;
  const link = document.querySelector("[data-further]");
  link && detail.successful && !document.querySelector("[data-row]") ? lookAt(link.href) : settle();
});
