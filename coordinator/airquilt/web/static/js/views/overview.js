// The air now, what needs attention, and the map.

import { answerOrWhyNot } from "../answers.js";
import { allNodes, get } from "../api.js";
import { fill, h } from "../dom.js";
import { HOUR, amount, inOrder, iso, ms, quantityName, unit } from "../format.js";
import { quantitySelect } from "../forms.js";
import { cellLayer } from "../map/cells.js";
import { key, legend } from "../map/legend.js";
import { networkMap, onPick, pin, showAll } from "../map/network.js";
import { nodeLayer } from "../map/nodes.js";
import { lookFrom, viewpointOf } from "../map/viewpoint.js";
import { basisLine } from "../parts/basis.js";
import { periodOverview } from "../parts/period_map.js";
import { pointCard } from "../parts/point.js";
import { airCard, attentionCard, networkCard } from "../parts/summary.js";
import { timeline } from "../parts/timeline.js";
import { welcome } from "../parts/welcome.js";
import { periodControl, periodName } from "../period.js";
import { doubtScale, valueScale } from "../scales.js";
import { onNewCycle, status, waitingFor } from "../status.js";
import { quiet, refill, segments } from "../ui.js";
import { every, go, latestOnly, onLeave, redraw, remember } from "../visit.js";

const REFRESH_S = 20;
const SLIDER_HOURS = 24;
const KEY = [["inferred", "Inferred"], ["absent", "No value in use"], ["advised", "Advised site"]];

const surgeLine = (names) => names && h(
  "p.notice.warn",
  `The air has suddenly turned bad at ${names.length > 3 ? `${names.length} nodes` : names.join(", ")}. There the map shows the last minutes' readings.`,
);

