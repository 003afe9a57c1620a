// The one control for the period that a page is about. The period lives in the address, as `year` or `from` and `to`.

import { h } from "./dom.js";
import { DAY, HOUR, inputTime, ms } from "./format.js";
import { dialog, field, select, text } from "./forms.js";
import { status } from "./status.js";
import { askedPeriod, goToPeriod } from "./visit.js";

export { askedPeriod };

const LAST = [[1, "Last day"], [7, "Last 7 days"], [30, "Last 30 days"], [365, "Last 365 days"]];
const MOST_YEARS = 30;

// Periods are reckoned on the network's wall clock, held as if it were UTC, so that a day steps to a day.
const wall = (time) => Date.parse(`${(/[T ].*[Z+-]/.test(time) && ms(time) ? inputTime(time) : `${time}T00:00`).slice(0, 16).replace(" ", "T")}Z`);
const written = (time) => new Date(time).toISOString().slice(0, time % DAY ? 16 : 10);
const between = (from, to) => ({ from: written(from), to: written(to) });
const monthsOn = (time, months) => new Date(time).setUTCMonth(new Date(time).getUTCMonth() + months);
const isMonth = (from, to) => from % DAY === 0 && new Date(from).getUTCDate() === 1 && monthsOn(from, 1) === to;
const say = (time, style) => new Date(time).toLocaleString("en-GB", { ...style, timeZone: "UTC" }).replace(",", "");

/** Either is NaN if it is open, or is no time. */
function ends({ year, from, to }) {
  return year ? [Date.UTC(year, 0), Date.UTC(Number(year) + 1, 0)] : [from, to].map((time) => (time ? wall(time) : NaN));
}

/** Empty if none has been asked for. Whole days are named by the first and the last. */
export function periodName(period = askedPeriod()) {
  if (period.year) return String(period.year);
  const [from, to] = ends(period);
  if (isMonth(from, to)) return say(from, { month: "long", year: "numeric" });
  const timed = Boolean(from % DAY || to % DAY);
  const name = (time) => say(time, { dateStyle: "medium", ...(timed && { timeStyle: "short" }) });
  const [first, last] = [from, timed ? to : to - DAY].map((time) => !Number.isNaN(time) && name(time));
  if (first && last) return first === last ? first : `${first} to ${last}`;
  return (first && `Since ${first}`) || (last && `Until ${last}`) || (period.from || period.to ? "Not a period" : "");
}

/** For a route that takes no year. */
export function periodByItsEnds(period = askedPeriod()) {
  return period.year ? { from: `${period.year}-01-01`, to: `${Number(period.year) + 1}-01-01` } : period;
}

function stepped(period, by) {
  if (period.year) return { year: Number(period.year) + by };
  const [from, to] = ends(period);
  if (isMonth(from, to)) return between(monthsOn(from, by), monthsOn(to, by));
  return between(from + by * (to - from), to + by * (to - from));
}

function presets(first, end) {
  const [firstYear, lastYear] = [first, end - 1].map((time) => new Date(time).getUTCFullYear());
  const years = Array.from({ length: Math.min(lastYear - firstYear + 1, MOST_YEARS) }, (_, back) => String(lastYear - back));
  return [...LAST.map(([days, name]) => [name, between(end - days * DAY, end)]), ...years.map((year) => [year, { year }])];
}

function askForPeriod(from, to) {
  const moment = (name, time) => text(name, { type: "datetime-local", required: true, value: new Date(time).toISOString().slice(0, 16) });
  dialog("Choose a period", h(
    ".fields", field("From", moment("from", from)), field("To", moment("to", to), "Up to this time, but not including it."),
  ), "Show", (values) => {
    const [start, end] = ends(values);
    if (!(start < end)) throw new Error("The period must end after it starts.");
    goToPeriod(between(start, end));
  });
}

/** `usual` names what the page shows when no period has been asked for. Any choice draws the page anew. */
export function periodControl({ usual = "Latest" } = {}) {
  if (!status.record) return null;
  const period = askedPeriod();
  const [from, to] = ends(period);
  const [first, end] = [wall(status.record.from), Math.floor(wall(status.record.to) / HOUR) * HOUR];
  const choices = new Map([[usual, {}], ...presets(first, end).filter(([name]) => name !== usual)]);
  const chosen = [...choices].find(([, each]) => JSON.stringify(each) === JSON.stringify(period))?.[0] ?? periodName(period);
  const other = "Another period…";
  const onchange = ({ target }) => {
    const name = target.value;
    target.value = chosen;
    if (name !== other) return goToPeriod(choices.get(name));
    const midnight = Math.ceil(end / DAY) * DAY;
    return askForPeriod(from || midnight - 7 * DAY, to || midnight);
  };
  const step = (label, sign, by, possible) => from < to && h(
    "button", { type: "button", ariaLabel: label, title: label, disabled: !possible, onclick: () => goToPeriod(stepped(period, by)) }, sign,
  );
  const names = [...new Set([...choices.keys(), chosen, other])];
  return h(
    ".period",
    step("Earlier", "←", -1, from > first),
    select("period", names.map((name) => [name, name]), chosen, { ariaLabel: "Period", onchange }),
    step("Later", "→", 1, to < end),
  );
}
