// The section of alerts. The worst come first, and each is drawn on its battery's curve.

const SEVERITIES = ["notice", "warning", "critical"];
/** An alert's chart shows mains up to this many times the battery's highest power. */
const MAINS_REACH = 2;
const ADVISORY = "Alerts are advisory. They do not replace a battery's own protection.";

function severityBadge(level, count) {
  const name = SEVERITIES[level];
  return el(`span.badge.${name}`, count == null ? name : some(count, name, level === 2 ? name : undefined));
}

function severityBadges(counts) {
  return el("span.badges", [2, 1, 0].map((level) => counts[level] > 0 && severityBadge(level, counts[level])));
}

function quantity(value, unit) {
  return unit === "%" ? `${brief(value)}%` : [brief(value), "\u00a0", named(unit)];
}

/** Returns a row of an alert's evidence as steps of {start, stop, value}, leaving out its gaps. */
function evidenceSteps({ start, stop, step, watts }, row) {
  return (watts[row] ?? [])
    .map((value, k) => ({ start: start + k * step, stop: Math.min(start + (k + 1) * step, stop), value }))
    .filter((each) => each.value !== null);
}

/** Returns the steps after an alert, if the meter's curve is fine enough to show beside the evidence.
 * For a battery that is not measured, they are those of mains, because the model may have put a
 * faulty battery's draw under `other`. */
function stepsAfter(alert, detail) {
  const curve = alert.measured ? detail?.battery : detail?.power;
  const { start, stop } = alert.evidence;
  const end = stop + (stop - start) / 3;
  if (!curve || curve.shortest > (end - stop) / 4) return [];
  return curve
    .steps(stop, end, alert.evidence.step)
    .map((step) => ({ start: Math.max(step.start, stop), stop: Math.min(step.stop, end), value: totalOf(step) }));
}

function evidenceFigure(alert, report) {
  const { evidence } = alert;
  const [battery, mains] = [0, 1].map((row) => evidenceSteps(evidence, row));
  const limit = alert.unit === "W" && alert.limit != null ? alert.limit * (alert.hazard === "fast_discharge" ? -1 : 1) : null;
  const value = (step) => step.value;
  const after = { battery: [], mains: [] };
  const plot = new Plot("evidence", `The battery's power around the alert: ${alert.title}`, () => {
    const ink = themed(SEVERITIES[alert.severity]);
    const batteryLevels = [0, limit ?? 0, ...[battery, after.battery].flat().map(value)];
    // A kettle in the mains would flatten a small battery, so mains may run off the chart.
    const reach = MAINS_REACH * Math.max(...batteryLevels.map(Math.abs)) || Infinity;
    const levels = [...batteryLevels, ...[mains, after.mains].flat().map((step) => Math.min(Math.max(step.value, -reach), reach))];
    const stop = (after.battery.at(-1) ?? after.mains.at(-1))?.stop ?? evidence.stop + (evidence.stop - evidence.start) / 50;
    plot.frame(evidence.start, stop, Math.min(...levels), Math.max(...levels), wattsLabel);
    plot.timeAxis();
    plot.clip();
    plot.shade(Math.max(alert.since, evidence.start), alert.end ?? Math.max(alert.time, isOngoing(alert) ? evidence.stop : 0), ink, 0.13);
    plot.line([...mains, ...after.mains], value, GREY, 1);
    plot.area(battery, value, GREEN, 0.22);
    plot.line(battery, value, GREEN, 1.75);
    plot.area(after.battery, value, GREEN, 0.08);
    plot.line(after.battery, value, GREEN, 1.25, [2, 3]);
    plot.vertical(alert.time, ink, 1.5);
    if (limit === null) return;
    plot.horizontal(limit, ink, 1.25, [6, 4]);
    const label = `limit ${number(alert.limit)} W`;
    const y = plot.y(limit) + (plot.y(limit) < 22 ? 14 : -5);
    Object.assign(plot.pen, { strokeStyle: themed("card"), lineWidth: 3, textAlign: "left" });
    plot.pen.setLineDash([]);
    plot.pen.strokeText(label, plot.left + 4, y);
    plot.text(label, plot.left + 4, y, "left", ink);
  });
  const describe = (time) => {
    const [batteryStep, mainsStep] = [stepAt([...battery, ...after.battery], time), stepAt([...mains, ...after.mains], time)];
    const span = batteryStep ?? mainsStep;
    const row = (label, step) => step && tipRow(label, `${number(step.value)} W`);
    return span && [el("div.title", spanText(span.start, span.stop)), row("Battery", batteryStep), row("Mains", mainsStep)];
  };
  explain(plot, describe, () => middles(plot, [...battery, ...after.battery, ...after.mains]));
  const key = (kind, colour, text) => el("span.labelled", el(`i.${kind}`, { style: `color:${colour}` }), text);
  const keys = el(
    "figcaption",
    key("stroke", GREEN, alert.measured ? "battery, measured" : "battery, estimated"),
    mains.length > 0 && key("stroke", GREY, "mains"),
    key("swatch.tint", "var(--level)", `since ${when(alert.since)}${alert.since < evidence.start ? ", before this curve" : ""}`),
    evidence.thinned && el("span.thinned", `thinned to the strongest reading of each ${duration(evidence.step)}`),
  );
  report.detail(report.meter(alert.meter)).then((detail) => {
    after[alert.measured ? "battery" : "mains"] = stepsAfter(alert, detail);
    if (after.battery.length) keys.firstChild.after(key("stroke.dotted", GREEN, "afterwards"));
    if (after.mains.length && !mains.length) keys.firstChild.after(key("stroke", GREY, "mains"));
    if (plot.canvas.isConnected) plot.draw();
  });
  return el("figure", plot.canvas, keys);
}

