// The chart of power over time. Appliances are stacked, and a measured battery is a line of its own.

const STEP_PIXELS = 1.6;
/** A step is drawn pale if at least this share of it was filled in. */
const PALE_FROM_SHARE = 0.95;

class PowerChart {
  constructor(meter, detail, alerts) {
    Object.assign(this, { meter, alerts, power: detail.power, battery: detail.battery, hidden: new Set() });
    this.curves = [this.power, this.battery].filter(Boolean);
    this.eras = joinedEras(this.curves.flatMap((curve) => curve.eras()));
    // Time that is missing at either end belongs to the chart too.
    const { start, stop } = coverageOf(meter);
    if (this.eras.length === 1 && stop - start < this.eras[0].stop - this.eras[0].start + settings.breakS) {
      Object.assign(this.eras[0], { start: Math.min(this.eras[0].start, start), stop: Math.max(this.eras[0].stop, stop) });
    }
    this.caption = el("p.caption");
    this.plot = new Plot("power", "Power over time", (plot) => this.paint(plot));
    this.overview = new Plot("overview", "All of the time, with the part that is shown", (plot) => this.paintOverview(plot));
    const shortest = 10 * Math.min(...this.curves.map((curve) => curve.shortest));
    const view = place();
    this.zoom = new Zoom(this.eras[0], shortest, () => {
      view.zoom = this.zoom.whole ? null : [this.zoom.start, this.zoom.stop];
      this.redraw();
    });
    this.zoom.attach(this.plot);
    this.zoom.attachOverview(this.overview);
    this.marks = this.power && new Marks(this);
    const leave = (way) => {
      this.zoom.pan(way / 2);
      this.plot.draw();
    };
    const stops = () => middles(this.plot, this.shown.stack.length ? this.shown.stack : this.shown.line);
    explain(this.plot, (time) => this.describe(time), stops, leave);
    if (view.zoom) this.focus(...view.zoom);
  }

