// The reader's corrections: stretches in which an appliance was on or was not, for `train --labels`.

/** The marks of one meter's chart, and the form that adds to them. The browser keeps all meters'. */
class Marks {
  constructor(chart) {
    this.chart = chart;
    this.all = stored("localStorage", "marks") ?? [];
    /** The stretch that the form holds, as Unix seconds. */
    this.draft = [NaN, NaN];
    this.fields = [0, 1].map((end) =>
      el("input", {
        type: "datetime-local",
        oninput: ({ target }) => {
          this.draft[end] = fromLocal(Date.parse(`${target.value}Z`) / 1000);
          chart.redraw();
        },
      }),
    );
    const appliances = new Set([...chart.meter.appliances.filter(isEstimate), ...settings.kinds]);
    this.appliance = el("select", [...appliances].map((name) => el("option", { value: name }, applianceTitle(name))));
    this.problem = el("p.invalid", { role: "alert" });
    this.list = el("div");
    this.form = this.buildForm();
    this.showList();
  }

  get own() {
    return this.all.filter((mark) => mark.meter === this.chart.meter.name);
  }

  buildForm() {
    const { zoom } = this.chart;
    const ontoggle = ({ target }) => {
      zoom.select = target.open ? (start, stop) => this.propose(start, stop) : null;
      this.chart.redraw();
    };
    return el(
      "details.marks",
      { ontoggle },
      el("summary", "Correct the estimates"),
      note("While this is open, dragging over the chart with a mouse chooses a stretch. You can also zoom to it, or type its times."),
      el("div.fields", el("label", "From", this.fields[0]), el("label", "To", this.fields[1]), button("Take the stretch shown", () => this.propose(zoom.start, zoom.stop))),
      el("div.fields", el("label", "Appliance", this.appliance), button("It was on", () => this.add(true)), button("It was not on", () => this.add(false))),
      this.problem,
      this.list,
    );
  }

  propose(start, stop) {
    const { zoom } = this.chart;
    this.draft = [60 * Math.floor(Math.max(start, zoom.start) / 60), 60 * Math.ceil(Math.min(stop, zoom.stop) / 60)];
    this.fields.forEach((field, end) => (field.value = local(this.draft[end]).toISOString().slice(0, 16)));
    this.chart.redraw();
  }

  /** Adds the stretch in the form. It replaces what earlier marks say of that appliance and time. */
  add(on) {
    const [[start, stop], meter, appliance] = [this.draft, this.chart.meter.name, this.appliance.value];
    fill(this.problem, !(start < stop) && "Choose a stretch first. It must end after it begins.");
    if (!(start < stop)) return;
    const outside = (mark) =>
      mark.meter !== meter || mark.appliance !== appliance
        ? [mark]
        : [{ ...mark, stop: Math.min(mark.stop, start) }, { ...mark, start: Math.max(mark.start, stop) }].filter((part) => part.start < part.stop);
    this.replace([...this.all.flatMap(outside), { meter, start, stop, appliance, on }]);
  }

  replace(marks) {
    this.all = marks.sort((a, b) => a.start - b.start);
    stored("localStorage", "marks", this.all);
    this.showList();
    this.chart.redraw();
  }

  showList() {
    const remove = (mark) => {
      this.replace(this.all.filter((other) => other !== mark));
      this.appliance.focus();
    };
    const line = (mark) =>
      el("li", el("span", mark.on ? "On: " : "Not on: ", labelled(mark.appliance), el("span.aside.below", spanText(mark.start, mark.stop))), button("Remove", () => remove(mark)));
    fill(
      this.list,
      el("ul", this.own.map(line)),
      this.all.length > 0 && [
        button(`Save ${some(this.all.length, "mark")} as labels.csv`, () => this.save()),
        note("Then run ", el("code", "wattprint train DATA --labels labels.csv"), ", and backfill with the new model."),
      ],
    );
  }

  /** A home's file names no meter, so that it fits whatever the meter is called in training. */
  save() {
    const columns = current.report.meters.filter(coverageOf).length > 1 ? 5 : 4;
    const rows = this.all.map((mark) => [isoTime(mark.start), isoTime(mark.stop), asText(mark.appliance), Number(mark.on), asText(mark.meter)]);
    saveCsv("labels.csv", [["start", "end", "appliance", "on", "meter"], ...rows].map((row) => row.slice(0, columns)));
  }

  /** Draws each mark as a line along the top of the chart, which is dashed for "not on". */
  paint(plot) {
    for (const { start, stop, appliance, on } of this.own) {
      const ends = [plot.x(start), Math.max(plot.x(stop), plot.x(start) + 3)].map((x) => [Math.min(Math.max(x, -9), plot.width + 9), 4]);
      plot.stroke(ends, colourOf(appliance), 5, on ? [] : [3, 3]);
    }
    if (this.form.open && this.draft[0] < this.draft[1]) plot.shade(...this.draft, themed("link"), 0.15);
  }
}
