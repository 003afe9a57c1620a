// Tomorrow's chance of air over a daily limit, and how earlier warnings turned out.

import { get } from "../api.js";
import { amount, capital, count, percent, quantityName } from "../format.js";
import { badge, card, more, quiet, table } from "../ui.js";

const MOST_LISTED = 200;
const TONES = { hit: "good", "false alarm": "warn", missed: "bad" };

const SAID = [
  ["Day", ({ day }) => day, "nowrap"],
  ["Pollutant", ({ quantity, uncorrected }) => quantityName(quantity) + (uncorrected ? ", uncorrected" : "")],
  ["Chance", ({ chance, warned }) => (warned ? badge(percent(chance), "warn") : percent(chance)), "number"],
  ["Limit", ({ limit }) => amount(limit, "ug/m3"), "number"],
  ["Expected", ({ expected }) => amount(expected, "ug/m3"), "number"],
];
const CAME = [
  ["Measured", ({ measured }) => amount(measured, "ug/m3"), "number"],
  ["Outcome", ({ outcome }) => badge(capital(outcome), TONES[outcome])],
];

export async function warningsCard() {
  const { days, outcomes: { hit = 0, missed = 0, "false alarm": wrong = 0 } } = await get("warnings");
  if (days.length === 0) return null;
  const notable = days.filter(({ outcome }) => outcome in TONES).slice(0, MOST_LISTED);
  return card(
    "The day ahead",
    quiet(`The mean of ${days[0].day} at the worst tenth of the sites, against the daily limits of ${days[0].limits}. A chance of 50% raises an alert.`),
    table(SAID.slice(1), days.filter(({ day }) => day === days[0].day)),
    notable.length > 0 && more(
      `The record: ${hit} of ${count(hit + missed, "exceedance")} warned of, and ${count(wrong, "false alarm")}`,
      table([...SAID, ...CAME], notable),
    ),
  );
}
