// This opens and closes dialogs and menus, and shows toasts.
const dialog = document.getElementById("dialog");
const toasts = document.getElementById("toasts");
const TOAST_MS = 6000;
const PREVIEW_RETRY_MS = 1500;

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
  if (!dialog.open) {
    // On a phone, a focused field brings up a keyboard that hides the buttons.
    if (matchMedia("(pointer: coarse)").matches) dialog.querySelector("[autofocus]")?.removeAttribute("autofocus");
    dialog.showModal();
  }
  dialog.querySelector("[aria-invalid=true]")?.focus();
});

document.addEventListener("done", ({ detail }) => {
  if (detail.message) {
    dialog.close();
    toast(detail.message, detail.tone);
  }
  document.getElementById("poller")?.dispatchEvent(new Event("refresh"));
});

function describeFailure(xhr) {
  if (!xhr.status) return "The server does not answer. Look at the state before you try again.";
  return xhr.getResponseHeader("Content-Type")?.startsWith("text/plain") ? xhr.responseText : `The server answered with error ${xhr.status}.`;
}
for (const failure of ["htmx:responseError", "htmx:sendError"]) {
  document.addEventListener(failure, ({ detail }) => {
    if (detail.elt.matches("#poller, [data-quiet], [data-preview]")) return;
    const fields = dialog.open && dialog.querySelector(".fields");
    if (!fields) return toast(describeFailure(detail.xhr), "bad");
    // The error is shown inside the dialog, so that what the user typed is kept.
    fields.querySelector(":scope > [role=alert]")?.remove();
    fields.prepend(Object.assign(document.createElement("p"), { className: "note bad", role: "alert", textContent: describeFailure(detail.xhr) }));
  });
}

// A preview that could not be fetched would describe earlier choices. A note takes its place until it comes.
for (const failure of ["htmx:responseError", "htmx:sendError", "htmx:timeout"]) {
  dialog.addEventListener(failure, ({ target, detail }) => {
    if (!target.matches("[data-preview]")) return;
    const passing = !detail.xhr.status || detail.xhr.status >= 500;
    const textContent = passing ? "There is no preview, because the server does not answer. It comes by itself." : describeFailure(detail.xhr);
    target.replaceChildren(Object.assign(document.createElement("p"), { className: "note bad", textContent }));
    if (passing) setTimeout(() => dialog.open && htmx.trigger(target, "retry"), PREVIEW_RETRY_MS);
  });
}

// The second click of a double click would hit whatever the first one has put under the pointer, so it is dropped.
document.addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}, { capture: true });

document.addEventListener("click", ({ target }) => {
  closeMenus(target.closest(".menu > summary")?.parentElement);
  target.closest(".toast")?.remove();
  target.closest("[data-close]")?.closest("dialog").close();
  document.getElementById(target.closest("[data-open]")?.dataset.open)?.showModal();
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus());
