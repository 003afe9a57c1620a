// A node's hours beside its neighbours', with flagged periods and the forecast.

import { HOUR, distance, ms, quantityName } from "../format.js";
import { quiet } from "../ui.js";
import { INK, WASH, plot } from "./plot.js";

/** `series` is as /node/series gives it, and `forecast` as /forecasts does. */
export function seriesChart(series, { forecast = [], ...options } = {}) {
  const { raw, corrected, flags, neighbours } = series;
  if (![corrected, raw, ...neighbours.map(({ values }) => values)].flat().some((value) => value != null)) {
    return quiet("There are no hourly values in this period.");
  }
  const start = ms(series.from);
  const rowAt = new Map(forecast.map((row) => [ms(row.time), row]));
  const follows = rowAt.size > 0 && raw.length > 1 && ms(forecast[0].time) <= start + (raw.length + 1) * HOUR;
  const length = follows ? Math.max(raw.length, (ms(forecast.at(-1).time) - start) / HOUR + 1) : raw.length;
  const x = Array.from({ length }, (_, at) => start + at * HOUR);
  const padded = (values) => x.map((_, at) => values[at] ?? null);
  const ahead = (name) => x.map((time) => rowAt.get(time)?.[name] ?? null);
  const calibrated = raw.some((value, at) => value != null && value !== corrected[at]);
  const lines = [
    { label: calibrated ? "Corrected" : series.node, values: padded(corrected), colour: INK.main },
    calibrated && { label: "Raw", values: padded(raw), colour: INK.second, width: 1.25 },
    follows && x.some((time) => rowAt.has(time))
      && { label: "Forecast", values: ahead("value"), low: ahead("low"), high: ahead("high"), colour: INK.main, dashed: true },
    ...neighbours.map(({ node, distance_m: away, values }) => ({
      label: "Neighbours", name: away == null ? node : `${node}, ${distance(away)}`, values: padded(values), colour: INK.other, width: 1,
    })),
  ];
  const label = `${quantityName(series.quantity)} at ${series.node}, hour by hour`;
  return plot({ x, lines: lines.filter(Boolean), shades: flaggedPeriods(flags, start), label, ...options });
}

function flaggedPeriods(flags, start) {
  const periods = [];
  flags.forEach((flag, at) => {
    const from = start + (at - 0.5) * HOUR;
    if (flag && flag === flags[at - 1]) periods.at(-1).to += HOUR;
    else if (flag) periods.push({ from, to: from + HOUR, detail: flag, ...lookOf(flag) });
  });
  return periods;
}

function lookOf(flag) {
  if (flag === "excluded") return { label: "Excluded", colour: WASH.excluded };
  if (flag === "unconfirmed") return { label: "Unconfirmed, and in use", colour: WASH.unconfirmed };
  if (flag === "outside calibration") return { label: "Outside its calibration", colour: "#7e70b020" };
  return { label: "Flagged, and left out", colour: WASH.flagged };
}
