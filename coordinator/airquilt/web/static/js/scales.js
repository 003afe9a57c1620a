// Colour scales. Their order shows in lightness or from blue to yellow, which colour-blind eyes can follow.
// A scale is {colour(value), bands: [{label, detail, from, to}]}, where `from` and `to` are colours.

import { number } from "./format.js";

// A pair for each of six categories, so that the colour steps where the category does.
const AIR = [
  "#dff1f0", "#a9d8d6", "#fbeeb0", "#f3c552", "#f5a14e", "#e87a36",
  "#d9553f", "#bd3543", "#982c6c", "#74236e", "#4b1c5b", "#27113d",
];
const POLLUTION = ["#fdf6dd", "#fbd9a0", "#f4a97a", "#df7670", "#b04d77", "#6f3174", "#291a4d"];
const WARMTH = ["#2c5a9c", "#6a9dcb", "#b9d7e8", "#f6f1dc", "#f6c27f", "#de7a48", "#9e2f28"];
const AMOUNT = ["#f8fae0", "#d4ebc0", "#9dd4b9", "#62b4bd", "#3a88b4", "#2c579c", "#1c2a63"];
const DOUBT = ["#ffffff", "#e6e4f1", "#c8c4e0", "#a39cc9", "#7e70b0", "#5a4292", "#33186b"];

const PARTICLES = [0, 10, 20, 35, 55, 125, 250];
const BREAKS = {
  pm1: [PARTICLES, POLLUTION],
  pm25: [PARTICLES, POLLUTION],
  pm10: [[0, 20, 40, 70, 120, 200, 400], POLLUTION],
  no2: [[0, 15, 30, 50, 100, 200, 400], POLLUTION],
  o3: [[0, 40, 70, 100, 140, 180, 300], POLLUTION],
  so2: [[0, 10, 20, 50, 125, 250, 500], POLLUTION],
  co: [[0, 250, 500, 1000, 2000, 5000, 10000], POLLUTION],
  temperature: [[-20, -10, 0, 10, 20, 30, 40], WARMTH],
  humidity: [[0, 25, 40, 55, 70, 85, 100], AMOUNT],
  light: [[0, 10, 100, 1000, 10000, 50000, 100000], [...AMOUNT].reverse()],
  noise: [[30, 40, 50, 60, 70, 80, 90], POLLUTION],
  pressure: [[900, 980, 1000, 1010, 1020, 1030, 1050], AMOUNT],
  wind_speed: [[0, 1, 2, 4, 7, 12, 20], AMOUNT],
};
const ERRORS = [0, 2, 5, 10, 20, 50, 100];
const ERROR_SIZE = { co: 20, light: 200, temperature: 0.1, pressure: 0.1, wind_speed: 0.1, noise: 0.2, humidity: 0.5 };

const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
const clamp = (share) => Math.min(Math.max(share, 0), 1);

function along(colours, share) {
  const place = clamp(share) * (colours.length - 1);
  const at = Math.min(Math.floor(place), colours.length - 2);
  const [from, to] = [channels(colours[at]), channels(colours[at + 1])];
  const mixed = from.map((value, i) => Math.round(value + (to[i] - value) * (place - at)));
  return `#${mixed.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
}

function banded(bands) {
  const bandOf = (value) => bands.find((band) => value <= band.high) ?? bands.at(-1);
  const colour = (value) => {
    const band = bandOf(value);
    return along([band.from, band.to], (value - band.low) / (band.high - band.low));
  };
  return { bands, bandOf, colour };
}

function smooth(breaks, colours, prefix = "") {
  return banded(breaks.slice(1).map((high, at) => (
    { low: breaks[at], high, label: prefix + number(breaks[at]), from: colours[at], to: colours[at + 1] }
  )));
}

const isLevels = (standard) => standard.categories[0].upper === 1;

export function airScale(standard) {
  const steps = 2 * standard.categories.length - 1;
  return banded(standard.categories.map(({ name, upper }, at) => {
    const low = standard.categories[at - 1]?.upper ?? 0;
    const [from, to] = [along(AIR, (2 * at + isLevels(standard)) / steps), along(AIR, (2 * at + 1) / steps)];
    return { low, high: upper, label: name, detail: isLevels(standard) ? "" : `${low + (at > 0)}–${upper}`, from, to };
  }));
}

export function valueScale(quantity, standard) {
  return quantity === "aqi" ? airScale(standard) : smooth(...(BREAKS[quantity] ?? BREAKS.pm25));
}

/** A period's means differ little from place to place, so their colours span the values themselves, in round steps. */
export function spanScale(quantity, values, colours = (BREAKS[quantity] ?? BREAKS.pm25)[1], leastStep = 0.1) {
  const known = values.filter((value) => value != null);
  const [low, high] = [Math.min, Math.max].map((pick) => known.reduce((a, b) => pick(a, b), known[0] ?? 0));
  const steps = [0.1, 1, 10, 100, 1e3, 1e4, 1e5].flatMap((size) => [size, 2 * size, 3 * size, 5 * size]).filter((size) => size >= leastStep);
  const step = steps.find((size) => size * (Math.floor(low / size) + 6) >= high) ?? steps.at(-1);
  return smooth(colours.map((_, at) => step * (Math.floor(low / step) + at)), colours);
}

/** From none, so that pale always means few. */
export const daysScale = (values) => spanScale("days", [0, ...values], POLLUTION, 1);

/** For half the width of a 90% interval. */
export function doubtScale(quantity, standard) {
  const size = quantity === "aqi" && isLevels(standard) ? 0.05 : (ERROR_SIZE[quantity] ?? 1);
  return smooth(ERRORS.map((error) => error * size), DOUBT, "±");
}

export const cutScale = () => smooth([0, 2, 5, 10, 20, 35, 50], AMOUNT);

/** Dark or white, whichever reads on this colour. */
export function inkOn(colour) {
  const [red, green, blue] = channels(colour);
  return 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "#1d2a2e" : "#fff";
}
