// Shows the view that the address names: one meter for #meter=NAME, or else all meters.

const page = document.getElementById("page");
const SECTIONS = [alertsSection, metersSection, powerSection, energySection, findingsSection, eventsSection, qualitySection];
/** The view on show. `focus` is a stretch for its chart to zoom to, `place` is where the reader is in
 * it, `cameFrom` is the address before it, and `renders` counts the views. */
const current = { report: null, scope: null, focus: null, place: null, cameFrom: null, renders: 0 };

async function render() {
  const { report } = current;
  const renderNumber = ++current.renders;
  current.place = null;
  page.setAttribute("aria-busy", true);
  const name = new URLSearchParams(location.hash.slice(1)).get("meter");
  if (name !== null && !report.meter(name)) return showAbsentMeter(name);
  const scope = await report.scope(report.meter(name));
  if (renderNumber !== current.renders) return; // The address has changed again in the meantime.
  const sections = SECTIONS.map((build) => build(scope)).filter(Boolean);
  const footer = el("footer.inner", "The results in ", el("b", named(settings.folder)), `, as of ${when(settings.written)}. Appliances' power and names are estimates, unless they are marked as measured.`);
  fill(page, navigation(sections), header(scope), el("main.inner", sections), footer).removeAttribute("aria-busy");
  document.title = `${titleOf(scope)} · wattprint`;
  hideTip();
  current.scope = scope;
  current.place = place();
  // A meter that is opened anew shows its top. The history marks the views that were seen before.
  if (current.focus) showFocus();
  else scrollTo(0, history.state?.isSeen || name === null ? (current.place.scrollY ?? 0) : 0);
  history.replaceState({ isSeen: true }, "");
  const opener = [...document.querySelectorAll("#meters a")].find((link) => link.hash === current.cameFrom);
  opener?.focus({ preventScroll: true });
  current.cameFrom = location.hash;
}

function noteScroll() {
  if (current.place === place()) current.place.scrollY = scrollY;
  if (reading?.at === undefined) hideTip();
  else followTip(reading.plot);
}

/** Loads the page again, as a running job has rewritten it, unless the reader is busy with it. */
function refresh() {
  if (!reading && !document.querySelector("input:focus, select:focus, .marks[open], :active")) location.reload();
}

function showAbsentMeter(name) {
  const { all, meters } = current.report;
  const isPartial = settings.chosen || meters.length < all.meters;
  const message = el(
    "main.inner.absent",
    el("h1", "No such meter on this page"),
    el("p", "This page has no meter named ", el("b", named(name)), ". ", isPartial && ["It lists only some of the meters. For another, run ", el("code", METER_COMMAND), "."]),
    el("a", { href: "#" }, "‹ Show the whole report"),
  );
  fill(page, navigation([]), message).removeAttribute("aria-busy");
  document.title = "No such meter · wattprint";
  hideTip();
}

/** Zooms a meter's chart to a stretch of time, after going to that meter's view if need be. */
function openTimeline(meter, start, stop) {
  current.focus = [start, stop];
  if (current.scope.featured === meter) showFocus();
  else location.hash = `meter=${encodeURIComponent(meter.name)}`;
}

function showFocus() {
  current.scope.chart?.focus(...current.focus);
  current.focus = null;
  goTo("power");
}

async function start() {
  current.report = await Report.unpack(JSON.parse(document.getElementById("data").textContent));
  loadPrices();
  history.scrollRestoration = "manual";
  addEventListener("hashchange", render);
  addEventListener("scroll", noteScroll, { passive: true });
  addEventListener("click", noteScroll, { capture: true });
  if (settings.refreshS) setInterval(refresh, 1000 * settings.refreshS);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    for (const canvas of document.querySelectorAll("canvas")) canvas.plot?.draw();
  });
  await render();
}

start().catch((error) => {
  fill(page, el("p.waiting", `This browser cannot show the report (${error}).`));
  throw error;
});
