// Each appliance has one title, one colour and one place in a stack, which are the same all over the page.

const PALETTE = "#4c78dd #f29d38 #d9598c #8a66d1 #37b6d6 #b5891c #a8704b #e8654a #7fa83a #f0a0c0 #2f5590 #b9a5ee".split(" ");
const GREY = "#a9b2bf";
const GREEN = "#1fa67d";
const EXPORT_COLOUR = "#56667f";
const FIXED_COLOURS = new Map([["other", GREY], ["unknown", GREY], ["solar", "#f4cf55"]]);
const TITLES = new Map([["washer_dryer", "Washer and dryer"], ["ebike_charger", "E-bike charger"]]);
/** What circuits.py adds to the name of a circuit that has a meter of its own. */
const MEASURED = " (measured)";
const colours = new Map();

function isBattery(name) {
  return name.toLowerCase() === "battery";
}

function isMeasured(name) {
  return name.endsWith(MEASURED);
}

/** Whether a row of power is a load of its own, and neither a supply nor the unexplained rest. */
function isAppliance(name) {
  return !FIXED_COLOURS.has(name) && !isBattery(name);
}

/** Whether a row of power is an appliance that the model has recognised by its uses. */
function isEstimate(name) {
  return isAppliance(name) && !isMeasured(name) && name !== "always_on";
}

/** Returns a name such as `heat_pump` as people write it. One that a user has spelled stays as it is. */
function applianceTitle(name) {
  if (isMeasured(name)) return applianceTitle(name.slice(0, -MEASURED.length)) + MEASURED;
  if (!/^[a-z][a-z\d_ ]*$/.test(name)) return name;
  return TITLES.get(name) ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
}

function colourOf(name) {
  if (!isAppliance(name)) return FIXED_COLOURS.get(name) ?? GREEN;
  if (!colours.has(name)) colours.set(name, PALETTE[colours.size % PALETTE.length]);
  return colours.get(name);
}

/** Returns a colour of the style sheet, which differs between the light and the dark theme. */
function themed(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** Returns an appliance's title beside its colour. */
function labelled(name, title = applianceTitle(name)) {
  return el("span.labelled", swatch(colourOf(name)), named(title));
}

/** Returns the positions of the appliances to show. The starter model also has rows for kinds that
 * it never saw, and a measured circuit may have taken an estimate's place. Those are left out. */
function seenRows({ appliances, wh, trust }) {
  const keepsEmpty = !trust.length && !appliances.some(isMeasured);
  return appliances.map((_, k) => k).filter((k) => wh[k] || keepsEmpty || !isAppliance(appliances[k]) || isMeasured(appliances[k]));
}

/** Returns the appliances' positions from the bottom of a stack up: solar power, the battery, what is always on,
 * `other`, and then the rest by their energy. */
function stackOrder(summary) {
  const { appliances, wh } = summary;
  const level = (k) => ["solar", "battery", "always_on", "other", appliances[k].toLowerCase()].indexOf(appliances[k].toLowerCase());
  return seenRows(summary).sort((a, b) => level(a) - level(b) || Math.abs(wh[b]) - Math.abs(wh[a]));
}
