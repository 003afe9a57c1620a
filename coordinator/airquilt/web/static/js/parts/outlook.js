// How far to trust a site's forecast, and its long-term trend.

import { get } from "../api.js";
import { h } from "../dom.js";
import { amount, number, percent } from "../format.js";
import { sentence } from "../messages.js";
import { status, waitingFor } from "../status.js";
import { quiet, table } from "../ui.js";

const signed = (value, unit) => `${value > 0 ? "+" : ""}${amount(value, unit)} a year`;
const listed = (names) => names.replaceAll(";", ",");

export async function outlook(site, quantity, forecast) {
  const [skill, [trend]] = await Promise.all([get("forecasts/skill", { site, quantity }), get("trends", { site, quantity })]);
  const lenders = forecast[0]?.borrowed_from;
  return [
    h("h2", "Forecast and trend"),
    !forecast.length && quiet(status.cycle?.waiting.forecasts ? waitingFor("forecasts") : "There is no forecast. It takes recent, sound readings of a quantity that can be mapped."),
    quantity === "aqi" && forecast.length > 0 && quiet("The AQI's forecast follows from those of the pollutants. Choose one to see how it has fared."),
    skill.length > 0 && table([
      ["Ahead", (row) => `${row.horizon} h`],
      ["Its recent error", (row) => amount(row.rmse, row.unit), "number"],
      ["Against “same as now”", ({ ratio }) => ratio != null && `${percent(Math.abs(1 - ratio))} ${ratio <= 1 ? "better" : "worse"}`, "number"],
    ], skill),
    forecast[0]?.basis && quiet(`The forecast rests on ${forecast[0].basis === "formula" ? "values corrected by a formula" : `${forecast[0].basis} values`}.`),
    lenders && quiet(`The forecast borrows from ${listed(lenders)}.`),
    trend && (trend.per_year == null
      ? quiet(`No trend yet: ${trend.note}.`)
      : h("div", h("p", "Trend: ", h("strong", signed(trend.per_year, trend.unit)), `, over ${number(trend.years)} years.`),
        quiet(trend.own_per_year != null && `By its own data alone, ${signed(trend.own_per_year, trend.unit)}. `, trend.neighbours && `With ${listed(trend.neighbours)}. `, trend.note && sentence(trend.note)))),
  ];
}
