// The estimate at a place that was clicked.

import { INK, plot } from "../charts/plot.js";
import { h } from "../dom.js";
import { ms, number, position, quantityName, unit, when } from "../format.js";
import { airScale } from "../scales.js";
import { badge, bars, button, notice, quiet } from "../ui.js";

const WORTH_SHOWING = 0.02;

export function pointCard(place, point, { time, standard }, onclose) {
  const [at, now] = [time, point.now].map((each) => point.times.indexOf(each));
  const head = h(".row.spread", h("h2", `${quantityName(point.quantity)} at ${position(place)}`), button("Close", onclose, "link"));
  if (point.mean.every((value) => value == null)) {
    return h("section.card", head, quiet("This place is too far from any sensor to say."));
  }
  const part = (keep) => point.mean.map((value, row) => (keep(row) ? value : null));
  const lines = [
    { label: "Inferred", values: part((row) => row <= now), low: point.low, high: point.high, colour: INK.main },
    { label: "Forecast", values: part((row) => row >= now), colour: INK.main, dashed: true },
  ];
  const chances = Object.entries((at === now && point.chances) || {}).filter(([, chance]) => chance >= WORTH_SHOWING);
  return h(
    "section.card",
    head,
    h("div",
      h(".row", h("p.figure", number(point.mean[at]), h("small", ` ${unit(point.unit)}`)), at > now && badge("Forecast", "warn")),
      point.leading?.[at] && h("p", `${airScale(standard).bandOf(point.mean[at]).label}, mostly from ${quantityName(point.leading[at])}.`),
      quiet(`Nine times in ten between ${number(point.low[at])} and ${number(point.high[at])}, ${when(time, "hour")}.`)),
    point.unconfirmed[at] && notice("This rests on a reading that is unconfirmed. It may be a local event or a fault.", "warn"),
    chances.length > 1 && bars(chances),
    plot({ x: point.times.map(ms), lines, height: 150, label: "The last day and the next at this place" }),
  );
}
