// The section on data quality: missing and filled time, the share of `other`, and rejects.

/** Returns the covered time of mains, or else that of a measured battery. */
function coverageOf({ power, battery }) {
  return power ?? battery;
}

/** Whether a meter's mains ends over a day before the latest of any meter. */
function stoppedEarly({ power }, all) {
  return power?.stop > UNCLOCKED_S && power.stop < Math.min(all.power.stop, settings.written) - DAY;
}

/** Splits the time into the shares that were read, that were filled in, and that are missing. */
function timeShares({ covered, filled, missing }) {
  const total = covered + missing;
  return { read: Math.max(covered - filled, 0) / total, filled: filled / total, missing: missing / total };
}

/** Returns the share of `other` in all but solar power. Energies count by their size, so that it
 * stays within 100% where some are negative. */
function otherShare({ appliances, wh }) {
  const total = sum(wh.filter((_, row) => appliances[row] !== "solar").map(Math.abs));
  return total ? Math.abs(wh[appliances.indexOf("other")] ?? 0) / total : null;
}

/** Returns the card for the gaps in `result`, which is "power" or "battery". */
function gapsCard({ summary, gaps: gapsByResult, fleet, report }, result) {
  const coverage = summary[result];
  if (!coverage) return null;
  const { start, stop, shortest, longest, missing, filled } = coverage;
  const [gaps, shares] = [gapsByResult[result] ?? [], timeShares(coverage)];
  const cells = ([from, length, meter]) => [when(from), ...(fleet ? [named(meter)] : []), duration(length)];
  const part = (kind) => el(`i.${kind}`, { style: `width:${100 * shares[kind]}%` });
  const intervals = duration(shortest) + (longest > shortest ? ` to ${duration(longest)}` : "");
  return el(
    `div.card.gaps.of-${result}`,
    el("h3", result === "power" ? "Gaps" : "Gaps in the battery's readings"),
    el("p.figure", el("b", percent(shares.read)), result === "power" ? " of the time has readings" : " of the time is covered"),
    el("span.bar.shares", part("read"), part("filled")),
    el("p", coverage.gaps ? some(coverage.gaps, "gap") : "No gaps", missing > 0 && `, with ${duration(missing)} missing`, "."),
    filled > 0 && el("p", `${duration(filled)} filled in, by holding a reading until the next or by spreading a counter's energy.`),
    el("p", `${result === "power" ? "A row" : "A reading"} every ${intervals}, from ${when(start)} to ${when(stop)}.`),
    result === "battery" && el("p", "As in the hazard rules, each holds until the next for 15 minutes, or longer for a slow meter."),
    gaps.length > 0 && table(["Longest, from", ...(fleet ? ["Meter"] : []), "Length"], gaps, cells, 4),
    gaps.some(([, length]) => length > settings.breakS) && note("A gap of over a year is taken for a wrong clock, and not counted as missing."),
    gaps.length < coverage.gaps && note(`This page lists the longest ${number(gaps.length)}.`),
    result === "power" && report.all.hasFormat1 && note("This folder has rows of format 1. Their interval is worked out from their times, and they do not say what was filled in."),
  );
}

function blankCard({ summary, meter, report }) {
  const blank = (meter ? [meter] : report.meters).filter((each) => each.isBlank);
  if (!blank.length) return null;
  const list = el("ul");
  return el(
    "div.card.blank",
    el("h3", "No readings"),
    el("p", `The input or the site file names ${some(summary.blankMeters ?? 1, "meter")} with no usable reading. Nothing there was measured or checked. Check the meter and its connection.`),
    !meter && [list, paged(list, blank, ({ name }) => el("li", meterLink(name)), 5)],
  );
}

function assumptionsCard({ meter, report }) {
  const meters = meter ? [meter] : report.meters;
  const notes = meters.flatMap(({ name, notes }) => notes.map((text) => [meters.length > 1 && [meterLink(name), ": "], el("bdi", text)]));
  const list = el("ul");
  return notes.length > 0 && el("div.card.assumptions", el("h3", "What was assumed"), list, paged(list, notes, (line) => el("li", line), 5));
}

function otherCard({ summary }) {
  const share = otherShare(summary);
  if (share === null) return null;
  return el(
    "div.card.other",
    el("h3", "Not explained"),
    el("p.figure", el("b", percent(share)), " of the energy is under Other"),
    bar(share, GREY),
    el("p", "It belongs to no appliance that the model knows", summary.appliances.includes("always_on") ? "." : ", and includes standby loads."),
    summary.negativeShare > 0 && el("p", `It is below zero ${percent(summary.negativeShare)} of the time: power was generated, or the estimates passed mains.`),
  );
}

function rejectsCard({ report, meter }) {
  const { total, reasons } = report.rejects;
  const example = ({ source, place, input }) =>
    el("li", named(source), place && [", ", named(place)], input && el("code", { dir: "auto" }, input));
  const reason = (entry) =>
    el(
      "details.reason",
      el("summary", el("b", number(entry.count)), el("span", el("bdi", entry.reason), entry.varied && el("small", " and the like"))),
      el("ul", entry.examples.map(example)),
    );
  const list = el("div");
  const rest = total - sum(reasons.map((entry) => entry.count));
  return el(
    "div.card.rejects",
    el("h3", "Rejects"),
    el("p.figure", el("b", number(total)), total === 1 ? " input was refused" : " inputs were refused"),
    list,
    paged(list, reasons, reason, 5),
    rest > 0 && el("p.cut", `${number(rest)} more had rarer reasons. All are in `, el("code", "rejects/"), "."),
    total > 0 && (meter != null || settings.chosen) && note("Rejects have no meter, so these are the whole folder's."),
  );
}

function qualitySection(scope) {
  return section("quality", "Data quality", el("div.cards", blankCard(scope), assumptionsCard(scope), gapsCard(scope, "power"), gapsCard(scope, "battery"), otherCard(scope), rejectsCard(scope)));
}
