// A node's chart, with the means to move through time and to exclude a period.

import { get } from "../api.js";
import { seriesChart } from "../charts/series.js";
import { fill, h } from "../dom.js";
import { DAY, HOUR, iso, ms, period, quantityName, unit } from "../format.js";
import { button, quiet, refill, segments } from "../ui.js";
import { latestOnly, remember } from "../visit.js";
import { judge } from "./node_actions.js";

const SPANS = [[2, "2 days"], [7, "Week"], [30, "Month"], [365, "Year"]];

/** `view` has `quantity`, and may have `from` and `to`. Returns the element and `show(changes)`. */
export function nodeChart(node, view, onforecast) {
  const [title, controls, chart, selection] = [h("h2"), h(".row"), h("div"), h(".row.spread")];
  const load = () => Promise.all([
    get("node/series", { node: node.name, ...view }),
    node.site ? get("forecasts", { site: node.site, quantity: view.quantity }) : [],
  ]);
  const reload = latestOnly(load, ([series, rows]) => {
    const forecast = rows.filter((row) => row.node === node.name);
    const [from, to] = [ms(series.from), ms(series.from) + series.raw.length * HOUR];
    fill(title, quantityName(series.quantity), series.unit && h("span.quiet", ` ${unit(series.unit)}`));
    refill(controls, navigation(from, to));
    fill(chart, seriesChart(series, { forecast, height: 300, onselect }));
    offer(quiet("Drag over a period to zoom in on it, or to exclude it."));
    onforecast(forecast);
  });

  function show(changes = {}) {
    Object.assign(view, changes);
    remember("node", { node: node.name, ...view });
    return reload();
  }

  const between = (from, to) => show({ from: iso(from), to: iso(to) });

  function navigation(from, to) {
    const step = (label, sign, by, disabled) => h("button", { ariaLabel: label, title: label, disabled, onclick: () => between(from + by, to + by) }, sign);
    const newest = ms(node.hours_to);
    return [
      step("Earlier", "←", from - to, from <= ms(node.hours_from)),
      segments("Period", SPANS, (to - from) / DAY, (days) => between(newest - days * DAY, newest)),
      step("Later", "→", Math.min(to - from, newest - to), to >= newest),
    ];
  }

  function onselect(left, right) {
    const [from, to] = [Math.round(left / HOUR) * HOUR, (Math.round(right / HOUR) + 1) * HOUR];
    offer(h("strong", period(from, to)), { from, to });
  }

  function offer(about, chosen) {
    const what = { node: node.name, quantities: view.quantity === "aqi" ? [] : [view.quantity], ...chosen };
    fill(selection, about, h(
      ".row",
      chosen && button("Zoom in", () => between(chosen.from, chosen.to)),
      button("Exclude", () => judge("exclude", what)),
      button("Restore", () => judge("restore", what)),
    ));
  }

  return { element: h("section.card", h(".row.spread", title, controls), chart, selection), show };
}