/** Returns an alert's message, with the time that it opens on moved from UTC to the page's zone. */
function localMessage(message) {
  return message.replace(/^Since (\d{4}-\d\d-\d\d) (\d\d:\d\d) UTC/, (stamp, date, clock) => {
    const time = Date.parse(`${date}T${clock}Z`) / 1000;
    return Number.isNaN(time) ? stamp : `Since ${when(time)}`;
  });
}

/** Whether an episode had not ended by the last reading. A row with no peak does not record ends. */
function isOngoing(alert) {
  return alert.end === null && alert.peak_w !== null;
}

/** Returns when an episode turned critical and ended, and its peak and total, as far as they are known. */
function episodeText(alert) {
  const facts = [
    alert.critical_at > alert.time && `critical from ${when(alert.critical_at)}`,
    alert.end !== null && `ended ${when(alert.end)}`,
    alert.peak_w !== null && `peak ${number(Math.abs(alert.peak_w))} W`,
    alert.total_wh !== null && `${number(Math.abs(alert.total_wh))} Wh in all`,
  ];
  return [isOngoing(alert) && [" · ", el("b.ongoing", "still going at the last reading")], facts.filter(Boolean).map((fact) => ` · ${fact}`)];
}

function alertCard(alert, scope) {
  const { report } = scope;
  const meter = report.meter(alert.meter);
  // A silence has no curve, and nothing to set against a limit.
  const silent = alert.hazard === "silent";
  const most = Math.max(alert.observed, alert.limit);
  const side = (label, value, colour) => [el("span", label), bar(value / most, colour), el("b", quantity(value, alert.unit))];
  const margin = Math.max((alert.time - alert.since) / 2, 2 * HOUR);
  const jump = () => openTimeline(meter, alert.since - margin, (alert.end ?? alert.time) + margin);
  return el(
    `article.card.alert.${SEVERITIES[alert.severity]}`,
    el(
      "div.words",
      el("h3", severityBadge(alert.severity), el("span", alert.title)),
      el("p.where", meter && scope.fleet ? meterLink(alert.meter) : named(alert.meter), ` · ${when(alert.time)}`, episodeText(alert)),
      el("p.message", { dir: "auto" }, localMessage(alert.message)),
      !silent && alert.limit > 0 && el(
        "div.against",
        side("Observed", alert.observed, "var(--level)"),
        side(alert.unit === "%" ? "Lowest allowed" : "Limit", alert.limit, GREY),
      ),
      alert.advice && el("p.advice", alert.advice),
      meter && (meter.power || meter.battery) && button("Show on the timeline", jump, { class: "link" }),
    ),
    alert.evidence ? evidenceFigure(alert, report) : note(silent ? "There are no readings to show." : "This alert has no curve that can be read."),
  );
}

/** Says what the lack of alerts means, which depends on whether any battery was watched. */
function noAlertsCard({ count, watched, states }) {
  const card = (title, text) => el("div.card.calm", el("h3", title), el("p", text));
  const caution = "That is not a finding that a battery is safe.";
  if (watched && watched === count) return card("No alerts", `No limit was exceeded while ${count > 1 ? "the batteries were" : "the battery was"} watched. ${caution}`);
  if (watched) return card(`No alerts for ${number(watched)} of ${number(count)} batteries`, `The rest may not have been checked. ${caution}`);
  if (states.some(([state]) => state === "not recorded")) return card("No alerts were written", `It is not known whether anything was checked. ${caution}`);
  return card("Nothing is being checked", states.length ? "No battery is watched, so a fault would raise no alert." : "These results hold no battery's power, so a fault would raise no alert.");
}

function alertsSection(scope) {
  const { alerts, summary, fleet } = scope;
  const total = sum(summary.alerts);
  const lead = el("p.lead", ADVISORY);
  const batteries = summary.batteries.states.length > 0 && batteriesCard(scope);
  if (!total) return section("alerts", "Alerts", lead, noAlertsCard(summary.batteries), batteries);
  const [list, footer] = [el("div.alerts"), el("div")];
  const show = (level) => {
    const matching = alerts.filter((alert) => level === null || alert.severity === level);
    fill(footer, paged(list, matching, (alert) => alertCard(alert, scope), fleet ? 2 : 3, 10, "alerts"));
  };
  const levels = [2, 1, 0].filter((level) => alerts.some((alert) => alert.severity === level));
  const filter = choices([["All", null], ...levels.map((level) => [SEVERITIES[level], level])], show, "severity");
  return section(
    "alerts",
    "Alerts",
    lead,
    alerts.length > 3 && levels.length > 1 && filter,
    list,
    footer,
    alerts.length < total &&
      el("p.cut", `This page holds ${number(alerts.length)} of the ${number(total)} alerts: each meter's worst, then the most severe and those furthest past their limits. The counts cover all. `, whereToFind("alerts/")),
    batteries,
  );
}
