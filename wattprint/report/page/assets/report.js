// The page's data, and the part of it that one view shows.

/** What a summary says of the rows in `power/`. */
const ENERGY_KEYS = "period power appliances wh paid exportedWh earned unpricedWh generatedWh hidesSolar meterDays negativeShare trust".split(" ");

class Report {
  /** Reads what contents.py packed. A meter's details are unpacked only when they are shown. */
  static async unpack(packed) {
    const parts = [packed.settings, packed.all, packed.meters, packed.alerts, packed.events[0], packed.rejects, packed.cheapest];
    const [options, all, meters, alerts, events, rejects, cheapHours] = await Promise.all(parts.map(unpack));
    const [days, paths] = await Promise.all([packed.days && unpackDays(packed.days), unpackRows(packed.events[1])]);
    Object.assign(settings, options);
    meters.forEach((meter, position) => (meter.position = position));
    events.forEach((event, k) => (event.path = paths.slice(2 * k, 2 * k + 2)));
    alerts.sort((a, b) => b.severity - a.severity || b.excess - a.excess || b.time - a.time);
    // The latest come first, but a recording reads from its start.
    const order = (event) => (event.time < UNCLOCKED_S ? event.time : -event.time);
    events.sort((a, b) => order(a) - order(b));
    for (const row of stackOrder(all)) colourOf(all.appliances[row]);
    const byName = new Map(meters.map((meter) => [meter.name, meter]));
    const cheapest = new Map(cheapHours.map(([day, price, start]) => [day, { price, start }]));
    return Object.assign(new Report(), { all, meters, byName, cheapest, alerts, events, rejects, days, packed: packed.details, details: new Map() });
  }

  meter(name) {
    return this.byName.get(name);
  }

  /** Returns a meter's days, gaps and curves, or null if the page had no room for them. */
  async detail(meter) {
    const packed = this.packed[meter?.position];
    if (!packed) return null;
    if (!this.details.has(meter)) this.details.set(meter, unpackDetail(packed, meter));
    return this.details.get(meter);
  }

  /** Returns what the view of one meter shows, or that of all if none is given. The `featured` meter
   * is the one whose chart is drawn. A home whose power and waveforms are two meters is no fleet,
   * and its energy is that of the featured one, since the other measures the same loads. */
  async scope(meter) {
    const { all } = this;
    const withCurve = this.meters.filter(coverageOf);
    const ofPower = withCurve.filter((each) => !each.events);
    const fleet = !meter && (all.meters > 2 || ofPower.length + all.blankMeters > 1 || all.metersWithEvents > 1 || all.metersWithAlerts > 1);
    const featured = meter ? (coverageOf(meter) ? meter : null) : ((!fleet && ofPower[0]) || withCurve[0]);
    const owner = meter ?? (!fleet && featured?.power && featured);
    const detail = await this.detail(featured);
    const of = (rows, whose) => (whose ? rows.filter((row) => row.meter === whose.name) : rows);
    const energy = owner ? Object.fromEntries(ENERGY_KEYS.map((key) => [key, owner[key]])) : {};
    return {
      report: this,
      meter,
      fleet,
      featured,
      summary: meter ?? { ...all, ...energy },
      alerts: of(this.alerts, meter),
      events: of(this.events, meter),
      days: owner ? detail?.days : this.days,
      gaps: owner ? (detail?.gaps ?? {}) : all.longestGaps,
      chart: detail?.power || detail?.battery ? new PowerChart(featured, detail, of(this.alerts, featured)) : null,
    };
  }
}

async function unpackDetail({ days, gaps, power, battery, step }, meter) {
  return {
    gaps,
    days: days && (await unpackDays(days)),
    power: power && (await Curve.unpack(power, meter.power, step)),
    battery: battery && (await Curve.unpack(battery, meter.battery, step)),
  };
}

const METER_COMMAND = "wattprint report DIR --meter NAME";

/** Says where to find what the page leaves out of a result's `folder`, or else of a meter's detail. */
function whereToFind(folder) {
  const command = el("code", METER_COMMAND);
  if (folder) return ["All are in ", el("code", folder), ".", current.report.all.meters > 2 && [" For more of one meter's, run ", command, "."]];
  if (settings.chosen) return ["Every reading is in ", el("code", "power/"), " or ", el("code", "battery/"), "."];
  return ["For full detail, run ", command, "."];
}
