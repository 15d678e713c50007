// The few things that a home's own numbers support saying, each with how far to trust it.

/** The appliances whose use can wait. A light vehicle's battery should not charge unattended. */
const MOVABLE = ["dishwasher", "washer_dryer", "water_heater", "car_charger"];
const LEAST_DAYS = 7;
const FRIDGE_DAYS = 14;
const LEAST_FRIDGE_RISE = 0.15;
const LEAST_SAVED_SHARE = 0.1;

/** Returns the value that a `share` of the values lie below. */
function quantile(values, share) {
  const sorted = values.toSorted((a, b) => a - b);
  const position = share * (sorted.length - 1);
  return (sorted[Math.floor(position)] + sorted[Math.ceil(position)]) / 2;
}

/** Returns an appliance's mean watts on each of these days. */
function dailyWatts(days, row) {
  return days.map(({ wh, seconds }) => (wh[row] * HOUR) / seconds);
}

/** Returns a word for the trust in an appliance's energy, and the grounds. */
function trustIn({ trust }, name) {
  if (isMeasured(name)) return ["measured", "it has a meter of its own"];
  return trust.find(([appliance]) => appliance === name)?.slice(1) ?? ["not rated", "it is the model's estimate"];
}

/** Returns the rows of the appliances of these kinds, except those whose estimate is doubtful. */
function trustedRows(meter, kinds) {
  return meter.appliances.flatMap((name, row) => (kinds.includes(meter.kinds[row]) && meter.wh[row] > 0 && trustIn(meter, name)[0] !== "doubtful" ? [row] : []));
}

function finding(title, text, [word, grounds]) {
  return el("article.card.finding", el("h3", title), el("p", text), el("p.aside", "Trust: ", el("b", word), ` · ${grounds}`));
}

/** Returns the yearly energy of a steady load, and its cost at an appliance's own mean price. */
function yearText(watts, usage) {
  const wh = (watts * YEAR) / HOUR;
  return [`${number(wh / 1000)} kWh a year`, hasPrice("tariff") && [", which costs ", money((costOf(usage) * wh) / usage.wh, 0)]];
}

function standbyFinding(meter, wholeDays) {
  const row = meter.appliances.indexOf("always_on");
  const recent = wholeDays.slice(-30);
  const watts = row >= 0 && recent.length && quantile(dailyWatts(recent, row), 0.5);
  if (!(watts >= 1)) return null;
  const text = [
    `Devices that never switch off draw about ${number(watts)} W`,
    meter.appliances.some(isMeasured) && " outside the measured circuits",
    [". That is ", yearText(watts, usageOf(meter, row)), hasSupply(meter) && hasPrice("tariff") && " if all of it is bought"],
    ". Look for routers, set-top boxes, pumps and chargers that could be off.",
  ];
  const [word, grounds] = trustIn(meter, "always_on");
  return finding("Standby", text, [word, `${grounds}; the median of ${some(recent.length, "day")}`]);
}

/** Prices each use at the cheapest hours of its own day. With solar panels or a battery, an
 * appliance's power is not all bought at the time, so the saving cannot be told. */
function shiftFindings(meter, days, cheapest) {
  const known = days.filter(({ day }) => cheapest.has(day));
  if (!isTimed("tariff") || hasSupply(meter) || known.length < LEAST_DAYS || meter.unpricedWh[0] > 0.01 * sum(meter.wh)) return [];
  const hours = groupBy(known, ({ day }) => clockText(local(cheapest.get(day).start)));
  const [usual, usualDays] = [...hours].reduce((most, entry) => (entry[1].length > most[1].length ? entry : most));
  const start = usualDays.length > known.length / 2 && `, ${usualDays.length < known.length ? "mostly " : ""}from ${usual},`;
  return trustedRows(meter, MOVABLE).map((row) => {
    const paid = sum(known.map((each) => each.paid[row]));
    const saved = paid - sum(known.map(({ day, wh }) => (wh[row] * cheapest.get(day).price) / 1000));
    const yearly = (saved * YEAR) / sum(known.map(({ seconds }) => seconds));
    if (saved < LEAST_SAVED_SHARE * paid || yearly < 1) return null;
    const text = [
      ["It cost ", money(paid), ` in ${some(known.length, "day")}. In each day's cheapest ${settings.cheapHours} hours`, start],
      [" it would have cost ", money(paid - saved), ". At that rate, moving it saves ", money(yearly, 0), " a year."],
    ];
    return finding([labelled(meter.appliances[row]), " could run at cheaper hours"], text, trustIn(meter, meter.appliances[row]));
  });
}

