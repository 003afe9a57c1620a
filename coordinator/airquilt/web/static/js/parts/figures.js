// A statistic's name and value, as tables show them.

import { h } from "../dom.js";
import { capital, number, unit } from "../format.js";
import { badge } from "../ui.js";

export const TONES = { exceeded: "bad", met: "good", "too little data": "" };

const NAMES = {
  min: "Lowest hour", max: "Highest hour", p95: "95th percentile of hours", p99: "99th percentile of hours",
  max_day: "Highest day", max_8h: "Highest 8 hours", days_over: "Days", days_over_8h: "Days with 8 hours",
  hours_over: "Hours", periods_over: "8-hour periods", heat_index_hours: "Hours with a heat index",
  heat_index_max: "Highest heat index", night_median: "Median after dark", night_mean: "Mean after dark",
  "8h_4th_highest": "Fourth highest day's 8 hours", hours_too_short: "Hours measured too briefly",
};
const SAMPLES = { day: "days", hour: "hours", "8h": "days' highest 8 hours", daily_max: "days' highest hours" };

export function statisticName({ statistic, threshold }) {
  const stem = statistic.replace(/_3_years$/, "");
  const [, samples, percentile] = stem.match(/^(.+)_p([\d.]+)$/) ?? [];
  const name = samples ? `Percentile ${percentile} of ${SAMPLES[samples]}` : NAMES[stem] ?? capital(stem.replaceAll("_", " "));
  return `${name}${threshold != null && stem !== "tropical_nights" ? ` over ${threshold}` : ""}${stem === statistic ? "" : ", over three years"}`;
}

/** A value, with its 90% interval where it is an estimate. */
export function ranged({ value, low, high } = {}) {
  return [number(value), low != null && number(low) !== number(high) && h("span.quiet", ` (${number(low)}–${number(high)})`)];
}

export function figureCell(row) {
  if (!row) return "–";
  if (row.statistic === "capture") return `${number(row.value)}%`;
  if (!row.verdict) return ranged(row);
  const mark = badge(`${row.verdict}${row.rests_on.includes("unconfirmed") ? " †" : ""}`, TONES[row.verdict]);
  return h("span", { title: row.note }, mark, " ", h("span.digits", number(row.value)));
}

export const unitOf = (row) => (["days", "hours", "periods", "%"].includes(row.unit) ? "" : unit(row.unit));
