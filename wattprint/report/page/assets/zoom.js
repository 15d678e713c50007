// The stretch of time that a chart shows, and moving it by mouse, touch and keys.

const CLICK_PIXELS = 5;

class Zoom {
  /** The stretch stays within `bounds` and lasts at least `shortest` seconds. After each move,
   * `changed` is called. While `select` is set, a drag gives it a stretch in place of zooming. */
  constructor(bounds, shortest, changed) {
    Object.assign(this, { bounds, shortest, changed, start: bounds.start, stop: bounds.stop, selection: null, select: null });
  }

  get length() {
    return this.stop - this.start;
  }

  get whole() {
    return this.length >= this.bounds.stop - this.bounds.start;
  }

  show(start, stop) {
    const { bounds } = this;
    const length = Math.round(Math.min(Math.max(stop - start, this.shortest), bounds.stop - bounds.start));
    this.start = Math.min(Math.max(Math.round((start + stop - length) / 2), bounds.start), bounds.stop - length);
    this.stop = this.start + length;
    this.changed();
  }

  reset(bounds = this.bounds) {
    this.bounds = bounds;
    this.show(bounds.start, bounds.stop);
  }

  /** Multiplies the length by `factor`. The time that is `share` of the way across stays in place. */
  scale(factor, share = 0.5) {
    const length = Math.max(this.length * factor, this.shortest);
    const start = this.start + share * (this.length - length);
    this.show(start, start + length);
  }

  pan(share) {
    this.show(this.start + share * this.length, this.stop + share * this.length);
  }

  /** Listens on a chart. A mouse selects by dragging, and pans with Shift. One finger pans, and two pinch. */
  attach(plot) {
    const { canvas } = plot;
    const pointers = new Map();
    const on = (type, handle) => canvas.addEventListener(type, handle, { passive: false });
    let pressedX = null;
    on("pointerdown", (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event.clientX);
      pressedX = event.pointerType === "mouse" && !event.shiftKey ? event.clientX : null;
    });
    on("pointermove", (event) => {
      if (!pointers.has(event.pointerId)) return;
      const before = [...pointers.values()].map((x) => plot.share(x));
      pointers.set(event.pointerId, event.clientX);
      const after = [...pointers.values()].map((x) => plot.share(x));
      if (pressedX !== null) {
        const ends = [pressedX, event.clientX].map((x) => plot.at(x)).sort((a, b) => a - b);
        this.selection = Math.abs(event.clientX - pressedX) > CLICK_PIXELS ? ends : null;
        this.changed();
      } else if (pointers.size === 1) this.pan(before[0] - after[0]);
      else this.pinch(before, after);
    });
    const release = (event) => {
      const { selection } = this;
      pointers.delete(event.pointerId);
      this.selection = null;
      if (selection) (this.select ?? this.show).apply(this, selection);
    };
    on("pointerup", release);
    on("pointercancel", release);
    on("dblclick", () => this.reset());
    on("wheel", (event) => this.wheel(event, plot));
    on("keydown", (event) => this.key(event, plot));
  }

  pinch(before, after) {
    const apart = ([a, b]) => Math.max(Math.abs(a - b), 0.03);
    const middle = ([a, b]) => (a + b) / 2;
    this.scale(apart(before) / apart(after), middle(before));
    this.pan(middle(before) - middle(after));
  }

  wheel(event, plot) {
    const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (this.whole && (sideways || event.deltaY > 0) && !event.ctrlKey) return; // There is nothing to zoom out to, so the page scrolls.
    event.preventDefault();
    const pixels = event.deltaMode ? 30 : 1;
    if (sideways) this.pan((event.deltaX * pixels) / plot.width);
    else this.scale(Math.exp(event.deltaY * pixels * (event.ctrlKey ? 0.01 : 0.003)), plot.share(event.clientX));
  }

  /** Zooms around the value that is being read. The arrows pan only with Shift, as they also read. */
  key(event, plot) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const share = ((readingAt(plot) ?? this.start + this.length / 2) - this.start) / this.length;
    if (event.shiftKey && (event.key === "ArrowLeft" || event.key === "ArrowRight")) this.pan(event.key === "ArrowLeft" ? -0.25 : 0.25);
    else if (event.key === "+" || event.key === "=") this.scale(0.5, share);
    else if (event.key === "-") this.scale(2, share);
    else if (event.key === "0") this.reset();
    else return;
    event.preventDefault();
  }

  /** Listens on the strip that shows all of the time, where a press or a drag moves the view. */
  attachOverview(plot) {
    const centre = (event) => {
      const time = plot.at(event.clientX);
      if (event.buttons) this.show(time - this.length / 2, time + this.length / 2);
    };
    plot.canvas.addEventListener("pointerdown", (event) => {
      plot.canvas.setPointerCapture(event.pointerId);
      centre(event);
    });
    plot.canvas.addEventListener("pointermove", centre);
  }

  buttons() {
    const symbol = (text, label, act) => button(text, act, { "aria-label": label, title: label });
    const spans = [["Day", DAY], ["Week", 7 * DAY], ["Month", 30 * DAY]];
    const around = (length) => {
      const stop = this.whole ? this.stop : (this.start + this.stop + length) / 2;
      this.show(stop - length, stop);
    };
    return [
      el(
        "div.joined",
        spans.map(([text, length]) => length < this.bounds.stop - this.bounds.start && button(text, () => around(length))),
        button("All", () => this.reset()),
      ),
      el(
        "div.joined",
        symbol("‹", "Earlier", () => this.pan(-0.5)),
        symbol("−", "Zoom out", () => this.scale(2)),
        symbol("+", "Zoom in", () => this.scale(0.5)),
        symbol("›", "Later", () => this.pan(0.5)),
      ),
    ];
  }
}
