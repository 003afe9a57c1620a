// One place's last week and tomorrow: a row for each day, with a bar for every three hours.

import { h } from "../dom.js";
import { load } from "./air.js";
import { chip } from "./scales.js";
import { dayName, dayOf, hourOf, quiet, t } from "./words.js";

const BLOCK_HOURS = 3;
const weeks = new WeakMap();

/** It holds every place, so the request says nothing of which one was chosen. */
function weekOf(air) {
  const fitting = (week) => {
    if (week.time !== air.time || week.blocks[0].steps.length !== air.index.length) throw new Error("the map is of another hour");
    return week;
  };
  if (!weeks.has(air)) weeks.set(air, load("week.json", "no-cache").then(fitting).catch(() => void weeks.delete(air)));
  return weeks.get(air);
}

function daysOf(week, place) {
  const blocks = week.blocks.map(({ steps, unconfirmed, ...block }) => (
    { ...block, index: steps.slice(0, place + 1).reduce((a, b) => a + b), unconfirmed: unconfirmed.includes(place) }
  ));
  return [...Map.groupBy(blocks.filter(({ index }) => index >= 0), ({ day, forecast }) => day + forecast).values()].reverse();
}

function titleOf({ day, forecast }) {
  const ahead = Math.round((Date.parse(day) - Date.parse(dayOf(Date.now()))) / 864e5);
  return [forecast ? t.week.later : t.week.today, t.week.tomorrow][ahead] ?? dayName(day);
}

function row({ scale }, blocks, most) {
  const worst = blocks.reduce((a, b) => (b.index > a.index ? b : a));
  const bars = blocks.map(({ start, index }) => h("i", { style: {
    gridColumn: Math.floor(hourOf(Date.parse(start)) / BLOCK_HOURS) + 1, height: `${15 + (85 * index) / most}%`, background: scale.colour(index),
  } }));
  return h(
    "tr",
    h("th", { scope: "row" }, titleOf(worst), " ", worst.forecast && h("small", t.week.forecast)),
    h("td", h(`.bars.${worst.forecast ? "forecast" : ""}`, bars)),
    h("td", h(".rated", chip(scale, worst.index), " ", h("span", scale.bandOf(worst.index).label, " ", worst.unconfirmed && h("small", t.place.mark)))),
  );
}

/** Of stale measurements, the forecast is of no use. */
export async function weekTable(air, place) {
  const week = await weekOf(air);
  if (!week) return quiet(t.week.failed);
  const days = daysOf(week, place).filter(([{ forecast }]) => !(forecast && air.stale));
  const most = Math.max(1, ...days.flat().map(({ index }) => index));
  return days.length > 0 && [
    h("h3", air.stale ? t.week.title_then : t.week.title),
    h("table", h("thead", h("tr", [t.week.day, t.week.course, t.week.highest].map((title) => h("th", { scope: "col" }, title)))), h("tbody", days.map((blocks) => row(air, blocks, most)))),
    !air.stale && quiet(days[0][0].forecast ? t.week.caution : t.week.no_forecast),
  ];
}