/** Compares the last two weeks with the same weeks of the year before, since warmth makes a fridge
 * work harder. Without those, it takes the first two weeks of the last three months. */
function fridgeFindings(meter, wholeDays) {
  const recent = wholeDays.slice(-FRIDGE_DAYS);
  if (recent.length < FRIDGE_DAYS) return [];
  const between = (first, last) => wholeDays.filter(({ day }) => day >= first && day <= last);
  const lastYear = between(recent[0].day - 365, Math.min(recent.at(-1).day - 365, recent[0].day - 1));
  const hasLastYear = lastYear.length >= LEAST_DAYS;
  const earlier = hasLastYear ? lastYear : between(recent.at(-1).day - 90, recent[0].day - 1).slice(0, FRIDGE_DAYS);
  if (!hasLastYear && earlier.length < FRIDGE_DAYS) return [];
  return trustedRows(meter, ["fridge", "freezer"]).map((row) => {
    const [before, now] = [earlier, recent].map((days) => dailyWatts(days, row));
    const [from, to] = [quantile(before, 0.5), quantile(now, 0.5)];
    if (!(from > 0 && to >= (1 + LEAST_FRIDGE_RISE) * from && quantile(now, 0.25) > quantile(before, 0.75))) return null;
    const text = [
      `It has risen by ${number(100 * (to / from - 1))}%, from ${number(from)} W around ${dateText(dayDate(earlier[earlier.length >> 1].day))} to ${number(to)} W in the last two weeks. `,
      ["That adds ", yearText(to - from, usageOf(meter, row)), ". Check its door seal, its ice and the dust on its back."],
      !hasLastYear && " A warmer room has the same effect.",
    ];
    return finding([labelled(meter.appliances[row]), " uses more than it did"], text, trustIn(meter, meter.appliances[row]));
  });
}

/** Compares the mean whole day of the latest month that has a week of them with the month before. */
function monthFinding(meter, wholeDays) {
  const months = [...groupBy(wholeDays, ({ day }) => monthStart(day))].filter(([, days]) => days.length >= LEAST_DAYS).slice(-2);
  if (months.length < 2 || monthStart(months[0][0], 1) !== months[1][0]) return null;
  const means = (value) => months.map(([, days]) => sum(days.map(value)) / days.length);
  const [before, now] = means(({ wh }) => sum(wh));
  if (!(before > 0)) return null;
  const change = Math.round(100 * (now / before - 1));
  const bills = means((day) => costOf(wholeUsage(day)));
  const changes = trustedRows(meter, meter.kinds).filter((row) => isAppliance(meter.appliances[row])).map((row) => [row, means(({ wh }) => wh[row]).reduce((a, b) => b - a)]);
  const [row, most = 0] = changes.sort((a, b) => Math.sign(change) * (b[1] - a[1]))[0] ?? [];
  const name = Math.abs(change) >= 5 && most / (now - before) >= 0.25 && meter.appliances[row];
  const text = [
    `You ${hasSupply(meter) ? "imported" : "used"} ${kwh(now)} kWh a day against ${kwh(before)}, which is ${change ? `${Math.abs(change)}% ${change > 0 ? "more" : "less"}` : "the same"}.`,
    hasPrice("tariff") && [" A day cost ", money(bills[1]), " against ", money(bills[0]), "."],
    name && [" The largest part of that is ", labelled(name), `, with ${kwh(Math.abs(most))} kWh a day (${trustIn(meter, name)[0]}).`],
  ];
  const counts = months.map(([, days]) => days.length).reverse().join(" and ");
  return finding(`${monthText(months[1][0])} against ${monthText(months[0][0])}`, text, ["measured", `the meter's own totals, on ${counts} whole days`]);
}

function findingsSection({ fleet, featured: meter, days, report }) {
  if (fleet || !meter?.power || !days) return null;
  const wholeDays = days.filter(({ day, seconds }) => seconds >= WHOLE_FROM_SHARE * secondsBetween(day, day + 1));
  const render = () => {
    const cards = [standbyFinding(meter, wholeDays), shiftFindings(meter, days, report.cheapest), fridgeFindings(meter, wholeDays), monthFinding(meter, wholeDays)];
    return cards.flat().some(Boolean) ? cards : el("div.card.calm", el("p", "These readings support no finding yet. Standby needs a whole day, a fridge's trend four weeks, and a comparison a week in each of two months."));
  };
  return section("findings", "What to do about it", priced(render, "div.cards"));
}
