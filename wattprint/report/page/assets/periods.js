// Energy by day or by month, as a chart and as a table.

const MOST_EMPTY_DAYS = 62;
const MONTHLY_FROM_DAYS = 100;
/** A day or a month is partial if its rows cover less than this share of it. */
const WHOLE_FROM_SHARE = 0.99;

/** Reads the matrices that contents.py packed. Each day that has rows becomes {day, seconds, wh,
 * exportedWh, meterDays}, and at timed prices also has `paid` and `earned`. */
async function unpackDays(packed) {
  const [[dates, meters, seconds, exported, ...energy], [earned, ...paid] = []] = await Promise.all(packed.map(unpackRows));
  return Array.from(dates, (day, k) => ({
    day,
    meterDays: meters[k],
    seconds: seconds[k],
    exportedWh: exported[k] / 10,
    wh: energy.map((row) => row[k] / 10),
    earned: earned ? earned[k] / 1e6 : 0,
    paid: paid.map((row) => row[k] / 1e6),
  }));
}

/** Returns the seconds from the start of one local date to that of another, across clock changes. */
function secondsBetween(firstDay, stopDay) {
  return fromLocal(stopDay * DAY) - fromLocal(firstDay * DAY);
}

/** Returns the first date of a day's month, or of the month that is `later` months on. */
function monthStart(day, later = 0) {
  const date = dayDate(day);
  return date.setUTCMonth(date.getUTCMonth() + later, 1) / 1000 / DAY;
}

function monthText(day) {
  return `${MONTHS[dayDate(day).getUTCMonth()]} ${dayDate(day).getUTCFullYear()}`;
}

/** Adds up days, or keeps them apart. Each period also gets a `title`, a `label` and the `share` of
 * it that has rows. Periods with no rows are included, but a long run of them becomes one. */
function periodsOf(days, monthly) {
  const periods = [];
  const showYears = days.at(-1).day - days[0].day > 366;
  const periodOf = (day) => {
    const [first, stop] = monthly ? [monthStart(day), monthStart(day, 1)] : [day, day + 1];
    if (periods.at(-1)?.first !== first) {
      const date = dayDate(day);
      const [title, label] = monthly ? [monthText(day), monthText(day)] : [`${WEEKDAYS[date.getUTCDay()]} ${dateText(date)}`, dateText(date, showYears)];
      periods.push({ first, title, label, length: secondsBetween(first, stop), meters: 0, seconds: 0, meterDays: 0, exportedWh: 0, earned: 0, wh: [], paid: [] });
    }
    return periods.at(-1);
  };
  days.forEach((each, k) => {
    const before = days[k - 1]?.day;
    if (each.day - before > MOST_EMPTY_DAYS) periods.push({ label: "…", seconds: 0 });
    else for (let empty = before + 1; empty < each.day; empty++) periodOf(empty);
    const period = periodOf(each.day);
    for (const key of ["seconds", "meterDays", "exportedWh", "earned"]) period[key] += each[key];
    for (const key of ["wh", "paid"]) period[key] = each[key].map((amount, row) => amount + (period[key][row] ?? 0));
    period.meters = Math.max(period.meters, each.meterDays);
    period.share = period.seconds / (period.meters * period.length);
  });
  return periods;
}

function partialText({ share }) {
  return share < WHOLE_FROM_SHARE && `partial, ${percent(share)} of the time`;
}