  /** The appliances that are shown, from the bottom of the stack up. */
  get order() {
    return this.power ? stackOrder(this.meter).filter((row) => !this.hidden.has(row)) : [];
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.plot.draw();
      this.overview.draw();
    });
  }

  focus(start, stop) {
    this.zoom.bounds = this.eras.find((era) => era.start <= stop && start <= era.stop) ?? this.zoom.bounds;
    this.zoom.show(start, stop);
  }

  /** Returns the steps to draw for a stretch of time on a chart of `width` pixels. Each step of the
   * stack also gets `tops` and `bottoms`, the running sums of its layers above and below zero. */
  view(start, stop, width) {
    const wanted = ((stop - start) / width) * STEP_PIXELS;
    const size = TIME_STEPS.find((seconds) => seconds >= wanted) ?? Math.ceil(wanted / DAY) * DAY;
    const { order } = this;
    const stack = this.power?.steps(start, stop, size) ?? [];
    const line = (!this.hidden.has("measured") && this.battery?.steps(start, stop, size)) || [];
    for (const step of stack) {
      let [top, bottom] = [0, 0];
      step.tops = order.map((row) => (top += step.above[row]));
      step.bottoms = order.map((row) => (bottom += step.below[row]));
    }
    const levels = stack.flatMap((step) => [step.tops.at(-1) ?? 0, step.bottoms.at(-1) ?? 0]);
    levels.push(...line.map((step) => netOf(step)));
    return { start, stop, size, stack, line, low: Math.min(0, ...levels), high: Math.max(0, ...levels) };
  }

  layers(plot, { stack, line }, lineWidth) {
    for (const [layer, row] of [...this.order.entries()].reverse()) {
      const colour = colourOf(this.meter.appliances[row]);
      plot.area(stack, (step) => step.tops[layer], colour);
      plot.area(stack, (step) => step.bottoms[layer], colour);
    }
    const filled = stack.filter((step) => step.filledShare >= PALE_FROM_SHARE);
    for (const edge of ["tops", "bottoms"]) plot.area(filled, (step) => step[edge].at(-1) ?? 0, themed("card"), 0.65);
    if (!this.power) plot.area(line, netOf, GREEN, 0.25);
    plot.line(line, netOf, this.power ? themed("ink") : GREEN, lineWidth);
  }

  paint(plot) {
    const { start, stop, selection } = this.zoom;
    const view = (this.shown = this.view(start, stop, plot.width));
    plot.frame(start, stop, view.low, view.high, wattsLabel);
    plot.timeAxis();
    plot.clip();
    this.layers(plot, view, 1.25);
    if (view.low < 0 && !view.line.length) plot.horizontal(0, themed("card"));
    if (!view.stack.length && !view.line.length) plot.text("No readings", plot.x((start + stop) / 2), plot.height / 2);
    this.marks?.paint(plot);
    this.markAlerts(plot, true);
    if (selection) plot.shade(...selection, themed("link"), 0.2);
    const lengths = (this.power ? view.stack : view.line).map((step) => step.stop - step.start);
    const step = Math.max(view.size, lengths.length ? Math.min(...lengths) : 0);
    fill(this.caption, el("b", spanText(start, stop)), ` in steps of ${duration(step)}`);
    Object.assign(plot.canvas.dataset, { start, stop });
  }

  paintOverview(plot) {
    const { bounds, start, stop } = this.zoom;
    const key = [bounds.start, plot.width, ...this.hidden].join();
    if (key !== this.whole?.key) this.whole = { key, ...this.view(bounds.start, bounds.stop, plot.width / 2) };
    plot.frame(bounds.start, bounds.stop, this.whole.low, this.whole.high);
    this.layers(plot, this.whole, 0.75);
    this.markAlerts(plot, false);
    if (this.zoom.whole) return;
    plot.shade(bounds.start, start, themed("card"), 0.7);
    plot.shade(stop, bounds.stop, themed("card"), 0.7);
    plot.pen.strokeStyle = themed("link");
    plot.pen.lineWidth = 1.5;
    plot.pen.strokeRect(plot.x(start), 1, Math.max(plot.x(stop) - plot.x(start), 2), plot.height - 2);
  }

  markAlerts(plot, lines) {
    const { pen } = plot;
    const inks = SEVERITIES.map(themed);
    const visible = this.alerts.filter((alert) => alert.time >= plot.start && alert.time <= plot.stop);
    for (const alert of visible.reverse()) {
      const x = Math.min(plot.x(alert.time), plot.right - 1);
      if (lines && visible.length <= 40) plot.vertical(alert.time, inks[alert.severity], 1, [3, 3]);
      pen.fillStyle = inks[alert.severity];
      pen.beginPath();
      for (const [dx, y] of [[-5, 1], [5, 1], [0, 10]]) pen.lineTo(x + dx, y);
      pen.fill();
    }
    pen.setLineDash([]);
  }

  describe(time) {
    const [step, measured] = [stepAt(this.shown.stack, time), stepAt(this.shown.line, time)];
    const near = (6 * this.zoom.length) / this.plot.width;
    const alerts = this.alerts.filter((alert) => Math.abs(alert.time - time) < near).slice(0, 3);
    if (!step && !measured && !alerts.length) return null;
    const watts = (value) => `${number(value)} W`;
    const rows = step ? this.order.reverse().filter((row) => Math.abs(netOf(step, row)) >= 0.5) : [];
    const span = step ?? measured;
    return [
      span && el("div.title", spanText(span.start, span.stop)),
      rows.map((row) => tipRow(labelled(this.meter.appliances[row]), watts(netOf(step, row)))),
      step && tipRow("Mains", watts(totalOf(step))),
      step?.filledShare > 0 && tipRow("Filled in", percent(step.filledShare)),
      measured && tipRow("Measured battery", watts(netOf(measured))),
      alerts.map((alert) => tipRow(severityBadge(alert.severity), alert.title)),
    ];
  }

  legend() {
    const toggle = (label, key) =>
      button(label, (event) => {
        if (!this.hidden.delete(key)) this.hidden.add(key);
        event.currentTarget.setAttribute("aria-pressed", !this.hidden.has(key));
        this.redraw();
      }, { "aria-pressed": true, title: "Show or hide" });
    const line = el("i.stroke", { style: `color:${this.power ? "var(--ink)" : GREEN}` });
    return el(
      "div.legend",
      this.order.map((row) => toggle(labelled(this.meter.appliances[row]), row)),
      this.battery && toggle(el("span.labelled", line, "Measured battery"), "measured"),
    );
  }

  dateField() {
    const ends = [Math.min(...this.eras.map((era) => era.start)), Math.max(...this.eras.map((era) => era.stop)) - 1];
    const [min, max] = ends.map((time) => local(time).toISOString().slice(0, 10));
    const onchange = ({ target }) => {
      const midnight = target.valueAsNumber / 1000;
      if (target.value && target.validity.valid) this.focus(fromLocal(midnight), fromLocal(midnight + DAY));
    };
    return min < max && el("input", { type: "date", min, max, "aria-label": "Go to a date", title: "Go to a date", onchange });
  }

  /** Returns buttons to choose among the eras, which are stretches over a year apart. */
  eraChoice() {
    if (this.eras.length < 2) return null;
    const options = this.eras.slice(0, 12).map((era) => [dateText(local(era.start)), era]);
    return el("div.eras", note("Some readings lie over a year from the rest, as after a wrong clock. Show those from:"), choices(options, (era) => era === this.zoom.bounds || this.zoom.reset(era)));
  }
}

/** Joins several curves' eras into one list, which starts with the era that has the most points. */
function joinedEras(eras) {
  const joined = [];
  for (const era of eras.sort((a, b) => a.start - b.start)) {
    const last = joined.at(-1);
    if (!last || era.start - last.stop > settings.breakS) joined.push({ ...era });
    else Object.assign(last, { stop: Math.max(last.stop, era.stop), count: last.count + era.count });
  }
  return joined.sort((a, b) => b.count - a.count);
}

function powerSection(scope) {
  const { chart, featured, fleet } = scope;
  if (!featured) return null;
  if (!chart) return section("power", "Power", el("div.card", note("This page had no room for this meter's curve. ", whereToFind())));
  const averaged = chart.curves.find((curve) => curve.isAveraged);
  return section(
    "power",
    "Power",
    fleet && el("p.lead", "Of ", meterLink(featured.name), ". Open any other meter to see its own."),
    el(
      "div.card",
      el("div.toolbar", chart.caption, chart.dateField(), chart.zoom.buttons()),
      chart.plot.canvas,
      chart.overview.canvas,
      chart.legend(),
      chart.eraChoice(),
      note(
        "Drag, scroll or pinch to zoom. The arrow keys read values. ",
        chart.power ? "The layers sum to mains; below zero, power is given back. " : "Above zero, the battery charges. ",
        featured.power?.filled > 0 && "Pale stretches have no readings of their own, and were filled in. ",
      ),
      averaged && el("p.cut", `To keep the page small, this curve holds means over ${duration(averaged.shortest)}. Totals rest on every reading. `, whereToFind()),
      chart.marks?.form,
    ),
  );
}
