// Shows the <title> of an SVG shape inside [data-tooltips] at once, by pointer, touch or arrow keys.
// Without this script the browser shows the same text after a pause.

const OFFSET_PX = 14;
const tooltip = Object.assign(document.createElement("div"), { className: "tooltip", hidden: true, role: "status" });
document.body.append(tooltip);
let pointed = null;

function adoptTitles(drawing) {
  for (const title of drawing.querySelectorAll("title")) {
    title.parentNode.dataset.tooltip = title.textContent;
    if (title.parentNode.matches("a")) title.parentNode.ariaLabel ??= title.textContent;
    title.remove();
  }
}

function point(shape, x, y) {
  pointed?.classList.remove("pointed");
  pointed = shape;
  tooltip.hidden = !shape;
  if (!shape) return;
  shape.classList.add("pointed");
  tooltip.textContent = shape.dataset.tooltip;
  tooltip.style.left = "0";
  const { width, height } = tooltip.getBoundingClientRect();
  const place = (at, size, room) => Math.max(4, at + OFFSET_PX + size < room ? at + OFFSET_PX : at - OFFSET_PX - size);
  tooltip.style.left = `${place(x, width, document.documentElement.clientWidth)}px`;
  tooltip.style.top = `${place(y, height, innerHeight)}px`;
}

function pointAt(shape) {
  const box = shape.getBoundingClientRect();
  point(shape, box.left + box.width / 2, box.top);
}

function follow(event) {
  const drawing = event.target.closest?.("[data-tooltips]");
  if (drawing) adoptTitles(drawing);
  point(drawing && event.target.closest("[data-tooltip]"), event.clientX, event.clientY);
}

document.addEventListener("pointermove", follow);
document.addEventListener("pointerdown", follow);
document.addEventListener("scroll", () => point(null), true);
document.addEventListener("focusout", ({ target }) => target.closest("[data-tooltips]") && point(null));

document.addEventListener("focusin", ({ target }) => {
  const drawing = target.closest("[data-tooltips]");
  if (drawing) adoptTitles(drawing);
  if (target.dataset.tooltip) pointAt(target);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return point(null);
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || !event.target.matches(".chart-plot")) return;
  const columns = [...event.target.querySelectorAll(".chart-column")];
  const index = columns.includes(pointed) ? columns.indexOf(pointed) + step : Math.min(step, 0);
  event.preventDefault();
  pointAt(columns.at(index % columns.length));
});
