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

window.addEventListener("pageshow", ({ persisted }) => {
  for (const form of document.querySelectorAll("form[aria-busy]")) form.ariaBusy = null;
  // After Back or a reload, the browser puts back what was typed, just after this event. Previews follow it.
  if (!persisted && performance.getEntriesByType("navigation")[0]?.type === "navigate") return;
  setTimeout(() => {
    for (const form of document.forms) form.dispatchEvent(new Event("input"));
  });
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

// The browser cannot point at a wrong value in a folded field, and would refuse the form in silence.
document.addEventListener("invalid", ({ target }) => target.closest("details")?.toggleAttribute("open", true), true);

// A timed refresh waits while nobody is looking, and never takes away a dialog, a ticked box, a field
// that is being typed in, selected text, or a log that was scrolled back. That is checked again
// when the answer arrives.
const isTimed = ({ requestConfig }) => requestConfig.elt.getAttribute("hx-trigger")?.startsWith("every");

function regionsOf({ target, requestConfig }) {
  const others = requestConfig.elt.getAttribute("hx-select-oob");
  return [target, ...(others ? document.querySelectorAll(others) : [])];
}

function isInUse(region) {
  const selection = getSelection();
  const isSelected = String(selection) && selection.getRangeAt(0).intersectsNode(region);
  const isScrolledBack = region.querySelector("[role=log]")?.scrollTop < -1;
  return isSelected || isScrolledBack || region.querySelector("input:checked, :is(input:not([type=checkbox]), textarea, select):focus");
}

for (const moment of ["htmx:beforeRequest", "htmx:beforeSwap"]) {
  document.addEventListener(moment, (event) => {
    if (!isTimed(event.detail)) return;
    const mustWait = document.hidden || document.querySelector("dialog:popover-open");
    if (mustWait || regionsOf(event.detail).some(isInUse)) event.preventDefault();
  });
}

// A refresh hands the keyboard's focus, and each unfolded <details>, to the elements that replace them.
function lookalikes(element) {
  const nameOf = (each) => each.getAttribute("href") ?? each.ariaLabel ?? each.textContent.trim();
  return [...document.querySelectorAll(element.localName)].filter((each) => nameOf(each) === nameOf(element));
}

function successorOf(element) {
  const position = lookalikes(element).indexOf(element);
  return () => lookalikes(element)[position];
}

let restoreAfterSwap = null;
document.addEventListener("htmx:beforeSwap", (event) => {
  if (event.defaultPrevented || !isTimed(event.detail)) return;
  const within = (selector) => regionsOf(event.detail).flatMap((region) => [...region.querySelectorAll(selector)]);
  const [focused, unfolded] = [":focus", "details[open] > summary"].map((selector) => within(selector).map(successorOf));
  restoreAfterSwap = () => {
    for (const find of unfolded) find()?.parentElement.toggleAttribute("open", true);
    for (const find of focused) find()?.focus({ preventScroll: true });
  };
});
document.addEventListener("htmx:afterSwap", () => {
  restoreAfterSwap?.();
  restoreAfterSwap = null;
});

const showTrouble = (shown) => document.getElementById("trouble")?.toggleAttribute("hidden", !shown);
document.addEventListener("htmx:sendError", () => showTrouble(true));
document.addEventListener("htmx:afterOnLoad", (event) => showTrouble(event.detail.xhr.status >= 500));

document.querySelector("main [aria-invalid=true]")?.focus();
