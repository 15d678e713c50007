// Prices, and the costs all over the page that follow them.

/** The flat prices in use: `tariff`, `feedIn` and `standing`, which may be null, and `currency`. */
const prices = {};

/** Starts with the page's own prices, or with those that the reader has typed over just these. */
function loadPrices() {
  const { typed, over } = stored("localStorage", "prices") ?? {};
  const unchanged = (key) => typed && over[key] === settings.prices[key];
  for (const key in settings.prices) prices[key] = (unchanged(key) ? typed : settings.prices)[key];
}

function setPrice(key, value) {
  prices[key] = value;
  stored("localStorage", "prices", { typed: prices, over: settings.prices });
  for (const node of document.querySelectorAll(".priced")) fill(node, node.render());
}

/** Returns an element with what `render` gives, which is called again whenever a price changes. */
function priced(render, tag = "span") {
  return Object.assign(el(`${tag}.priced`, render()), { render });
}

/** Whether the price under this key is the tariff's at each time, since no flat one replaces it. */
function isTimed(key) {
  return settings.varies[key] && prices[key] == null;
}

function hasPrice(key) {
  return settings.varies[key] || prices[key] != null;
}

/** Returns what some usage costs, or null if there is no price. It may have imported `wh`,
 * `exportedWh` and `meterDays`, and at timed prices also what was `paid` and `earned`. */
function costOf({ wh = 0, paid = 0, exportedWh = 0, earned = 0, meterDays = 0 }) {
  if (!hasPrice("tariff")) return null;
  const imports = isTimed("tariff") ? paid : (wh * prices.tariff) / 1000;
  const exports = isTimed("feedIn") ? earned : (exportedWh * (prices.feedIn ?? 0)) / 1000;
  return imports - exports + meterDays * (prices.standing ?? 0);
}

/** Returns the usage of one appliance in a summary or in a period. */
function usageOf({ wh, paid }, row) {
  return { wh: wh[row], paid: paid?.[row] };
}

/** Returns all usage in a summary or in a period, whose cost is the bill. */
function wholeUsage({ wh, paid = [], exportedWh, earned, meterDays }) {
  return { wh: sum(wh), paid: sum(paid), exportedWh, earned, meterDays };
}

function money(amount, digits = 2) {
  if (amount == null) return "–";
  const [text, sign] = [number(amount, digits), prices.currency];
  if (/^[$€£¥₹₩]$/.test(sign)) return text.replace(/^(−?)/, (minus) => minus + sign);
  return sign ? [text, "\u00a0", el("span.currency", named(sign))] : text;
}

function cost(usage) {
  return priced(() => money(costOf(usage)));
}

/** Says what a bill leaves out because the tariff has no price for its time, if it leaves out any. */
function unpricedText({ unpricedWh = [0, 0] }) {
  const parts = [["tariff", "imported"], ["feedIn", "exported"]].map(([key, verb], side) => isTimed(key) && unpricedWh[side] >= 5 && `${kwh(unpricedWh[side])} kWh ${verb}`);
  return parts.filter(Boolean).join(" and ");
}

/** Reads a price with a decimal point or a decimal comma. Anything else gives null, and so does a
 * comma that may separate thousands. */
function parsePrice(text) {
  const price = text.normalize("NFKC").trim();
  return /^(\d+[.,]?\d*|[.,]\d+)$/.test(price) && !/^[1-9]\d{0,2},\d{3}$/.test(price) ? Number(price.replace(",", ".")) : null;
}

/** Returns a field for one of the `prices`. It takes text, because a field for numbers silently
 * drops the decimal sign that the browser's language does not use. */
function priceField(label, key) {
  const oninput = ({ target }) => {
    setPrice(key, parsePrice(target.value));
    target.setAttribute("aria-invalid", prices[key] === null && target.value.trim() !== "");
  };
  const placeholder = settings.varies[key] ? "by time" : "none";
  return el("label", label, el("input", { id: key, inputmode: "decimal", placeholder, value: prices[key], oninput }));
}

function pricesForm(hasExport) {
  return el(
    "div.tariff",
    priceField("Price of a kWh", "tariff"),
    hasExport && priceField("Feed-in price", "feedIn"),
    priceField("Charge a day", "standing"),
    el("label", "Currency", el("input", { id: "currency", value: prices.currency, oninput: ({ target }) => setPrice("currency", target.value) })),
    el("p.invalid", { role: "alert" }, "Write a price as a plain number, such as 0.32 or 0,32."),
  );
}
