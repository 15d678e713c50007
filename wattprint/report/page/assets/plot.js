// What all charts share: a canvas that redraws itself, axes and stepped shapes.

const TIME_STEPS = [1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, ...[1, 2, 3, 6, 12].map((n) => n * HOUR)];
TIME_STEPS.push(...[1, 2, 7, 14].map((n) => n * DAY));
const MONTH = YEAR / 12;

class Plot {
  static resizing = new ResizeObserver((entries) => entries.forEach((entry) => entry.target.plot.draw()));

  /** `kind` is the canvas's class, `label` is read by screen readers, and `paint(plot)` draws it. */
  constructor(kind, label, paint) {
    this.canvas = el(`canvas.${kind}`, { role: "img", "aria-label": label });
    this.canvas.plot = this;
    this.paint = paint;
    this.pen = this.canvas.getContext("2d");
    Plot.resizing.observe(this.canvas);
  }

  draw() {
    const { canvas, pen } = this;
    if (!canvas.isConnected) Plot.resizing.unobserve(canvas);
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    if (!this.width) return;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    pen.scale(canvas.width / this.width, canvas.height / this.height);
    pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    pen.lineJoin = "round";
    this.paint(this);
    followTip(this);
  }

  /** Sets the scales of both axes. Given a function that labels values, it also leaves margins and
   * draws the value axis. */
  frame(start, stop, low, high, label) {
    if (high - low < 1e-9) high = low + 1;
    const rough = (high - low) / Math.max(this.height / 45, 2);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.8);
    [low, high] = [low - (low < 0 ? 0.04 * (high - low) : 0), high + 0.06 * (high - low)];
    const ticks = [];
    for (let k = Math.ceil(low / step); label && k * step <= high; k++) ticks.push([k * step, k ? label(k * step, step) : "0"]);
    this.left = label ? 8 + Math.max(34, ...ticks.map(([, text]) => this.pen.measureText(text).width)) : 0;
    [this.right, this.top, this.bottom] = [this.width, label ? 10 : 2, this.height - (label ? 22 : 2)];
    Object.assign(this, { start, stop, low, high });
    for (const [value, text] of ticks) {
      this.horizontal(value, themed(value ? "grid" : "axis"));
      this.text(text, this.left - 6, this.y(value) + 4, "right");
    }
  }

  x(at) {
    return this.left + ((at - this.start) / (this.stop - this.start)) * (this.right - this.left);
  }

  y(value) {
    return this.bottom - ((value - this.low) / (this.high - this.low)) * (this.bottom - this.top);
  }

  /** Returns how far across the plot a pointer is, from 0 to 1. */
  share(clientX) {
    return (clientX - this.canvas.getBoundingClientRect().left - this.left) / (this.right - this.left);
  }

  at(clientX) {
    return this.start + this.share(clientX) * (this.stop - this.start);
  }

  text(text, x, y, align = "center", colour = themed("soft")) {
    Object.assign(this.pen, { textAlign: align, fillStyle: colour });
    this.pen.fillText(text, x, y);
  }

  /** Writes a label under the axis, unless it would be cut off. */
  tick(text, x) {
    const half = this.pen.measureText(text).width / 2;
    if (x - half >= 0 && x + half <= this.width) this.text(text, x, this.height - 5);
  }

  stroke(points, colour, width = 1, dash = []) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle: colour, lineWidth: width });
    pen.setLineDash(dash);
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x, y);
    pen.stroke();
  }

  /** Draws a horizontal line at a value. */
  horizontal(value, ...style) {
    const y = Math.round(this.y(value)) + 0.5;
    this.stroke([[this.left, y], [this.right, y]], ...style);
  }

  /** Draws a vertical line at a time. */
  vertical(at, ...style) {
    const x = Math.min(Math.round(this.x(at)), this.right - 1) + 0.5;
    this.stroke([[x, this.top], [x, this.bottom]], ...style);
  }

  shade(start, stop, colour, alpha) {
    Object.assign(this.pen, { fillStyle: colour, globalAlpha: alpha });
    this.pen.fillRect(this.x(start), this.top, Math.max(this.x(stop) - this.x(start), 1), this.bottom - this.top);
    this.pen.globalAlpha = 1;
  }

  /** Keeps all that is drawn from now on off the axes. */
  clip() {
    this.pen.beginPath();
    this.pen.rect(this.left, 0, this.right - this.left, this.bottom + 1);
    this.pen.clip();
  }

  /** Returns the corners of each unbroken run of steps. A step has a `start` and a `stop`. */
  runs(steps, value) {
    const runs = [];
    steps.forEach((step, k) => {
      if (!k || step.start > steps[k - 1].stop) runs.push([]);
      const [x, y] = [this.x(step.start), this.y(value(step))];
      const alone = !runs.at(-1).length && steps[k + 1]?.start !== step.stop;
      runs.at(-1).push([x, y], [Math.max(this.x(step.stop), alone ? x + 1.5 : x), y]);
    });
    return runs;
  }

  line(steps, value, ...style) {
    for (const run of this.runs(steps, value)) this.stroke(run, ...style);
  }

  area(steps, value, colour, alpha = 1) {
    const { pen } = this;
    // Corners lie on whole pixels, or else a stack's hidden layers would tint its edges.
    const { a: across, d: down } = pen.getTransform();
    const corner = (x, y) => [Math.round(x * across) / across, Math.round(y * down) / down];
    Object.assign(pen, { fillStyle: colour, globalAlpha: alpha });
    pen.beginPath();
    for (const run of this.runs(steps, value)) {
      pen.moveTo(...corner(run[0][0], this.y(0)));
      for (const [x, y] of run) pen.lineTo(...corner(x, y));
      pen.lineTo(...corner(run.at(-1)[0], this.y(0)));
    }
    pen.fill();
    pen.globalAlpha = 1;
  }

  timeAxis() {
    const wanted = ((this.stop - this.start) * 62) / (this.right - this.left);
    const step = TIME_STEPS.find((seconds) => seconds >= wanted);
    for (const [time, text] of (step ? clockTicks : monthTicks)(this.start, this.stop, step ?? wanted)) {
      if (time < this.start || time > this.stop) continue;
      this.vertical(time, themed("grid"));
      this.tick(text, this.x(time));
    }
  }
}

function wattsLabel(value, step) {
  return step >= 500 ? `${brief(value / 1000)} kW` : `${brief(value)} W`;
}

/** Yields [time, label] for ticks that are `step` seconds apart on the page's clock. */
function* clockTicks(start, stop, step) {
  const monday = step >= 7 * DAY ? 4 * DAY : 0;
  const first = Math.floor((start + offsetAt(start) - monday) / step) * step + monday;
  let previous;
  for (let seconds = first; fromLocal(seconds) <= stop; seconds += step) {
    const time = fromLocal(seconds);
    const date = local(time);
    if (time !== previous) yield [time, seconds % DAY ? clockText(date, step < 60) : dateText(date, false)];
    previous = time;
  }
}

/** Yields [time, label] for ticks at the starts of months, at least `wanted` seconds apart. */
function* monthTicks(start, stop, wanted) {
  const step = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600].find((months) => months * MONTH >= wanted) ?? 24000;
  const first = Math.floor((local(start).getUTCFullYear() * 12) / step) * step;
  for (let month = first; ; month += step) {
    const year = Math.floor(month / 12);
    const time = fromLocal(new Date(0).setUTCFullYear(year, month % 12) / 1000);
    if (!(time <= stop)) return;
    yield [time, month % 12 ? MONTHS[month % 12] : String(year)];
  }
}
