// The network's unusual hours from the worst down, what was read in each, and its kinds of day.

import { answerOrWhyNot } from "../answers.js";
import { INK, WASH, plot } from "../charts/plot.js";
import { fill, h } from "../dom.js";
import { DAY, HOUR, WEEKDAYS, amount, capital, count, inOrder, iso, ms, number, percent, period, quantityName, unit, when } from "../format.js";
import { askedPeriod } from "../period.js";
import { bars, button, card, chooser, more, nodeLink, quiet, segments } from "../ui.js";
import { address, go } from "../visit.js";
import { peakLink, playLink } from "./period_cards.js";

const STATISTICS = {
  level: ["How far the whole network's air is above its usual level", "Multiple of the limit"],
  t2: ["How far each hour is from its usual pattern", "T²"],
  q: ["How much of each hour no pattern explains", "Q"],
};

const named = (quantity) => (/\d|^co$/.test(quantity) ? quantityName(quantity) : quantity.replace("_", " "));
const clock = (hour) => `${String(hour).padStart(2, "0")}:00`;

export async function unusualPart(place, { method = "hosvd", at }) {
  const asked = address().searchParams.getAll("of");
  const choose = (changes) => go("patterns", { part: "unusual", method, of: asked, ...changes });
  const found = await answerOrWhyNot(place, "patterns", { ...askedPeriod(), method, quantity: asked });
  if (!found) return asked.length && place.append(h(".row", button("Use all quantities", () => choose({ of: [] }))));
  const boxes = inOrder([...new Set([...found.choices, ...found.quantities])]).map((name) => h("label.check", h("input", {
    type: "checkbox",
    checked: found.quantities.includes(name),
    disabled: found.quantities.length === 1 && found.quantities[0] === name,
    onchange: ({ target }) => choose({ of: target.checked ? [...found.quantities, name] : found.quantities.filter((each) => each !== name) }),
  }), quantityName(name)));
  return fill(
    place,
    h(".row.spread", h(".row", { role: "group", ariaLabel: "Quantities" }, boxes), segments("Method", [["hosvd", "HOSVD"], ["mpca", "MPCA"]], method, (chosen) => choose({ method: chosen }))),
    events(found.events, at),
    found.days.length > 0 && card("Kinds of day", quiet("Days that ran alike, at the median site."), h(".columns", found.days.map(kindOfDay))),
    card(
      "Control chart",
      quiet(`An hour above its limit is unusual. The patterns explain ${percent(found.explained)} of all variation.`),
      Object.keys(STATISTICS).filter((name) => found.chart[name].length).map((name) => controlChart(found, name)),
      more("The clusters of hours that T² measures from", h("ul.list", found.patterns.map(pattern))),
    ),
  );
}

function controlChart({ chart, first, events }, name) {
  const [title, symbol] = STATISTICS[name];
  const x = chart[name].map((_, row) => ms(first) + row * HOUR);
  const limits = chart[`${name}_limit`] ?? x.map(() => 1);
  const lines = [
    { label: "Over the limit", values: chart[name].map((value, row) => (value > limits[row] ? value : null)), colour: INK.bad, width: 0, dots: x.length > 2000 ? 4 : 7 },
    { label: symbol, values: chart[name], colour: INK.main, width: 1.25 },
    { label: "Limit", values: limits, colour: INK.second, width: 1, dashed: true },
  ];
  const shades = events.filter(({ statistic }) => (statistic === "level") === (name === "level"))
    .map(({ start, end }) => ({ from: ms(start) - HOUR / 2, to: ms(end) - HOUR / 2, colour: WASH.flagged, label: "Unusual" }));
  return h("figure", h("h3", title), plot({ x, lines, shades, height: 160, yWidth: 5, label: title }));
}

function headline({ values: [first], quantities }) {
  if (!first) return quantityName(Object.keys(quantities)[0] ?? "mixed");
  return `${capital(first.direction)} ${named(first.quantity)} ${first.site == null ? "across the network" : `at ${first.site}`}`;
}

