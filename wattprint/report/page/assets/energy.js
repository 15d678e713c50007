// The bill, and the energy and cost of each appliance. The appliances sum to the imported energy,
// and what was exported stands apart from them.

/** Whether enough was exported to show as 0.01 kWh. */
function hasExport({ exportedWh }) {
  return exportedWh >= 5;
}

/** Whether some of a home's power comes from solar panels or from a battery. */
function hasSupply(summary) {
  return hasExport(summary) || summary.generatedWh > 0 || summary.batteries.flows?.[1] > 0;
}

function exportLabel() {
  return el("span.labelled", swatch(EXPORT_COLOUR), "Exported");
}

/** Returns the label of an appliance's energy. That of solar power leaves out what was exported. */
function energyLabel(name) {
  return name === "solar" ? labelled(name, "Solar used at home") : labelled(name);
}

function applianceTable(summary) {
  const { appliances, wh, exportedWh, earned, meterDays } = summary;
  const rows = seenRows(summary).sort((a, b) => wh[b] - wh[a]);
  const largest = Math.max(...wh.map(Math.abs));
  const energy = (value) => kwh(value, Math.max(largest, exportedWh));
  const cells = (row) => [energyLabel(appliances[row]), bar(Math.abs(wh[row]) / largest, colourOf(appliances[row])), energy(wh[row]), cost(usageOf(summary, row))];
  const whole = wholeUsage(summary);
  const totals = () => {
    const hasStanding = prices.standing > 0 && hasPrice("tariff");
    const lines = [
      [hasSupply(summary) ? "Imported" : "Total", energy(whole.wh), { wh: whole.wh, paid: whole.paid }],
      hasExport(summary) && [exportLabel(), energy(exportedWh), { exportedWh, earned }],
      hasStanding && [`Standing charge, ${some(meterDays, summary.power.meters > 1 ? "meter-day" : "day")}`, "", { meterDays }],
      (hasExport(summary) || hasStanding) && ["Bill", "", whole],
    ];
    return lines.filter(Boolean).map(([label, amount, usage]) => el("tr", el("td", { colspan: 2 }, label), el("td", amount), el("td", money(costOf(usage)))));
  };
  const [scroll] = table(["Appliance", "", "kWh", "Cost"], rows, cells);
  scroll.firstChild.append(priced(totals, "tfoot"));
  return scroll;
}

/** Says what the home used itself, and what its panels and its battery did. */
function supplyNote({ appliances, wh, generatedWh, batteries }) {
  const atHomeWh = -wh[appliances.indexOf("solar")];
  const usedWh = sum(wh.filter((_, row) => appliances[row] !== "solar" && !isBattery(appliances[row])));
  const sentences = [
    generatedWh > 0 &&
      `The appliances used ${kwh(usedWh)} kWh. Solar panels generated ${kwh(generatedWh)} kWh, of which ${kwh(atHomeWh)} kWh (${percent(atHomeWh / generatedWh)}) was used ${batteries.flows ? "or stored " : ""}at home.`,
    batteries.flows && appliances.some(isBattery) && flowsText(batteries, "The battery"),
  ].filter(Boolean);
  return sentences.length > 0 && el("p.supply", sentences.join(" "));
}

/** Says how the costs were worked out, and what they leave out. */
function billNotes(summary) {
  const unpriced = unpricedText(summary);
  return [
    unpriced && el("p.why.unpriced", el("b.unwatched", "The bill is incomplete. "), `The tariff has no price for the time of ${unpriced}, so that counts as free.`),
    note(
      isTimed("tariff") && "Each appliance pays the price of the time when it ran. Type a price to compare a flat tariff. ",
      hasSupply(summary) && "The appliances are priced as if all their energy were bought, and what a negative row gave them is taken off. So the rows sum to what was imported. ",
      hasExport(summary) && !hasPrice("feedIn") && "Until a feed-in price is given, exported energy earns nothing. ",
      summary.appliances.some(isMeasured) && "A measured circuit replaces the estimate of its kind, and the other estimates are cut down to what the circuits leave of mains. ",
      summary.power.filled > 0 ? "Time that was filled in counts, and missing time does not." : "Missing time does not count.",
    ),
  ];
}

/** Returns the reasons why the meters have few appliances, or none, if there are any. */
function fewAppliancesNotes(summary) {
  const { covered, unestimated, coarse, shortest, longest, meters } = summary.power;
  const during = (seconds) => (seconds < covered ? `For ${percent(seconds / covered)} of the ${meters > 1 ? "meters' " : ""}time, readings` : "Readings");
  const spacing = `${shortest < longest ? "up to " : ""}${duration(longest)} apart`;
  return [
    unestimated > 0 &&
      el(
        "p.why",
        `${during(unestimated)} are ${spacing}. That is too coarse for the model, so all of their power is under Other. `,
        "Use the starter model, or train one with ",
        el("code", shortest < longest ? "--interval" : `--interval ${longest}`),
        ".",
      ),
    coarse > 0 &&
      el("p.why", `${during(coarse)} are ${spacing}. Short uses blur together then, so fewer appliances can be told apart. Most need a reading every minute.`),
    summary.hidesSolar &&
      unestimated < covered &&
      el("p.why", "Power was exported, but the readings do not say what was generated. Solar panels hide appliances from a net meter, so their energy is understated here. Add the panels' column with ", el("code", "--solar"), "."),
  ];
}

function trustCard({ trust }, caveat) {
  if (!trust.length) return null;
  const cells = ([name, word, grounds]) => [labelled(name), el("b", word), grounds];
  return el("div.card.trust", el("h3", "How far to trust each estimate"), table(["Appliance", "Trust", "Grounds"], trust, cells), note(caveat));
}

function energySection({ report, summary, days, fleet }) {
  if (!summary.power) return null;
  const [chart, numbers] = days ? periodViews(days, summary) : [el("p.cut", "This page had no room for this meter's days. ", whereToFind())];
  return section(
    "energy",
    "Energy and cost",
    fleet && el("p.lead", `Of ${some(summary.power.meters, "meter")} together.`),
    el(
      "div.card",
      el("div.split", el("div.appliances", pricesForm(hasExport(summary)), applianceTable(summary)), chart),
      supplyNote(summary),
      fewAppliancesNotes(summary),
      priced(() => billNotes(summary), "div"),
      numbers,
    ),
    trustCard(summary, report.all.caveat),
  );
}