export default async function overview(root, asked) {
  if (!status.nodes) {
    onNewCycle(redraw);
    return fill(root, welcome());
  }
  if (periodName()) return periodOverview(root, asked);
  const quantities = inOrder(status.maps);
  const view = { quantity: quantities.includes(asked.quantity) ? asked.quantity : quantities[0], doubt: asked.show === "uncertainty", time: ms(asked.hour) || null };
  const [mapElement, legendPlace, pointPlace, cards] = [h(".map"), h(".legend"), h(".stack"), h(".stack")];
  const [airPlace, keyPlace] = [h(".stack.air"), h("div")];
  let [nodes, hour, place, newestAir] = [[], null, null, null];

  const loadHour = latestOnly(() => get("map", { quantity: view.quantity, time: view.time && iso(view.time) }), (found) => {
    hour = found;
    slider.show(hour);
    paint();
    if (place) loadPoint();
  });
  const change = (changes) => {
    Object.assign(view, changes);
    keepInAddress();
    return loadHour();
  };
  let viewpoint = asked.map;
  const keepInAddress = () => remember("", { quantity: view.quantity, show: view.doubt ? "uncertainty" : null, hour: view.time && iso(view.time), map: viewpoint });
  const slider = timeline((time) => change({ time }));
  const head = view.quantity
    ? [
      quantitySelect(quantities, view.quantity, (quantity) => change({ quantity })),
      segments("What to show", [[false, "Estimate"], [true, "Uncertainty"]], view.doubt, (doubt) => change({ doubt })),
      h("p.quiet.wide-only", "Click anywhere for the estimate there."),
    ]
    : quiet(waitingFor("maps"));
  fill(root, h(
    ".with-side.overview",
    h("section.card.flush", { ariaLabel: "Map" },
      h(".map-head", periodControl(), head), mapElement,
      view.quantity && [h(".map-foot", slider.element), h(".map-foot", legendPlace, keyPlace)]),
    h("aside.stack", pointPlace, airPlace, cards),
  ));

  const map = networkMap(mapElement);
  const [paintCells, drawNodes] = [cellLayer(map, status.tile_url ? 0.65 : 0.9), nodeLayer(map, openNode)];
  const [pins, ring] = [L.layerGroup().addTo(map), L.layerGroup().addTo(map)];

  function openNode({ name }) {
    go("node", { node: name, quantity: view.quantity });
  }

  function paint() {
    if (!hour) return drawNodes(nodes);
    const scale = valueScale(hour.quantity, hour.standard);
    const shown = view.doubt ? doubtScale(hour.quantity, hour.standard) : scale;
    const halfWidths = () => hour.high.map((high, cell) => (high == null ? null : (high - hour.low[cell]) / 2));
    paintCells(hour.grid, view.doubt ? halfWidths() : hour.mean, shown, hour.unconfirmed_cells);
    const title = (hour.quantity === "aqi" ? hour.standard.title : `${quantityName(hour.quantity)}, ${unit(hour.unit)}`)
      + (hour.basis === "uncorrected" ? ", uncorrected" : "");
    fill(legendPlace, legend(shown, view.doubt ? `${title}: the 90% interval` : title));
    const unconfirmed = new Set(hour.unconfirmed_nodes);
    fill(keyPlace, key([["measured", hour.time > hour.now ? "Node's forecast" : "Measured"], ...KEY, ...(unconfirmed.size ? [["unconfirmed", "Unconfirmed"]] : [])]), surgeLine(hour.surging_nodes), basisLine(hour.stations));
    const values = new Map(Object.entries(hour.nodes));
    return drawNodes(nodes, ({ name, state }) => {
      const value = values.get(name);
      if (value == null) return { label: `${name}: ${["online", "imported"].includes(state) ? "no value in use" : state}` };
      const label = `${name}: ${amount(value, hour.unit)}${unconfirmed.has(name) ? ", unconfirmed" : ""}`;
      return view.doubt ? { colour: "#5b6a6f", label } : { colour: scale.colour(value), value, label, unconfirmed: unconfirmed.has(name) };
    });
  }

  const loadPoint = latestOnly(() => answerOrWhyNot(pointPlace, "map/point", { quantity: view.quantity, ...place }), (point) => {
    if (!place) fill(pointPlace);
    else if (point) fill(pointPlace, pointCard(place, point, hour, () => choose(null)));
  });

  async function choose(chosen) {
    place = chosen;
    ring.clearLayers();
    if (!place) return fill(pointPlace);
    ring.addLayer(pin(map, place, "", "here"));
    await loadPoint();
    return pointPlace.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  async function refresh() {
    newestAir ??= quantities.includes("aqi") ? get("map", { quantity: "aqi" }).catch(() => (newestAir = null)) : null;
    const [found, alerts, advice, air] = await Promise.all([allNodes(), get("alerts", { state: "open" }), get("advice"), newestAir]);
    nodes = found;
    refill(airPlace, airCard(nodes, air), attentionCard(alerts));
    refill(cards, networkCard(nodes, advice));
    pins.clearLayers();
    for (const site of advice.filter(({ rank }) => rank)) pins.addLayer(pin(map, site, site.rank, "", site.reason));
    paint();
    // Sudden bad air reaches the map between cycles.
    if (hour && !view.time && (hour.surging_nodes || alerts.some(({ cause }) => cause === "surge"))) await loadHour();
  }

  onNewCycle(() => (newestAir = null));
  // An hour that a new cycle has left behind would have to be mapped afresh.
  onNewCycle(() => view.time && view.time <= ms(hour?.first) && (view.time = null));
  onNewCycle(() => (inOrder(status.maps).join() === quantities.join() ? Promise.all([refresh(), view.quantity && loadHour()]) : redraw()));
  // The hour in an old address may be one that the slider has left behind.
  if (view.time && view.time < ms(status.cycle?.hour) - (SLIDER_HOURS - 1) * HOUR) view.time = null;
  const firstHour = () => loadHour().catch((error) => (view.time ? change({ time: null }) : Promise.reject(error)));
  await Promise.all([refresh().then(() => lookFrom(map, viewpoint) || showAll(map, nodes)), view.quantity && firstHour()]);
  const onmove = () => {
    viewpoint = viewpointOf(map);
    keepInAddress();
  };
  map.on("moveend", onmove);
  onLeave(() => map.off("moveend", onmove));
  if (view.quantity) onPick(map, choose);
  every(REFRESH_S, refresh);
}
