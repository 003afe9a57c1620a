// Times in the network's zone, and numbers, units and names as people write them.

export const HOUR = 3600e3;
export const DAY = 24 * HOUR;

const STYLES = {
  clock: { hour: "2-digit", minute: "2-digit" },
  hour: { weekday: "short", hour: "2-digit", minute: "2-digit" },
  day: { day: "numeric", month: "short" },
  date: { day: "numeric", month: "short", year: "numeric" },
  recent: { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" },
  full: { day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit" },
};
const NAMES = {
  aqi: "AQI", pm1: "PM1", pm25: "PM2.5", pm10: "PM10", no2: "NO₂", o3: "O₃", so2: "SO₂", co: "CO", co2: "CO₂",
};
const UNITS = { "ug/m3": "µg/m³", "mg/m3": "mg/m³" };
// Made once, since a map labels thousands of nodes at each step.
const DECIMALS = [0, 1, 2, 3].map((digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }));

export const LIMITS = [["who-2021", "WHO 2021"], ["eu-2008", "EU 2008"], ["eu-2030", "EU 2030"], ["us-2024", "US 2024"]];
export const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

export let zone;
let formats;
let skew = 0; // The browser's clock may be wrong, and ages are by the coordinator's.

/** A browser may be older than a zone's name. */
export function knowsZone(timeZone) {
  try {
    return Boolean(new Intl.DateTimeFormat("en-GB", { timeZone }));
  } catch {
    return false;
  }
}

export function setClock(timezone, time) {
  if (time) skew = ms(time) - Date.now();
  if (timezone === zone) return;
  zone = knowsZone(timezone) ? timezone : "UTC";
  const make = (locale, style) => new Intl.DateTimeFormat(locale, { ...style, timeZone: zone, hourCycle: "h23" });
  formats = Object.fromEntries(Object.entries(STYLES).map(([name, style]) => [name, make("en-GB", style)]));
  formats.input = make("sv-SE", { dateStyle: "short", timeStyle: "short" });
}

export const now = () => Date.now() + skew;
export const ms = (time) => new Date(time).getTime();
export const iso = (time) => new Date(time).toISOString();

/** By default with the weekday for a recent time, and with the year for any other. */
export function when(time, style = Math.abs(now() - ms(time)) < 60 * DAY ? "recent" : "full") {
  return formats[style].format(ms(time)).replaceAll(",", "");
}

/** As a datetime-local field takes it. */
export const inputTime = (time) => when(time, "input").replace(" ", "T");

export function period(from, to) {
  if (!from) return to ? `Until ${when(to)}` : "Always";
  return to ? `${when(from)} to ${when(to)}` : `Since ${when(from)}`;
}

export function duration(length) {
  const size = Math.abs(length);
  const units = [[365 * DAY, "years"], [DAY, "days"], [HOUR, "h"], [60e3, "min"]];
  const [step, unit] = units.find(([step]) => size >= 2 * step) ?? [1e3, "s"];
  return `${Math.round(size / step)} ${unit}`;
}

export const ago = (time) => (now() - ms(time) < 5e3 ? "just now" : `${duration(now() - ms(time))} ago`);

export function number(value) {
  if (value == null || Number.isNaN(value)) return "–";
  const size = Math.abs(value);
  if (size >= 1e9) return value.toExponential(1);
  return DECIMALS[size >= 100 ? 0 : size >= 1 ? 1 : 3].format(value);
}

export const unit = (text) => UNITS[text] ?? text ?? "";
export const amount = (value, text) => `${number(value)} ${value == null ? "" : unit(text)}`.trim();
export const percent = (share, digits = 0) => (share == null ? "–" : `${(100 * share).toFixed(digits)}%`);
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const distance = (metres) => (metres < 1000 ? `${metres} m` : `${number(metres / 1000)} km`);
export const position = ({ lat, lon }) => (lat == null ? "No position" : `${lat.toFixed(5)}, ${lon.toFixed(5)}`);
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function quantityName(name) {
  if (name.includes("+")) return name.split("+").map(quantityName).join(" and ");
  if (name.endsWith("_raw")) return `${quantityName(name.slice(0, -4))} signal`;
  return Object.hasOwn(NAMES, name) ? NAMES[name] : capital(name.replaceAll("_", " "));
}

/** The AQI, then pollutants, then the rest. */
export function inOrder(quantities) {
  const first = ["aqi", "pm25", "pm10", "pm1", "no2", "o3", "so2", "co"];
  return [...first.filter((name) => quantities.includes(name)), ...quantities.filter((name) => !first.includes(name))];
}

export function median(values) {
  const sorted = Float64Array.from(values.filter((value) => value != null)).sort();
  return sorted.length ? sorted[sorted.length >> 1] : null;
}
