// Numbers and times as text.

const HOUR = 3600;
const DAY = 86400;
const YEAR = 365 * DAY;
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const WEEKDAYS = "Sun Mon Tue Wed Thu Fri Sat".split(" ");
const NUMBER_FORMATS = [0, 1, 2, 3].map(
  (digits) => new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }),
);

/** The options that the page was written with. They are filled in from its data at the start. */
const settings = {};

function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/** Returns a map from each `key(item)` to its items. */
function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) (groups.get(key(item)) ?? groups.set(key(item), []).get(key(item))).push(item);
  return groups;
}

/** Returns the first position at which the rising `values` are at least `value`. */
function bisect(values, value) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Formats a number with a true minus sign. One that is not finite becomes a dash. */
function number(value, digits = 0) {
  if (!Number.isFinite(value)) return "–";
  const text = NUMBER_FORMATS[digits].format(Math.abs(value));
  return (value < 0 && /[1-9]/.test(text) ? "−" : "") + text;
}

/** Formats a number with about three significant digits, and no trailing zeros. */
function brief(value, digits = Math.abs(value) >= 100 ? 0 : Math.abs(value) >= 10 ? 1 : 2) {
  return number(value, digits).replace(/(\.\d*?)0+$/, "$1").replace(/\.$/, "");
}

/** Returns a count with its noun, such as "1 gap" or "2 gaps". */
function some(count, noun, plural = `${noun}s`) {
  return `${number(count)} ${count === 1 ? noun : plural}`;
}

/** Formats watt-hours as kWh. To give a column equal decimals, pass its `largest` value. */
function kwh(wh, largest = wh) {
  return number(wh / 1000, Math.abs(largest) >= 1e7 ? 0 : 2);
}

/** Formats a share from 0 to 1. Rounding never turns it into 0% or 100%. */
function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return `${brief(100 * (share < 1 ? Math.min(share, 0.999) : share), 1)}%`;
}

function duration(seconds) {
  if (seconds < 60 || (seconds < 600 && seconds % 60)) return `${brief(seconds, 0)} s`;
  if (seconds < HOUR) return `${brief(seconds / 60, 0)} min`;
  if (seconds < 2 * DAY) return `${brief(seconds / HOUR, 1)} h`;
  return seconds < 2 * YEAR ? `${brief(seconds / DAY, 1)} days` : `${brief(seconds / YEAR, 1)} years`;
}

/** Returns the seconds by which the page's zone is ahead of UTC at a Unix time. */
function offsetAt(time) {
  return settings.zone.offsets[bisect(settings.zone.changes, Math.floor(time) + 1)];
}

/** Returns a Date whose UTC fields give the time in the page's zone, whatever the browser's is. */
function local(time) {
  return new Date(1000 * (time + offsetAt(time)));
}

/** Returns the Unix time at which the page's zone shows these seconds since 1970. */
function fromLocal(seconds) {
  return seconds - offsetAt(seconds - offsetAt(seconds));
}

function dayDate(day) {
  return new Date(day * DAY * 1000);
}

function dateText(date, year = true) {
  return `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]}${year ? ` ${date.getUTCFullYear()}` : ""}`;
}

function clockText(date, seconds = false) {
  return date.toISOString().split("T")[1].slice(0, seconds ? 8 : 5);
}

/** Formats a Unix time as a date and a time of day in the page's zone. */
function when(time, seconds = false) {
  return `${dateText(local(time))}, ${clockText(local(time), seconds)}`;
}

/** Formats a Unix time in ISO 8601, with the offset of the page's zone. */
function isoTime(time) {
  const offset = offsetAt(time);
  return `${local(time).toISOString().slice(0, 19)}${offset < 0 ? "-" : "+"}${clockText(new Date(1000 * Math.abs(offset)))}`;
}

function spanText(start, stop) {
  const [from, to] = [local(start), local(stop)];
  const exact = start % 60 !== 0 && stop - start < 600;
  return `${when(start, exact)} – ${dateText(from) === dateText(to) ? clockText(to, exact) : when(stop, exact)}`;
}
