// Whether each battery is watched for hazards, until when, and if not, why.

/** For each state in batteries.py, its label and what it means for the reader. */
const BATTERY_STATES = new Map([
  ["watched", ["Watched", "Exceeding one of its limits raises an alert."]],
  ["readings stopped", ["Not watched: readings stopped", "No readings have come for over a day. Check the meter and its connection."]],
  ["no limits", ["Not watched: no limits", "Give its limits in a site file, or wait until its history shows three days and three charges."]],
  ["no charge seen", ["Not watched: no charge seen", "Its power must be in watts, positive while charging, and read at least every 90 minutes. A plug may be stuck at zero."]],
  ["too noisy", ["Not watched: too noisy", "The home's other loads would hide a fault, or look like one. Measure the charger with a smart plug."]],
  ["readings too far apart", ["Not watched: readings too far apart", "A fault could pass between two readings. Read the meter more often, or measure the charger with a smart plug."]],
  ["not recorded", ["Not known to be watched", "These results do not say whether it had limits to be held against. Run its readings again to find out."]],
  ["no battery seen", ["Not watched: no battery seen", "Mains has not shown the model's battery. If there is one, list the meter in the site file."]],
]);

function describeState(state) {
  return BATTERY_STATES.get(state) ?? [`Not watched: ${state}`, ""];
}

/** Returns the label of one meter's battery, or null if the results say nothing of one. */
function batteryLabel({ states }) {
  return states.length ? describeState(states[0][0])[0] : null;
}

/** Says up to when the batteries were followed. For a fleet, that is the earliest such time. */
function untilText({ until, watched, count }) {
  if (!until) return null;
  if (watched) return `${watched > 1 ? "all " : ""}until ${when(until)}`;
  return count === 1 ? `last reading ${when(until)}` : null;
}

/** Returns the words that take the place of a count of alerts when there are none. */
function noAlertsText({ count, watched, states }) {
  if (watched) return watched === count ? "none" : `none for the ${number(watched)} watched`;
  return states.some(([state]) => state === "not recorded") ? "none written" : "not checked";
}

/** Returns the value, the detail and the style of the tile for batteries. */
function batteryTile(batteries) {
  const { count, watched } = batteries;
  const kind = watched < count ? ".warning" : "";
  if (count > 1) {
    const unwatched = batteries.states.some(([state]) => state === "not recorded") ? "not known to be" : "not watched";
    return [`${number(watched)} of ${number(count)}`, watched < count ? `${number(count - watched)} ${unwatched}` : untilText(batteries), kind];
  }
  const [state] = batteries.states.find(([state]) => state !== "no battery seen");
  if (state === "not recorded") return ["Not known", "not recorded", kind];
  return [watched ? "Watched" : "Not watched", watched ? untilText(batteries) : state, kind];
}

/** Returns a meter's cell in the column for batteries. */
function batteryCell({ batteries }) {
  if (!batteries.count) return el("span.aside", batteries.states.length ? "no battery seen" : "no battery data");
  return [el(batteries.watched ? "span" : "span.unwatched", batteryLabel(batteries)), el("span.aside.below", untilText(batteries))];
}

function flowsText({ flows, measured, count }, subject = "It") {
  const source = measured === count ? "as measured" : measured ? "partly as estimated from mains" : "as estimated from mains";
  return `${count > 1 ? "The batteries" : subject} took in ${kwh(flows[0])} kWh and gave out ${kwh(flows[1])} kWh, ${source}.`;
}

function batteriesCard({ summary, fleet }) {
  const { batteries } = summary;
  const several = sum(batteries.states.map(([, count]) => count)) > 1 || fleet;
  const line = ([state, count]) => {
    const [label, meaning] = describeState(state);
    const until = (state === "watched" || !several) && untilText(batteries);
    const needsCare = state !== "watched" && state !== "no battery seen";
    return el("li", el(needsCare ? "b.unwatched" : "b", label), several && ` · ${some(count, "meter")}`, until && ` · ${until}`, el("span.aside.below", meaning));
  };
  const order = [...BATTERY_STATES.keys()];
  const states = [...batteries.states].sort(([a], [b]) => order.indexOf(a) - order.indexOf(b));
  const withoutData = fleet ? summary.meters - sum(states.map(([, count]) => count)) : 0;
  return el(
    "div.card.batteries",
    { id: "batteries" },
    el("h3", several ? "Batteries" : "Battery"),
    el("ul", states.map(line), withoutData > 0 && el("li", el("b", "Not watched: no battery data"), ` · ${some(withoutData, "meter")}`)),
    batteries.flows && el("p.flows", flowsText(batteries)),
    batteries.watched > 0 && batteries.measured > 0 && note("A measured battery with no limits in the site file is checked only once its history shows three days and three charges."),
  );
}