function peakValue({ site, node, quantity, value, usual, unit: of, direction }, { start, end }) {
  const where = site == null ? "the median site" : nodeLink(node, { quantity, from: iso(ms(start) - DAY), to: iso(ms(end) + DAY) });
  const beside = site == null ? "usual at that hour" : "at the median site";
  return h("li", `${direction === "high" ? "↑" : "↓"} ${quantityName(quantity)} at `, where, ": ", h("strong", amount(value, of)), `, ${direction === "high" ? "above" : "below"} the ${number(usual)} ${beside}`);
}

const mapped = ({ values }) => values.find(({ quantity }) => !/_raw$|direction$/.test(quantity))?.quantity;

function events(found, at) {
  if (!found.length) return card("Unusual hours", quiet("None in this period."));
  const detail = h("section.card");
  const show = (event) => fill(
    detail,
    h(".row.spread", h("h2", headline(event)), playLink(event, mapped(event))),
    quiet(`${period(event.start, event.end)}. Its peak, ${number(event.peak_ratio)} times the limit, was at `, peakLink(event, mapped(event)), "."),
    h("ul.list", event.values.map((value) => peakValue(value, event))),
    event.statistic !== "level" && [h("h3", "What contributed"), h(
      ".columns",
      bars(Object.entries(event.quantities).map(([name, share]) => [quantityName(name), share])),
      bars(Object.entries(event.sites).sort((a, b) => b[1] - a[1])),
    )],
  );
  const chosen = found.find(({ start, end, statistic }) => statistic !== "level" && ms(start) <= ms(at) && ms(at) < ms(end)) ?? found[0];
  show(chosen);
  const choices = found.map((event) => [event, [
    h("h3", headline(event)), h("span.quiet", `${when(event.peak)} · ${count(event.hours, "hour")} · severity ${number(event.severity)}`),
  ]]);
  return h(".with-side.left", h("section.card.flush", chooser(".choices.short", "Unusual hours", choices, chosen, show)), detail);
}

function kindOfDay({ days, share, marks, season, leading, peak_hour: peak, course }) {
  const title = capital(marks.map(({ direction, quantity }) => `${direction} ${named(quantity)}`).join(", ") || "near the average");
  const values = marks.map(({ quantity, value, unit: of }) => `${quantityName(quantity)} ${number(value)} ${unit(of)}`).join(" · ");
  return h(
    "figure",
    h("h3", title),
    quiet(`${count(days, "day")}, or ${percent(share)}${season && `, mostly ${season}`}.`),
    quiet(values && `${values}. `, `${quantityName(leading)} peaks at ${clock(peak)}:`),
    plot({ x: course[leading].map((_, hour) => hour), lines: [{ label: quantityName(leading), values: course[leading], colour: INK.main }], xLabel: "Hour", height: 130, label: title }),
  );
}

function heat(shares, labels, title) {
  return h(
    ".heat",
    { role: "img", ariaLabel: title, style: { gridTemplateColumns: `repeat(${shares.length}, minmax(0, 1fr))` } },
    shares.map((share) => h("i", { title: percent(share), style: { opacity: 0.07 + 0.93 * (share ?? 0) } })),
    labels.map((label) => h("span", label)),
  );
}

function pattern({ description, share, season, by_hour: byHour, by_weekday: byWeekday }) {
  const words = description.replace(/\b(high|low) (\w+)/g, (_, level, name) => `${level} ${named(name)}`);
  return h(
    "li.pattern",
    h("div", h("h3", capital(words)), quiet(`${percent(share)} of all hours${season && `, mostly ${season}`}`)),
    heat(byHour, byHour.map((_, hour) => (hour % 3 ? "" : hour)), "By hour of the day"),
    heat(byWeekday, WEEKDAYS, "By weekday"),
  );
}
