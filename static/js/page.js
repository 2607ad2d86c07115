// Conveniences for every page. Each page also works without them.

const RESUBMIT_AFTER_MS = 8000;
const COPIED_FOR_MS = 1500;

// A second click while a form is on its way does nothing. The buttons stay enabled, because a
// disabled one would leave its name and value out of the request.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method")?.toLowerCase() !== "post") return;
  if (form.ariaBusy === "true") return event.preventDefault();
  form.ariaBusy = "true";
  // A download, or a navigation that was stopped, leaves the page where it is.
  setTimeout(() => (form.ariaBusy = null), RESUBMIT_AFTER_MS);
});

window.addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form[aria-busy]")) form.ariaBusy = null;
});

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const code = button.closest(".code").querySelector("pre");
  // Browsers offer no clipboard over plain HTTP.
  if (!navigator.clipboard) return getSelection().selectAllChildren(code);
  await navigator.clipboard.writeText(code.textContent);
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), COPIED_FOR_MS);
});

document.addEventListener("change", ({ target }) => {
  if (target.dataset.checkAll) {
    const boxes = document.getElementsByName(target.dataset.checkAll);
    for (const box of boxes) if (!box.disabled) box.checked = target.checked;
  } else if (target.form?.matches("[data-autosubmit]") && target.matches("select, [type=checkbox], [type=radio]")) {
    target.form.requestSubmit();
  }
});

// A timed refresh waits while nobody is looking, and never pulls a dialog, a ticked box or the
// keyboard's focus from under someone.
document.addEventListener("htmx:beforeRequest", (event) => {
  const { elt, target } = event.detail;
  if (!elt.getAttribute("hx-trigger")?.startsWith("every")) return;
  if (document.hidden || target.querySelector(":popover-open, :focus-visible, input:checked")) event.preventDefault();
});

const showTrouble = (shown) => document.getElementById("trouble")?.toggleAttribute("hidden", !shown);
document.addEventListener("htmx:sendError", () => showTrouble(true));
document.addEventListener("htmx:afterOnLoad", (event) => showTrouble(event.detail.xhr.status >= 500));

document.querySelector("main [aria-invalid=true]")?.focus();
