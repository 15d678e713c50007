// The table of a fleet's meters, ranked by their alerts, and who owns what.

/** Returns the columns that suit this fleet, each as {title, cell, value, sign, csv}. Sorting goes
 * by `value(meter)`, and starts with the largest if `sign` is -1. `csv` lists the columns that stand
 * for it in a file, each as [heading, value]. */
function meterColumns(all) {
  const numeric = (title, value, format, heading = title) => ({
    title,
    value,
    sign: -1,
    cell: (meter) => (value(meter) == null ? "–" : format(value(meter), meter)),
    csv: [[heading, value]],
  });
  const energy = (title, wh) => numeric(title, (meter) => meter.power && wh(meter) / 1000, (value) => kwh(1000 * value));
  const share = (title, value) => numeric(title, value, percent, `${title}, share`);
  const time = (kind) => (meter) => coverageOf(meter) && timeShares(coverageOf(meter))[kind];
  const interval = (longest, { power }) => [duration(longest), power.unestimated > 0 && el("span.aside.below", "too coarse")];
  const bill = (meter) => meter.power && costOf(wholeUsage(meter));
  const owned = ({ owns }) => owns.map(([name]) => applianceTitle(name)).join(", ");
  const silence = (meter) => (meter.isBlank ? "no readings" : stoppedEarly(meter, all) && `no readings since ${dateText(local(meter.power.stop))}`);
  return [
    {
      title: "Meter",
      value: (meter) => meter.name,
      cell: (meter) => [meterLink(meter.name), silence(meter) && el("span.unwatched.below", silence(meter))],
      csv: [["Meter", (meter) => asText(meter.name)], ["Readings until", (meter) => (meter.isBlank ? "no readings" : coverageOf(meter) && isoTime(coverageOf(meter).stop))]],
    },
    {
      title: "Alerts",
      value: (meter) => meter.position,
      cell: ({ worst, alerts, batteries }) =>
        worst ? [severityBadges(alerts), el("span.aside.below", `${worst.title}, ${when(worst.time)}`)] : el("span.aside", noAlertsText(batteries)),
      csv: [
        ["Worst alert", ({ worst, batteries }) => asText(worst?.title ?? noAlertsText(batteries))],
        ...[2, 1, 0].map((level) => [`Alerts, ${SEVERITIES[level]}`, ({ worst, alerts, batteries }) => (worst || batteries.watched ? alerts[level] : null)]),
      ],
    },
    all.batteries.states.length > 0 && {
      title: "Battery",
      value: ({ batteries }) => (batteries.count ? batteries.watched : null),
      cell: batteryCell,
      csv: [["Battery", ({ batteries }) => batteryLabel(batteries)], ["Followed until", ({ batteries }) => (batteries.until ? isoTime(batteries.until) : null)]],
    },
    all.ownership.length > 0 && { title: "Owns", value: (meter) => owned(meter) || null, cell: ownedCell, csv: [["Owns", (meter) => asText(owned(meter))]] },
    all.power && energy(hasExport(all) ? "Imported kWh" : "kWh", (meter) => sum(meter.wh)),
    hasExport(all) && energy("Exported kWh", (meter) => meter.exportedWh),
    all.power && { ...numeric("Bill", bill), cell: (meter) => priced(() => money(bill(meter))) },
    coverageOf(all) && share("Missing", (meter) => (meter.isBlank ? 1 : time("missing")(meter))),
    all.power?.filled > 0 && share("Filled in", time("filled")),
    all.power && all.power.unestimated + all.power.coarse > 0 && numeric("Interval", (meter) => meter.power?.longest, interval, "Interval, s"),
    all.power && share("Other", otherShare),
    all.events > 0 && numeric("Events", (meter) => meter.events, (count) => number(count)),
  ].filter(Boolean);
}

function ownedCell({ owns }) {
  return el("span.owns", owns.map(([name, probability]) => el("span.below", named(applianceTitle(name)), el("span.aside", ` ${number(100 * probability)}%`))));
}

/** Returns text as a search compares it: without accents, case, width or extra spaces. */
function searchable(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toUpperCase().replace(/\s+/g, " ").trim();
}

/** Returns buttons that say how many homes have each appliance, and that choose those homes. */
function ownersChoice({ ownership }, choose) {
  const option = ([name, owners, judged]) => [[labelled(name), el("small", `${number(owners)} of ${number(judged)}`)], name];
  return el(
    "div.owners",
    choices([["All homes", null], ...ownership.map(option)], choose, "owners"),
    note("Who owns what is estimated from mains. A home counts where that is more likely than not, and the table gives the probability."),
  );
}

function metersSection({ report, fleet }) {
  if (!fleet) return null;
  const { all, meters } = report;
  const columns = meterColumns(all);
  const list = (place().meterList ??= { search: "", by: "Alerts", flip: 1 });
  const holder = el("div", { "data-text-columns": columns.filter((column) => !column.sign).length });
  const collator = new Intl.Collator("en", { numeric: true });
  let [found, owning] = [meters, null];
  const show = () => {
    const sorted = columns.find((column) => column.title === list.by) ?? columns[1];
    const [{ value }, way, search] = [sorted, (sorted.sign ?? 1) * list.flip, searchable(list.search)];
    const compare = (a, b) => (a == null || b == null ? (a == null) - (b == null) : way * (typeof a === "string" ? collator.compare(a, b) : a - b));
    found = meters.filter((meter) => searchable(meter.name).includes(search) && (owning === null || meter.owns.some(([name]) => name === owning)));
    found.sort((a, b) => compare(value(a), value(b)));
    const cells = (meter) => columns.map((column) => column.cell(meter));
    fill(holder, table(columns.map(heading), found, cells, 10, "meters"), !found.length && note("No meter on this page matches."));
    holder.querySelectorAll("th")[columns.indexOf(sorted)].setAttribute("aria-sort", way > 0 ? "ascending" : "descending");
  };
  const sortBy = (title) => {
    Object.assign(list, { by: title, flip: list.by === title ? -list.flip : 1 });
    show();
    holder.querySelector("[aria-sort] button").focus();
  };
  const heading = ({ title }) => button(title, () => sortBy(title), { title: "Sort by this" });
  const search = ({ target }) => {
    list.search = target.value;
    show();
  };
  const chooseOwners = (name) => {
    owning = name;
    show();
  };
  const save = () => {
    const fields = columns.flatMap((column) => column.csv);
    saveCsv("meters.csv", [fields.map(([title]) => title), ...found.map((meter) => fields.map(([, value]) => value(meter)))], readersDecimal());
  };
  show();
  return section(
    "meters",
    "Meters",
    el("p.lead", "The worst alerts come first, and then meters that have no readings or whose battery is not watched. Open one for its curves, days and events."),
    el(
      "div.card",
      all.ownership.length > 0 && ownersChoice(all, chooseOwners),
      el(
        "div.fields",
        el("input", { type: "search", placeholder: "Find a meter", "aria-label": "Find a meter", value: list.search, oninput: search }),
        button("Save as CSV", save),
      ),
      holder,
      meters.length < all.meters &&
        el("p.cut", `This page lists the first ${number(meters.length)} of ${some(all.meters, "meter")}. The totals cover all. `, whereToFind()),
    ),
  );
}
