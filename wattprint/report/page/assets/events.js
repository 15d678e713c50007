// The section of switching events, each with its V-I image.

/** A recording with no clock starts at the Unix epoch, so earlier times than this count from its start. */
const UNCLOCKED_S = YEAR;

/** Draws current against voltage in the colours of signal/images.py: red for the current, green for
 * the voltage and blue for the direction of travel. */
function trajectoryImage({ path: [voltage, current], peaks }) {
  const size = 288;
  const canvas = el("canvas.vi", { width: size, height: size, role: "img", "aria-label": "Current against voltage" });
  canvas.title = `Peaks of ${brief(peaks[0])} V and ${brief(peaks[1])} A`;
  const pen = canvas.getContext("2d");
  pen.translate(size / 2, size / 2);
  pen.fillStyle = "#ffffff22";
  pen.fillRect(-size / 2, -1, size, 2);
  pen.fillRect(-1, -size / 2, 2, size);
  pen.scale((0.43 * size) / 127, (-0.43 * size) / 127);
  Object.assign(pen, { lineWidth: 6, lineCap: "round" });
  const [volts, amperes] = peaks.map((peak) => peak / 127);
  voltage.forEach((v, k) => {
    const [next, ahead] = [1, 3].map((steps) => (k + steps) % voltage.length);
    const turns = Math.atan2((voltage[ahead] - v) * volts, (current[ahead] - current[k]) * amperes) / (2 * Math.PI);
    const channels = [1 / (1 + Math.exp(-2 * current[k] * amperes)), (v + 127) / 254, (turns + 1) % 1];
    pen.strokeStyle = `rgb(${channels.map((channel) => Math.round(70 + 185 * channel))})`;
    pen.beginPath();
    pen.moveTo(v, current[k]);
    pen.lineTo(voltage[next], current[next]);
    pen.stroke();
  });
  return canvas;
}

function eventTime(time) {
  if (time < 0 || time >= UNCLOCKED_S) return when(time, true);
  const tenths = Math.round(time * 10);
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const seconds = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  return `at ${hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes}:${seconds}`;
}

function eventTile(event, withMeter, withPhase) {
  return el(
    "figure.event",
    el(
      "div.image",
      event.peaks ? trajectoryImage(event) : el("div.vi", "no image"),
      el("span.change", { "data-change": event.change }, event.change),
      event.confidence != null && el("span.confidence", `${number(100 * event.confidence)}% sure`),
    ),
    el(
      "figcaption",
      el("b", labelled(event.appliance)),
      el("span", `${number(event.watts)} W`, withPhase && event.phase && [", phase ", named(event.phase)]),
      el("span", eventTime(event.time)),
      withMeter && el("span", withMeter(event.meter)),
    ),
  );
}

function eventsSection({ events, summary, report }) {
  if (!summary.events) return null;
  const several = summary.metersWithEvents > 1;
  const hasPhases = events.some((event) => event.phase && event.phase !== "1");
  const link = (name) => (report.meter(name) ? meterLink(name) : named(name));
  const [grid, footer] = [el("div.events"), el("div")];
  const show = (name) => {
    const matching = events.filter((event) => name === null || event.appliance === name);
    fill(footer, paged(grid, matching, (event) => eventTile(event, several && link, hasPhases), innerWidth < 640 ? 6 : 16, 48, "events"));
  };
  const option = (label, count, value) => [[label, el("small", number(count))], value];
  const options = summary.eventsBy.map(([name, count]) => option(labelled(name), count, name));
  const unlisted = summary.eventKinds - options.length;
  return section(
    "events",
    "Events",
    el(
      "p.lead",
      `${some(summary.events, "switching")}`,
      several ? ` at ${some(summary.metersWithEvents, "meter")}` : events.length > 0 && [" at ", named(events[0].meter)],
      ". Each image is one cycle of the load's current against the voltage.",
      events.some((event) => event.time < UNCLOCKED_S) && " Where a recording has no clock, times count from its start.",
    ),
    el(
      "div.card",
      choices([option("All", summary.events, null), ...options], show, "event"),
      unlisted > 0 && note(`${some(unlisted, "rarer appliance is", "rarer appliances are")} only under All.`),
      grid,
      footer,
      events.length < summary.events &&
        el("p.cut", `This page holds ${number(events.length)} of the ${number(summary.events)} events: the latest of each meter and appliance. The counts cover all. `, whereToFind("events/")),
    ),
  );
}
