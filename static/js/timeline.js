// Dragging to request GPUs, a reservation's details in a dialog, and the arrow keys.
// Without this script every bar is a plain link.

const LEAST_DRAG_PX = 5;
const timeline = document.querySelector(".timeline");
const details = document.getElementById("bar-details");
const readout = Object.assign(document.createElement("div"), { className: "tooltip", hidden: true });
document.body.append(readout);
let drag = null;
let justDragged = false;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

// One for each GPU, or for a node that has none.
function rowsOf(plot) {
  return [...plot.querySelectorAll("[data-node]")].flatMap(({ dataset: lane }) =>
    Array.from({ length: Math.max(lane.gpus, 1) }, (_, row) => {
      const top = Number(lane.top) + row * lane.rowPx;
      return { lane, top, bottom: top + Number(lane.rowPx) };
    }),
  );
}

function position(plot, event) {
  const box = plot.getBoundingClientRect();
  return { x: clamp((event.clientX - box.left) / box.width, 0, 1), y: event.clientY - box.top };
}

function selected({ plot, rows, from }, to) {
  const [first, last, now] = ["start", "end", "now"].map((name) => Date.parse(plot.dataset[name]));
  const step = plot.dataset.snapMinutes * 60_000;
  const snapped = (x) => first + Math.round((x * (last - first)) / step) * step;
  const start = Math.max(snapped(Math.min(from.x, to.x)), now - (now % 60_000));
  const end = snapped(Math.max(from.x, to.x));
  const rowAt = (y) => Math.max(rows.findLastIndex((row) => row.top <= y), 0);
  const chosen = rows.slice(rowAt(Math.min(from.y, to.y)), rowAt(Math.max(from.y, to.y)) + 1);
  const percent = (ms) => (100 * (ms - first)) / (last - first);
  const gpus = chosen.filter((row) => row.lane.gpus > 0);
  return { start, end, chosen, gpus, left: percent(start), right: percent(end), isPast: end <= now };
}

// The wordings are the page's, in the reader's language.
function words({ start, end, gpus, isPast }, { zone, past, wholeNode, oneGpu, manyGpus }) {
  if (isPast) return past;
  const language = document.documentElement.lang.replace(/^en.*/, "en-GB");
  const format = new Intl.DateTimeFormat(language, { timeZone: zone, weekday: "short", hour: "2-digit", minute: "2-digit" });
  const wording = [wholeNode, oneGpu][gpus.length] ?? manyGpus;
  const size = wording.replace("{count}", gpus.length).replace("{hours}", +((end - start) / 3_600_000).toFixed(1));
  return `${size}\n${format.format(start)} – ${format.format(end)}`;
}

function address(plot, { start, end, chosen, gpus }) {
  const url = new URL(plot.dataset.request, location);
  const models = new Set(gpus.map((row) => row.lane.model));
  url.searchParams.set("start", new Date(start).toISOString());
  url.searchParams.set("end", new Date(end).toISOString());
  url.searchParams.set("gpus", gpus.length);
  if (models.size === 1) url.searchParams.set("gpu_model", [...models][0]);
  if (!gpus.length) url.searchParams.set("node", chosen[0].lane.node);
  return url;
}

function stopDragging() {
  drag?.plot.classList.remove("dragging");
  drag?.plot.querySelector(".selection").setAttribute("width", 0);
  readout.hidden = true;
  drag = null;
}

// A finger scrolls instead.
timeline?.addEventListener("pointerdown", (event) => {
  const plot = event.target.closest(".timeline-plot[data-request]");
  justDragged = false;
  if (!plot || event.button !== 0 || event.pointerType === "touch") return;
  drag = { plot, rows: rowsOf(plot), from: position(plot, event), x: event.clientX, y: event.clientY };
});

timeline?.addEventListener("dragstart", (event) => event.preventDefault());

document.addEventListener("pointermove", (event) => {
  if (!drag || (!drag.choice && Math.hypot(event.clientX - drag.x, event.clientY - drag.y) < LEAST_DRAG_PX)) return;
  const { left, right, chosen } = (drag.choice = selected(drag, position(drag.plot, event)));
  const box = { x: `${left}%`, width: `${Math.max(right - left, 0)}%`, y: chosen[0].top, height: chosen.at(-1).bottom - chosen[0].top };
  for (const [name, value] of Object.entries(box)) drag.plot.querySelector(".selection").setAttribute(name, value);
  drag.plot.classList.add("dragging");
  readout.textContent = words(drag.choice, drag.plot.dataset);
  readout.hidden = false;
  readout.style.left = `${Math.min(event.clientX + 14, innerWidth - 180)}px`;
  readout.style.top = `${Math.min(event.clientY + 14, innerHeight - 64)}px`;
});

document.addEventListener("pointerup", () => {
  const { plot, choice } = drag ?? {};
  stopDragging();
  justDragged = Boolean(choice);
  if (choice && !choice.isPast && choice.start < choice.end) location.assign(address(plot, choice));
});

document.addEventListener("pointercancel", stopDragging);
document.addEventListener("keydown", ({ key }) => key === "Escape" && stopDragging());
timeline?.addEventListener("htmx:beforeSwap", (event) => (drag || details.matches(":popover-open")) && event.preventDefault());

timeline?.addEventListener("click", async (event) => {
  const bar = event.target.closest(".bar.reservation");
  if (justDragged && event.detail) return event.preventDefault();
  if (!bar || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const values = { next: location.pathname + location.search };
  await htmx.ajax("GET", `${bar.getAttribute("href")}card/`, { source: details, target: details, values });
  if (details.childElementCount) details.showPopover();
});

// The bars are one stop for Tab, and the arrow keys go to the nearest bar in their direction.
function keepOneTabStop(stop = timeline.querySelector(".bar")) {
  for (const bar of timeline.querySelectorAll(".bar")) bar.setAttribute("tabindex", bar === stop ? 0 : -1);
}

function neighbour(bar, [dx, dy]) {
  const corner = (each) => each.querySelector("svg > rect").getBoundingClientRect();
  const here = corner(bar);
  let best = { cost: Infinity };
  for (const other of timeline.querySelectorAll(".bar")) {
    const { left, top } = corner(other);
    const [x, y] = [left - here.left, top - here.top];
    const ahead = x * dx + y * dy;
    const cost = ahead + (dx ? 8 * Math.abs(y) : Math.abs(x) / 8);
    if (ahead > 0 && cost < best.cost) best = { cost, other };
  }
  return best.other;
}

timeline?.addEventListener("keydown", (event) => {
  const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  const next = direction && event.target.matches(".bar") && neighbour(event.target, direction);
  if (!next) return;
  event.preventDefault();
  keepOneTabStop(next);
  next.focus();
});

if (timeline) {
  keepOneTabStop();
  timeline.addEventListener("htmx:afterSwap", () => keepOneTabStop());
}
