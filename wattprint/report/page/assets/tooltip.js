// The tooltip that reads a chart's values, at the pointer or at a cursor that the arrow keys move.

/** What is being read: a `plot`, with either a pointer's `x` and `y` or the keyboard's place `at`. */
let reading = null;

/** Lets a chart be read. `describe(at)` returns the tooltip's content for a place on its axis, and
 * `stops()` the rising places that the keys visit. `leave(way)` is called at either end of those. */
function explain(plot, describe, stops, leave = () => {}) {
  const { canvas } = plot;
  const point = ({ clientX: x, clientY: y }) => showTip({ plot, describe, x, y });
  canvas.addEventListener("pointermove", (event) => (event.buttons ? hideTip() : point(event)));
  canvas.addEventListener("click", point);
  canvas.addEventListener("pointerleave", hideTip);
  canvas.addEventListener("blur", hideTip);
  canvas.addEventListener("keydown", (event) => {
    if (event.key === "Escape") hideTip();
    const way = { ArrowLeft: -1, ArrowRight: 1, Home: 1, End: -1 }[event.key];
    if (!way || event.shiftKey || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const from = (event.key.startsWith("Arrow") ? readingAt(plot) : null) ?? -way * Infinity;
    const next = () => stops()[way > 0 ? "find" : "findLast"]((stop) => way * stop > way * from);
    if (next() === undefined) leave(way);
    if (next() !== undefined) showTip({ plot, describe, at: next() });
  });
  canvas.tabIndex = 0;
  canvas.setAttribute("role", "application");
  canvas.setAttribute("aria-label", `${canvas.getAttribute("aria-label")}. The left and right arrow keys read its values.`);
}

/** Returns the place on a chart's axis that is being read, if any is. */
function readingAt(plot) {
  return reading?.plot === plot ? (reading.at ?? plot.at(reading.x)) : null;
}

function showTip(wanted) {
  reading = wanted;
  const { plot, describe } = reading;
  const [tip, cursor] = ["tip", "cursor"].map((id) => document.getElementById(id));
  const at = readingAt(plot);
  const content = at >= plot.start && at <= plot.stop && describe(at);
  tip.hidden = !content;
  cursor.hidden = !content || reading.at === undefined;
  if (!content) return;
  fill(tip, content);
  const box = plot.canvas.getBoundingClientRect();
  const { x = box.left + plot.x(at), y = box.top + box.height / 2 } = reading;
  const { offsetWidth: width, offsetHeight: height } = tip;
  tip.style.left = `${Math.max(x + 16 + width < innerWidth ? x + 16 : x - 16 - width, 4)}px`;
  tip.style.top = `${Math.max(Math.min(y - height / 2, innerHeight - height - 4), 4)}px`;
  Object.assign(cursor.style, { left: `${x}px`, top: `${box.top + plot.top}px`, height: `${plot.bottom - plot.top}px` });
}

/** Brings the tooltip up to date, after its chart has been zoomed or has moved on the screen. */
function followTip(plot) {
  if (reading?.plot === plot) showTip(reading);
}

function hideTip() {
  reading = null;
  for (const id of ["tip", "cursor"]) document.getElementById(id).hidden = true;
}

function tipRow(label, value) {
  return el("div.row", el("span", label), el("b", value));
}

/** Returns the rising middles of those steps, each with a `start` and a `stop`, that a chart shows. */
function middles(plot, steps) {
  const all = steps.map((step) => (step.start + step.stop) / 2);
  return all.filter((at) => at >= plot.start && at <= plot.stop).sort((a, b) => a - b);
}