function periodChart(periods, summary, unit) {
  const order = stackOrder(summary);
  const layersOf = (period) =>
    period.seconds ? [...order.map((row) => [period.wh[row], colourOf(summary.appliances[row])]), [-period.exportedWh, EXPORT_COLOUR]] : [];
  const height = (period, sign) => sum(layersOf(period).map(([wh]) => Math.max(sign * wh, 0)));
  const plot = new Plot("days", `Energy by ${unit} and appliance`, () => {
    const extreme = (sign) => sign * periods.reduce((most, period) => Math.max(most, height(period, sign)), 0);
    const label = (wh, step) => (step >= 1e6 ? `${brief(wh / 1e6)} MWh` : step >= 100 ? `${brief(wh / 1000)} kWh` : `${brief(wh)} Wh`);
    plot.frame(0, periods.length, extreme(-1), extreme(1), label);
    const slot = plot.x(1) - plot.x(0);
    const width = slot < 4 ? slot + 0.3 : Math.min(slot * 0.76, 84);
    const labelEvery = Math.ceil((plot.pen.measureText(periods.at(-1).label).width + 22) / slot);
    periods.forEach((period, k) => {
      const ends = { above: 0, below: 0 };
      plot.pen.globalAlpha = partialText(period) ? 0.45 : 1;
      for (const [wh, colour] of layersOf(period)) {
        const side = wh < 0 ? "below" : "above";
        const [from, to] = [plot.y(ends[side]), plot.y((ends[side] += wh))];
        plot.pen.fillStyle = colour;
        plot.pen.fillRect(plot.x(k + 0.5) - width / 2, from, width, to - from);
      }
      plot.pen.globalAlpha = 1;
      if (partialText(period) && slot > 40) plot.text("partial", plot.x(k + 0.5), plot.y(ends.above) - 4);
      if (k % labelEvery === 0) plot.tick(period.label, plot.x(k + 0.5));
    });
  });
  const describe = (at) => {
    const period = periods[Math.floor(at)];
    if (!period?.seconds) return null;
    return [
      el("div.title", [period.title, partialText(period)].filter(Boolean).join(", ")),
      order.toReversed().map((row) => tipRow(energyLabel(summary.appliances[row]), `${kwh(period.wh[row])} kWh`)),
      tipRow(hasExport(summary) ? "Imported" : "Total", `${kwh(sum(period.wh))} kWh`),
      hasExport(summary) && tipRow(exportLabel(), `${kwh(period.exportedWh)} kWh`),
      hasPrice("tariff") && tipRow("Bill", cost(wholeUsage(period))),
    ];
  };
  explain(plot, describe, () => periods.flatMap((period, k) => (period.seconds ? [k + 0.5] : [])));
  return plot.canvas;
}

function periodTable(periods, summary, unit) {
  const order = stackOrder(summary);
  const exports = hasExport(summary);
  const header = [
    unit,
    ...(exports ? ["Imported, kWh", "Exported"] : ["Total, kWh"]),
    "Bill",
    ...order.map((row) => named(applianceTitle(summary.appliances[row]))),
    summary.power.meters > 1 ? "Meter-hours" : "Hours",
  ];
  const cells = (period) => [
    [period.title, partialText(period) && el("span.aside", { title: partialText(period) }, " partial")],
    el("b", kwh(sum(period.wh))),
    ...(exports ? [el("b", kwh(period.exportedWh))] : []),
    cost(wholeUsage(period)),
    ...order.map((row) => kwh(period.wh[row])),
    brief(period.seconds / HOUR, 1),
  ];
  return table(header, periods.filter((period) => period.seconds), cells, 31, "periods");
}

/** Returns the chart with its choice of days or months, and the table that follows that choice. */
function periodViews(days, summary) {
  const [figure, key, numbers] = [el("div.figure"), el("p.aside"), el("div")];
  const show = (unit) => {
    const periods = periodsOf(days, unit === "Month");
    fill(figure, periodChart(periods, summary, unit.toLowerCase()));
    fill(key, periods.some(partialText) && `A pale bar is a ${unit.toLowerCase()} with readings for only a part of it.`);
    fill(numbers, periodTable(periods, summary, unit));
  };
  const units = days.length > MONTHLY_FROM_DAYS ? ["Month", "Day"] : ["Day", "Month"];
  const choice = choices(units.map((unit) => [`By ${unit.toLowerCase()}`, unit]), show, "unit");
  return [el("div.periods", days.length > 31 ? choice : el("h3", "By day"), figure, key), foldOut("days", "The numbers, by date", numbers)];
}
