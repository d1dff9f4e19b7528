// "Look further back" searches one more range of rows with each poll. It ends when it finds a row, reaches the oldest
// one, or is stopped.
let searchUrl; // This is the address of the range being searched, while a search goes on.

function searchAt(url) {
  searchUrl = url;
  document.body.classList.toggle("looking", Boolean(url));
  if (url) htmx.trigger("#poller", "refresh");
}

// Only the last range goes into the address bar, so that Back returns to where the search began.
function endSearch(before) {
  const url = new URL(searchUrl);
  if (before) url.searchParams.set("before", before);
  history.pushState(null, "", url);
  document.dispatchEvent(new Event("filtered"));
}

document.addEventListener("filtered", () => searchAt(null));
document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-further]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  searchUrl ? endSearch() : searchAt(link.href);
});
document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (!searchUrl || detail.elt.id !== "poller") return;
  detail.path = searchUrl;
  detail.headers["X-Looking"] = "back";
  delete detail.headers["X-Rows"];
});
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.xhr.responseURL !== searchUrl) return;
  if (!detail.successful) return endSearch();
  const link = document.querySelector("[data-further]");
  const newest = Number(document.querySelector("[data-row]")?.dataset.row ?? 0);
  // A row from beyond the range was found by its workflow's name, and has been in view all along.
  link && newest < link.dataset.further ? searchAt(link.href) : endSearch(newest + 1);
});
