// The town's air in one figure, and its heat and noise.

import { h } from "../dom.js";
import { chip, felt, HEAT, NOISE, rating, VERY_HOT_C } from "./scales.js";
import { clock, listed, moment, number, quiet, say, symbol, t } from "./words.js";

const sum = (counts) => counts.reduce((a, b) => a + b, 0);

export const hourText = (air) => say(t.headline.hour, { time: (air.stale ? moment : clock)(Math.min(air.ends, Date.now())) });
export const titleOf = (air) => t.headline[`${air.pollutants.length ? "" : "surroundings_"}${air.stale ? "then" : "now"}`];
export const uncorrected = (air) => air.uncorrected && quiet(t.headline.uncorrected);
export const rated = ({ index, scale, unconfirmed }, text, cell) => say(text, {
  index: unconfirmed.includes(cell) ? `${index[cell]}, ${t.place.mark}` : index[cell], category: scale.bandOf(index[cell]).label,
});
export const standardText = (air) => say(t.standard.from, { standard: t.standard[air.standard], pollutants: listed(air.pollutants.map(symbol)) });

export function townRating({ headline, scale }) {
  if (!headline) return h("p", t.headline.no_index);
  const [count, total] = [sum(headline.counts.slice(scale.bandOf(headline.index).rank)), sum(headline.counts)];
  const share = number(count / total, { style: "percent" });
  return rating(scale, headline.index, say(t.headline[headline.weighs], { count: number(count), total: number(total), share }));
}

/** How the people or the sensors fall into the categories, if they are not all in one. */
export function spread({ headline, scale }) {
  const total = sum(headline?.counts ?? []);
  const parts = scale.bands.map((band) => ({ ...band, count: headline?.counts[band.rank] })).filter(({ count }) => count);
  const amount = (count) => (headline.weighs === "people" ? number(count / total, { style: "percent", maximumSignificantDigits: 2 }) : number(count));
  return parts.length > 1 && [
    h(".spread", parts.map(({ colour, count }) => h("i", { style: { background: colour, flexGrow: count } }))),
    h("ul.key", parts.map(({ colour, label, count }) => h("li", h("i", { style: { background: colour } }), `${label}: ${amount(count)}`))),
  ];
}

/** Each where it is measured. */
export function surroundings(air, { temperature, heat_index: heatIndex, noise }) {
  const feels = temperature == null ? null : felt(temperature, heatIndex);
  const row = (title, scale, value, judged = value) => h("li", chip(scale, value), " ", h(
    "span", title, ": ", h("strong", scale.bandOf(judged).label), judged !== value && `, ${say(t.heat.feels, { value: scale.text(judged) })}`,
  ));
  return (feels ?? noise) != null && [
    h("ul.rows", feels != null && row(t.map.heat, HEAT, temperature, feels), noise != null && row(t.map.noise, NOISE, noise)),
    !air.stale && feels >= VERY_HOT_C && h("p", t.heat.advice),
  ];
}

export function advice(air, index) {
  const level = air.scale.bandOf(index).advice;
  const groups = level ? ["everyone", "sensitive"] : ["everyone"];
  return !air.stale && [h("dl", groups.map((who) => [h("dt", t.advice[who]), h("dd", t.advice[`${who}_${level}`])])), level > 0 && quiet(t.advice.who)];
}
