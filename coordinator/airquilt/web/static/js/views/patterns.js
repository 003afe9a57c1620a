// The network's unusual hours, what contributed to each, and its daily patterns.

import { get } from "../api.js";
import { INK, WASH, plot } from "../charts/plot.js";
import { fill, h } from "../dom.js";
import { HOUR, capital, count, ms, number, percent, period, quantityName, when } from "../format.js";
import { onNewCycle, status, waitingFor } from "../status.js";
import { bars, card, chooser, empty, heading, quiet, segments } from "../ui.js";
import { go, redraw } from "../visit.js";

const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const STATISTICS = {
  t2: ["How far each hour is from its usual pattern", "T²"],
  q: ["How much of each hour no pattern explains", "Q"],
};

export default async function patterns(root, { method = "hosvd", at }) {
  onNewCycle(redraw);
  const head = heading(
    "Patterns", "The whole network at once: which hours were unlike the rest, and what its ordinary days look like.",
    segments("Method", [["hosvd", "HOSVD"], ["mpca", "MPCA"]], method, (method) => go("patterns", { method })),
  );
  if (!status.cycle || status.cycle.waiting.patterns) return fill(root, head, empty("No patterns yet", waitingFor("patterns")));
  const found = await get("patterns", { method });
  return fill(
    root,
    head,
    card("Control chart", quiet(`An hour above its limit is unusual. The patterns explain ${percent(found.explained)} of all variation.`), Object.keys(STATISTICS).map((name) => controlChart(found, name))),
    events(found.events.toReversed(), at),
    card("Daily patterns", quiet("Hours that resemble each other, and when they come. Darker is more often."), h("ul.list", found.patterns.map(pattern))),
  );
}

function controlChart({ chart, first, events }, name) {
  const [title, symbol] = STATISTICS[name];
  const x = chart[name].map((_, row) => ms(first) + row * HOUR);
  const over = chart[name].map((value, row) => (chart.unusual[row] && value > chart[`${name}_limit`][row] ? value : null));
  const lines = [
    { label: "Over the limit", values: over, colour: INK.bad, width: 0, dots: 7 },
    { label: symbol, values: chart[name], colour: INK.main, width: 1.25 },
    { label: "Limit", values: chart[`${name}_limit`], colour: INK.second, width: 1, dashed: true },
  ];
  const shades = events.map(({ start, end }) => ({ from: ms(start) - HOUR / 2, to: ms(end) - HOUR / 2, colour: WASH.flagged, label: "Unusual" }));
  return h("figure", h("h3", title), plot({ x, lines, shades, height: 160, yWidth: 5, label: title }));
}

function events(found, at) {
  if (!found.length) return card("Unusual hours", quiet("None in these weeks."));
  const detail = h("section.card");
  const show = (event) => fill(
    detail,
    h("div", h("h2", "What contributed"), quiet(`${period(event.start, event.end)}. At its peak, ${number(event.severity)} times the limit.`)),
    h(
      ".columns",
      h(".stack.tight", h("h3", "Quantities"), bars(Object.entries(event.quantities).map(([name, share]) => [quantityName(name), share]))),
      h(".stack.tight", h("h3", "Sites"), bars(Object.entries(event.sites).sort((a, b) => b[1] - a[1]))),
    ),
  );
  const chosen = found.findLast(({ end }) => ms(end) > ms(at)) ?? found[0];
  show(chosen);
  if (at) requestAnimationFrame(() => detail.scrollIntoView({ block: "center" }));
  const choices = found.map((event) => [event, [
    h("h3", when(event.start)),
    h("span.quiet", `${count(event.hours, "unusual hour")} · ${quantityName(Object.keys(event.quantities)[0] ?? "mixed")}`),
  ]]);
  return h(".with-side.left", h("section.card.flush", chooser(".choices.short", "Unusual hours", choices, chosen, show)), detail);
}

function heat(shares, labels, title) {
  return h(
    ".heat",
    { role: "img", ariaLabel: title, style: { gridTemplateColumns: `repeat(${shares.length}, minmax(0, 1fr))` } },
    shares.map((share) => h("i", { title: percent(share), style: { opacity: 0.07 + 0.93 * (share ?? 0) } })),
    labels.map((label) => h("span", label)),
  );
}

function pattern({ description, share, by_hour: byHour, by_weekday: byWeekday }) {
  const words = description.replace(/\b(high|low) (\w+)/g, (_, level, name) => `${level} ${/\d|^co$/.test(name) ? quantityName(name) : name.replace("_", " ")}`);
  return h(
    "li.pattern",
    h("div", h("h3", capital(words)), quiet(`${percent(share)} of all hours`)),
    heat(byHour, byHour.map((_, hour) => (hour % 3 ? "" : hour)), "By hour of the day"),
    heat(byWeekday, WEEKDAYS, "By weekday"),
  );
}
