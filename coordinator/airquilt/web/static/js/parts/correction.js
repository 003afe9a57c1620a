// The network's correction: each sensor model against the references, and the nodes that have drifted from theirs.

import { INK, plot } from "../charts/plot.js";
import { fill, h } from "../dom.js";
import { DAY, HOUR, amount, count, ms, quantityName, unit } from "../format.js";
import { may } from "../status.js";
import { badge, button, card, more, nodeLink, notice, quiet, segments, table } from "../ui.js";
import { basisBadge } from "./basis.js";

const FEW_DRIFTED = 8;
const STATIONS_NAMED = 5;

const modelName = (model) => (model === "unknown" ? "unknown model" : model);
const title = ({ quantity, model }) => `${quantityName(quantity)}, ${modelName(model)}`;
const times = (first, step, values) => values.map((_, at) => ms(first) + at * step);
const figure = (value, text) => (value == null ? "–" : `${Math.abs(value) < 10 ? value.toFixed(2) : amount(value, "")} ${unit(text)}`.trim());

/** `found` is as /corrections gives it. `onswitch(setting, on)` changes a setting. */
export function correctionCard(found, onswitch) {
  const { models, network_correction: on } = found;
  const compared = models.filter(({ hours, movement }) => hours || movement);
  const detail = h(".stack", compared.length > 0 && comparison(compared[0]));
  const formula = models.some(({ model, quantity }) => /^purpleair-(atm|cf1)$/.test(model) && quantity === "pm25");
  return h(
    "section.card",
    h(".row.spread", h("h2", "The network's correction"), h(
      ".row",
      may("admin") && formula && button(`Turn the PurpleAir formula ${found.purpleair_formula ? "off" : "on"}`, () => onswitch("purpleair_formula", !found.purpleair_formula)),
      may("admin") && (!on || compared.length > 0) && button(`Turn it ${on ? "off" : "on"}`, () => onswitch("network_correction", !on), on ? "" : "primary"),
    )),
    !on && notice("It is turned off. The figures show what it would do.", "warn"),
    found.advice && notice(`Some sensors are uncorrected, and low-cost sensors can read half or twice the truth. ${found.advice}`, "warn"),
    models.length ? modelTable(models) : quiet(found.hour ? "No uncalibrated outdoor sensor has measured a pollutant lately." : "It follows the first analysis."),
    compared.length > 1 && h(".scroll", segments("Sensor model", compared.map((each, at) => [at, models.every(({ model }) => model === each.model) ? quantityName(each.quantity) : title(each)]), 0, (at) => fill(detail, comparison(compared[at])))),
    detail,
  );
}

const modelTable = (models) => table([
  ["Sensors", (row) => [title(row), h("span.quiet.nowrap", ` × ${row.sensors.toLocaleString("en")}`), row.basis !== "network-corrected" && quiet(row.reason)]],
  ["Values are", (row) => basisBadge(row.basis)],
  ["Error before", (row) => figure(row.rmse_before, row.unit), "number.wide-only"],
  ["After", (row) => figure(row.rmse_after, row.unit), "number.wide-only"],
], models);

function comparison(model) {
  const { stations, hours, movement } = model;
  const named = stations.length > STATIONS_NAMED ? count(stations.length, "reference") : stations.join(", ");
  const method = model.held_out === "stations"
    ? `Each reference is compared with the sensors around it, corrected without its help: ${named}. Where no sensor stands beside it, the places differ too.`
    : `There is no second place to test at, so each run of days is corrected from the other days of ${named}.`;
  return [
    h("h3", title(model)),
    quiet(hours ? method : model.reason),
    hours && plot({
      x: times(hours.first, HOUR, hours.reference),
      height: 220,
      label: `${title(model)} against the references, in ${unit(model.unit)}`,
      lines: [
        { label: "Corrected, held out", values: hours.corrected, colour: INK.main, width: 1.5 },
        { label: `References, ${unit(model.unit)}`, values: hours.reference, colour: INK.dark, width: 1.25 },
        { label: "Raw", values: hours.raw, colour: INK.second, width: 1 },
      ],
    }),
    h(".columns", hours && figures(model), movement && h("figure", h("h3", "How it has moved", h("span.quiet", " What a usual reading was multiplied by")), plot({
      x: times(movement.first, DAY, movement.factors),
      height: 170,
      label: "The correction's factor, day by day",
      format: (value) => value.toFixed(2),
      lines: [{ label: "Factor", values: movement.factors, colour: INK.main }],
    }))),
  ];
}

const judged = (value, met, text) => (met == null ? figure(value, text) : badge(`${met ? "✓" : "✗"} ${figure(value, text)}`, met ? "good" : "warn"));

const figures = ({ metrics, averaging_hours: hours }) => table([
  [hours === 24 ? "Daily" : "Hourly", (row) => [row.metric, row.unit && h("span.quiet", ` ${unit(row.unit)}`)]],
  ["Before", (row) => judged(row.before, row.before_met), "number"],
  ["After", (row) => judged(row.after, row.after_met), "number"],
  ["EPA target", (row) => row.target],
], metrics);

function against(ratio) {
  if (ratio == null) return "–";
  return Math.abs(ratio - 1) < 0.005 ? "alike" : `${Math.round(100 * Math.abs(ratio - 1))}% ${ratio > 1 ? "high" : "low"}`;
}

/** `onchoose(names)` takes nodes to the co-location form. */
export function driftCard(drifted, onchoose) {
  const rows = (some) => table([
    ["Node", ({ node, quantity }) => nodeLink(node, { quantity }), "name"],
    ["Sensor", ({ quantity, model }) => [quantityName(quantity), h("span.quiet.wide-only", ` ${modelName(model)}`)]],
    ["Last week", ({ ratio }) => against(ratio), "number"],
    ["At first", ({ ratio_before: before }) => against(before), "number"],
  ], some);
  return drifted.length > 0 && card(
    "Nodes that deserve a co-location",
    quiet("These read unlike nearby sensors of their model, last week and at the start of the last 30 days. It may be drift, or the place itself; a fortnight beside a reference will tell."),
    rows(drifted.slice(0, FEW_DRIFTED)),
    drifted.length > FEW_DRIFTED && more(`${drifted.length - FEW_DRIFTED} more`, rows(drifted.slice(FEW_DRIFTED))),
    may("editor") && h(".row", button("Choose these for a co-location", () => onchoose([...new Set(drifted.map(({ node }) => node))]))),
  );
}
