// A scale is {bands: [{upper, colour, label, range}], bandOf(value), colour(value), text(value)}.

import { h } from "../dom.js";
import { number, t } from "./words.js";

const HOT_C = 27; // Below this, the heat index is not defined.
export const VERY_HOT_C = 32;

function scale(bands, text) {
  const bandOf = (value) => bands.find(({ upper }) => value <= upper) ?? bands.at(-1);
  const rangeOf = (at) => {
    const [low, high] = [bands[at - 1]?.upper + 1, bands[at].upper];
    if (at === 0) return high === 1 ? text(1) : `≤ ${text(high)}`;
    if (low === high) return text(high);
    return at === bands.length - 1 ? `≥ ${text(low)}` : `${number(low)}–${text(high)}`;
  };
  bands.forEach((band, rank) => Object.assign(band, { rank, range: rangeOf(rank) }));
  return { bands, bandOf, text, colour: (value) => bandOf(value).colour };
}

const worded = (words, uppers, colours) => colours.map((colour, at) => ({ upper: uppers[at] ?? Infinity, colour, label: words[at] }));

/** In the standard's own colours. The UK's names end with their level, which is the index itself. */
export const airScale = (categories) => scale(categories.map((each) => ({ ...each, label: t.category[each.name.split(" (")[0]] })), String);

// From 27 °C, the bands are those of the US weather service's heat index.
export const HEAT = scale(
  worded(t.heat, [0, 9, 17, HOT_C - 1, VERY_HOT_C - 1, 38], ["#2c5a9c", "#6a9dcb", "#b9d7e8", "#f6eab8", "#f6c27f", "#de7a48", "#9e2f28"]),
  (value) => `${number(value)}\u00a0°C`,
);
export const NOISE = scale(
  worded(t.noise, [44, 54, 64, 74], ["#fdf6dd", "#fbd9a0", "#f4a97a", "#d0606c", "#6f3174"]),
  (value) => `${number(value)}\u00a0dB`,
);

export const felt = (temperature, heatIndex) => (temperature >= HOT_C ? heatIndex ?? temperature : temperature);

/** Black or white, whichever has the higher contrast by WCAG's formula. */
function inkOn(colour) {
  const [red, green, blue] = [1, 3, 5].map((at) => ((parseInt(colour.slice(at, at + 2), 16) / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 ? "#000" : "#fff";
}

const painted = (colour) => ({ background: colour, color: inkOn(colour) });
export const chip = (scale, value) => h("span.chip", { style: painted(scale.colour(value)) }, scale.text(value));

/** A value in its colour, with its words beside it. */
export function rating(scale, value, ...below) {
  const { colour, label } = scale.bandOf(value);
  return h(".rating", { style: painted(colour) }, h("b", scale.text(value)), " ", h("div", h("strong", label), " ", below.filter(Boolean).map((each) => h("span", each))));
}
