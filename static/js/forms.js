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

// The editor keeps unsaved text in the tab's storage. Whoever signs out leaves none behind.
document.addEventListener("submit", ({ target }) => target.action?.endsWith?.("/logout/") && sessionStorage.clear());
