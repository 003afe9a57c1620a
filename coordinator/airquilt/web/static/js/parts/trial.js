// One quantity's co-location: the verdict, the overlay, the scatter and the figures.

import { INK, plot } from "../charts/plot.js";
import { h } from "../dom.js";
import { HOUR, amount, ms, number, period, quantityName, unit } from "../format.js";
import { sentence } from "../messages.js";
import { badge, button, more, notice, quiet, table } from "../ui.js";

const evidence = (trial) => [overlay(trial), h(".columns", scatter(trial), figures(trial))];

/** A `brief` one, among many, folds its evidence away. */
export function trialCard(trial, onapply, brief = false) {
  const judged = trial.metrics.filter(({ met }) => met != null);
  const met = judged.filter(({ met }) => met).length;
  const verdict = trial.refusal
    ? notice(`Refused. ${sentence(trial.refusal)}`, "bad")
    : notice(`The fit can be used.${judged.length ? ` On days that it had not seen, it meets ${met} of ${judged.length} US EPA targets.` : ""}`, met < judged.length ? "warn" : "");
  return h(
    "section.card",
    h(".row.spread",
      h("div", h("h2", `${quantityName(trial.quantity)}: ${trial.node} beside ${trial.reference}`), quiet(period(trial.from, trial.to))),
      trial.applied ? badge("Applied", "good") : !trial.refusal && button("Apply", () => onapply(trial), "primary")),
    verdict,
    trial.warnings.map((warning) => notice(warning, "warn")),
    trial.hours && (brief ? more("Charts and figures", evidence(trial)) : evidence(trial)),
  );
}

function overlay({ hours, unit: name }) {
  const rowAt = new Map(hours.times.map((time, row) => [ms(time), row]));
  const [first, last] = [ms(hours.times[0]), ms(hours.times.at(-1))];
  const x = Array.from({ length: (last - first) / HOUR + 1 }, (_, at) => first + at * HOUR);
  const spread = (values) => x.map((time) => values[rowAt.get(time)] ?? null);
  const lines = [
    { label: "Calibrated, from other days", values: spread(hours.held_out), colour: INK.main, width: 1.5 },
    { label: "Reference", values: spread(hours.reference), colour: INK.second, width: 1.5 },
  ];
  return h("figure", h("h3", "Hour by hour", h("span.quiet", ` ${unit(name)}`)), plot({ x, lines, height: 200, label: "The calibrated node and the reference" }));
}

function scatter({ hours: { reference, held_out: heldOut }, unit: name }) {
  const order = [...reference.keys()].sort((a, b) => reference[a] - reference[b]);
  const x = order.map((row) => reference[row]);
  const lines = [
    { label: "Perfect agreement", values: x, colour: INK.dark, width: 1 },
    { label: "Calibrated", values: order.map((row) => heldOut[row]), colour: `${INK.main}88`, width: 0, dots: 5 },
  ];
  return plot({ x, lines, height: 250, xLabel: `Reference, ${unit(name)}`, label: "The calibrated node against the reference" });
}

const figures = ({ metrics, averaging_hours: hours }) => table([
  [hours === 24 ? "On daily means" : "On hourly means", (row) => row.metric],
  ["Value", (row) => (Math.abs(row.value) < 10 ? `${row.value ?? number(null)} ${unit(row.unit)}` : amount(row.value, row.unit)), "number"],
  ["Target", (row) => row.target, "number"],
  ["Met", ({ met }) => met != null && (met ? badge("Yes", "good") : badge("No", "warn")), "number"],
], metrics);
