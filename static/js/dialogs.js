// Dialogs, menus and toasts.
const dialog = document.getElementById("dialog");
const toasts = document.getElementById("toasts");
const TOAST_MS = 6000;

function toast(message, tone) {
  const note = Object.assign(document.createElement("p"), { className: `toast ${tone}`, textContent: message });
  toasts.replaceChildren(note);
  if (tone === "good") setTimeout(() => note.remove(), TOAST_MS);
}
toasts.querySelectorAll(".good").forEach((note) => setTimeout(() => note.remove(), TOAST_MS));

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) if (menu !== except) menu.open = false;
}

dialog.addEventListener("htmx:afterSettle", ({ target }) => {
  if (target !== dialog) return;
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("[aria-invalid=true]")?.focus();
});

document.addEventListener("done", ({ detail }) => {
  if (detail.message) {
    dialog.close();
    toast(detail.message, detail.tone);
  }
  document.getElementById("poller")?.dispatchEvent(new Event("refresh"));
});

const FAILURES = {
  0: "The server does not answer. Look at the state before you try again.",
  403: "Your role does not allow this, or the page is too old. Reload it and try again.",
  404: "That no longer exists.",
  503: "The database does not answer. Nothing was changed.",
};
for (const failure of ["htmx:responseError", "htmx:sendError"]) {
  document.addEventListener(failure, ({ detail }) => {
    if (detail.elt.matches("#poller, [data-quiet]")) return;
    dialog.close();
    toast(FAILURES[detail.xhr.status] ?? `The server answered with error ${detail.xhr.status}.`, "bad");
  });
}

document.addEventListener("click", ({ target }) => {
  closeMenus(target.closest(".menu > summary")?.parentElement);
  target.closest(".toast")?.remove();
  target.closest("[data-close]")?.closest("dialog").close();
  document.getElementById(target.closest("[data-open]")?.dataset.open)?.showModal();
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus());
