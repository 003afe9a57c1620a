// A node's chart, with the means to choose a period and to exclude one.

import { get } from "../api.js";
import { seriesChart } from "../charts/series.js";
import { fill, h } from "../dom.js";
import { HOUR, iso, ms, period, quantityName, unit } from "../format.js";
import { sentence } from "../messages.js";
import { periodByItsEnds, periodControl } from "../period.js";
import { may } from "../status.js";
import { button, notice, quiet, refill } from "../ui.js";
import { goToPeriod, latestOnly, remember } from "../visit.js";
import { judge } from "./node_actions.js";

/** It shows `view.quantity`, in the period of the address. Returns the element and `show(changes)`. */
export function nodeChart(node, view, onforecast) {
  const [title, chart, selection] = [h("h2"), h("div"), h(".row.spread")];
  let chosen; // It outlasts a new cycle, and a change of quantity.
  const drawn = () => chosen && { from: chosen.from - HOUR / 2, to: chosen.to - HOUR / 2 };
  const load = () => Promise.all([
    get("node/series", { node: node.name, quantity: view.quantity, ...periodByItsEnds() }),
    node.site ? get("forecasts", { site: node.site, quantity: view.quantity }) : [],
  ]);
  const reload = latestOnly(load, ([series, rows]) => {
    const forecast = rows.filter((row) => row.node === node.name);
    fill(title, quantityName(series.quantity), series.unit && h("span.quiet", ` ${unit(series.unit)}`));
    fill(chart, seriesChart(series, { forecast, height: 300, onselect, selected: drawn() }));
    offer();
    onforecast(forecast);
  });

  function show(changes = {}) {
    Object.assign(view, changes);
    remember("node", { node: node.name, quantity: view.quantity });
    return reload().catch((error) => {
      if (error.status !== 400) throw error;
      fill(chart, notice(sentence(error.message), "warn"));
    });
  }

  function onselect(left, right) {
    const [from, to] = [Math.round(left / HOUR) * HOUR, Math.min((Math.round(right / HOUR) + 1) * HOUR, ms(node.hours_to))];
    chosen = from < to ? { from, to } : undefined;
    offer(!chosen && "Those hours have no readings yet.");
    return drawn();
  }

  function offer(hint) {
    const about = chosen ? h("strong", period(chosen.from, chosen.to)) : quiet(hint || `Drag over a period to zoom in on it${may("editor") ? ", or to exclude it" : ""}.`);
    const what = { node: node.name, quantities: view.quantity === "aqi" ? [] : [view.quantity], ...chosen };
    refill(selection, about, h(
      ".row",
      chosen && button("Zoom in", () => goToPeriod({ from: iso(chosen.from), to: iso(chosen.to) })),
      may("editor") && [button("Exclude", () => judge("exclude", what)), button("Restore", () => judge("restore", what))],
    ));
  }

  return { element: h("section.card", h(".row.spread", title, periodControl({ usual: "Its last week" })), chart, selection), show };
}
