// The page's language, and the network's clock.

import { h } from "../dom.js";

export const site = JSON.parse(document.querySelector("#site").textContent);
export const t = site.texts;
export const HOUR_MS = 3600e3;

// A browser's own variety of the language orders dates as its user expects.
const { lang } = document.documentElement;
const locale = navigator.languages.find((tag) => tag.split("-")[0] === lang) ?? lang;
const timeZone = knownZone(site.timezone);
const SYMBOLS = { pm25: "PM2.5", pm10: "PM10", no2: "NO₂", o3: "O₃", so2: "SO₂", co: "CO" };

function knownZone(zone) {
  try {
    return new Intl.DateTimeFormat(lang, { timeZone: zone }).resolvedOptions().timeZone;
  } catch {
    return "UTC";
  }
}

export const say = (text, values) => text.replace(/\{(\w+)\}/g, (_, name) => values[name]);
export const number = (value, options) => value.toLocaleString(locale, options);
export const symbol = (pollutant) => SYMBOLS[pollutant];
export const listed = (items) => new Intl.ListFormat(locale).format(items);
export const quiet = (...content) => h("p.quiet", content);
export const notice = (...content) => h("p.notice", content);

const inZone = (ms, options, as = locale) => new Date(ms).toLocaleString(as, { timeZone, ...options });
const isOurs = timeZone === new Intl.DateTimeFormat().resolvedOptions().timeZone;
const CLOCK = { hour: "numeric", minute: "2-digit", timeZoneName: isOurs ? undefined : "short" };

export const clock = (ms) => inZone(ms, CLOCK);
export const moment = (ms) => inZone(ms, { ...CLOCK, day: "numeric", month: "long", year: "numeric" });
export const hourOf = (ms) => Number(inZone(ms, { hour: "numeric", hourCycle: "h23" }, "en"));
export const dayOf = (ms) => inZone(ms, { dateStyle: "short" }, "sv"); // Swedish dates are ISO's.
export const dayName = (day, length = "short") => inZone(Date.parse(day), { timeZone: "UTC", weekday: length, day: "numeric", month: length });

export function ago(ms) {
  const hours = (Date.now() - ms) / HOUR_MS;
  const [unit, size] = [["year", 8766], ["month", 730], ["day", 24]].find(([, size]) => hours >= 2 * size) ?? ["hour", 1];
  return new Intl.RelativeTimeFormat(locale).format(-Math.floor(hours / size), unit);
}
