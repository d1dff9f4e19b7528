// A browser sends a half-filled date, time or number as an empty field, which would mean "now" or "the default".
// So such a form is not sent, and the field says what is wrong.
const ADVICE = {
  "datetime-local": "Complete the day and the time of day, with AM or PM if it is shown. Or clear the whole field.",
  date: "Complete the date, or clear the whole field.",
  number: "This is not a number.",
};

document.addEventListener("submit", (event) => {
  event.target.querySelectorAll("[data-incomplete]").forEach((fault) => fault.remove());
  const field = [...event.target.elements].find((each) => each.validity?.badInput);
  if (!field) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  const fault = Object.assign(document.createElement("p"), { className: "fault", role: "alert", textContent: ADVICE[field.type] });
  fault.toggleAttribute("data-incomplete");
  field.after(fault);
  field.closest("details")?.setAttribute("open", "");
  field.focus();
}, { capture: true });

// The page's refresh leaves forms alone. One with a [data-refreshes-form] element asks by itself whether what it shows
// has changed, until somebody types in it.
document.addEventListener("input", ({ target }) => target.form?.toggleAttribute("data-edited", true));
document.getElementById("poller")?.addEventListener("htmx:afterRequest", () => {
  for (const asker of document.querySelectorAll("form:not([data-edited]) > [data-refreshes-form]")) {
    if (!asker.closest("details:not([open])")) htmx.trigger(asker, "refresh");
  }
});
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.requestConfig.elt.matches("[data-edited] > [data-refreshes-form]")) detail.shouldSwap = false;
});

// The editor keeps unsaved text in the tab's storage. Whoever signs out leaves none behind.
document.addEventListener("submit", ({ target }) => target.action?.endsWith?.("/logout/") && sessionStorage.clear());
