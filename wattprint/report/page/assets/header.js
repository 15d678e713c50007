// The top of the page: whose results these are, and their main figures.

function periodText({ period }) {
  if (!period) return null;
  const [first, last] = period.map(dayDate);
  if (period[0] === period[1]) return dateText(last);
  return `${dateText(first, first.getUTCFullYear() !== last.getUTCFullYear())} – ${dateText(last)}`;
}

function titleOf({ meter, fleet, featured, report }) {
  if (fleet) return some(report.all.meters, "meter");
  return (meter ?? featured ?? report.meters[0])?.name ?? settings.folder;
}

function goTo(id) {
  document.getElementById(id)?.scrollIntoView();
}

/** Returns a button with one figure, which leads to the part of the page with this id. */
function tile(id, label, value, detail, kind = "") {
  const attributes = { type: "button", "data-to": id, onclick: () => goTo(id) };
  return el(`button.tile${kind}`, attributes, el("span.label", label), el("b", value), el("span.detail", detail));
}

/** The tile shows a zero only if some battery was watched, since otherwise nothing was checked. */
function alertsTile({ summary, fleet }) {
  const { alerts, batteries } = summary;
  const worst = SEVERITIES[alerts.findLastIndex((count) => count > 0)];
  if (!worst) return tile("alerts", "Alerts", batteries.watched ? "0" : "–", noAlertsText(batteries));
  const label = fleet ? `Alerts, at ${some(summary.metersWithAlerts, "meter")}` : "Alerts";
  return tile("alerts", label, number(sum(alerts)), severityBadges(alerts), `.${worst}`);
}

function energyTile(summary) {
  const bill = () => (hasPrice("tariff") ? ["bill ", money(costOf(wholeUsage(summary))), unpricedText(summary) && ", incomplete"] : "no price set");
  const exported = hasExport(summary) && [`${kwh(summary.exportedWh)} kWh exported`, el("br")];
  return tile("energy", hasSupply(summary) ? "Imported" : "Energy", [kwh(sum(summary.wh)), el("small", " kWh")], [exported, priced(bill)]);
}

function qualityTile({ summary, meter, report }) {
  const coverage = coverageOf(summary);
  if (summary.isBlank) return tile("quality", "Time with readings", "0%", "no usable reading", ".warning");
  if (!coverage) return !meter && tile("quality", "Rejects", number(report.rejects.total), "inputs refused");
  const { read, missing, filled } = timeShares(coverage);
  if (summary.blankMeters) {
    return tile("quality", "Meters with readings", `${number(summary.meters - summary.blankMeters)} of ${number(summary.meters)}`, `for ${percent(read)} of their time`, ".warning");
  }
  const stopped = report.meters.filter((each) => stoppedEarly(each, report.all)).length;
  const facts = [
    !meter && stopped > 0 && `${some(stopped, "meter")} stopped early`,
    missing > 0 ? `${percent(missing)} missing` : some(coverage.gaps, "gap"),
    filled > 0 && `${percent(filled)} filled in`,
    !meter && report.rejects.total > 0 && some(report.rejects.total, "reject"),
  ];
  return tile("quality", "Time with readings", percent(read), facts.filter(Boolean).join(", "));
}

function tiles(scope) {
  const { summary } = scope;
  const { batteries } = summary;
  return el(
    "div.tiles",
    alertsTile(scope),
    batteries.count > 0 && tile("batteries", batteries.count > 1 ? "Batteries watched" : "Battery", ...batteryTile(batteries)),
    summary.power && energyTile(summary),
    summary.events > 0 && tile("events", "Events", number(summary.events), some(summary.eventKinds, "appliance")),
    qualityTile(scope),
  );
}

function navigation(sections) {
  const links = sections.map(({ id }) => button(id, () => goTo(id)));
  return el("nav", el("div.inner", el("span.brand", "wattprint"), el("div.links", links)));
}

function header(scope) {
  const { meter, report, summary } = scope;
  const isElsewhere = /^[A-Z]/.test(meter?.zone ?? "") && meter.zone !== settings.zone.name;
  const ownZone = isElsewhere && `its files are in ${meter.zone}`;
  const facts = [periodText(summary), `times in ${settings.zone.name}`, ownZone, settings.chosen && "chosen meters only"];
  return el(
    "header.inner",
    meter && report.all.meters > 1 && el("a.back", { href: "#" }, `‹ All ${some(report.all.meters, "meter")}`),
    el("h1", named(titleOf(scope))),
    el("p.lead", facts.filter(Boolean).join(" · ")),
    tiles(scope),
  );
}
