// The overview of a period: the map of its mean, of its days over a limit, or of each of its hours.

import { answerOrWhyNot } from "../answers.js";
import { url } from "../api.js";
import { fill, h } from "../dom.js";
import { LIMITS, amount, count, iso, ms, number, percent, position, quantityName, unit } from "../format.js";
import { quantitySelect, select } from "../forms.js";
import { cellAt, cellLayer } from "../map/cells.js";
import { key, legend } from "../map/legend.js";
import { networkMap, onPick, pin, showAll } from "../map/network.js";
import { nodeLayer } from "../map/nodes.js";
import { askedPeriod, periodControl } from "../period.js";
import { daysScale, doubtScale, spanScale, valueScale } from "../scales.js";
import { status } from "../status.js";
import { button, card, notice, quiet, segments } from "../ui.js";
import { go, remember } from "../visit.js";
import { comparable, episodesCard, meanCard } from "./period_cards.js";
import { player } from "./player.js";

const SHOWS = [["mean", "Mean"], ["days", "Days over"], ["hours", "Hour by hour"]];
const FILES = [["geotiff", "GeoTIFF"], ["netcdf", "NetCDF"], ["geojson", "GeoJSON"], ["xlsx", "Excel"]];
const HAS_LIMITS = ["pm25", "pm10", "no2", "o3", "so2", "co"];

const uncorrected = ({ basis }) => (basis === "uncorrected" ? ", uncorrected" : "");

export async function periodOverview(root, asked) {
  const show = SHOWS.some(([name]) => name === asked.show) ? asked.show : "mean";
  const view = { quantity: asked.quantity === "aqi" && show !== "hours" ? undefined : asked.quantity, show, limits: asked.limits, limit: asked.limit };
  const [head, progress, mapElement, foot, keyPlace] = [h(".row"), h(".stack.map-note"), h(".map"), h(".map-foot"), h(".map-foot")];
  const [pointPlace, side] = [h(".stack"), h(".stack")];
  const choose = (changes) => go("", { ...view, ...changes });
  let [picture, place, doubt] = [null, null, false];
  fill(root, h(
    ".with-side.overview",
    h("section.card.flush", { ariaLabel: "Map" }, h(".map-head", periodControl(), head), h(".map-frame", mapElement, progress), keyPlace),
    h("aside.stack", pointPlace, side),
  ));
  const map = networkMap(mapElement);
  const paintCells = cellLayer(map, status.tile_url ? 0.65 : 0.9);
  const drawNodes = nodeLayer(map, ({ name }) => go("node", { node: name, quantity: view.quantity }));
  const ring = L.layerGroup().addTo(map);

  /** A picture has the cells' `value`, `low` and `high`, its scales and titles, and the nodes with their looks. */
  function paint(next = picture) {
    if (!(picture = next)) return;
    const { grid, value, low, high, scale, title, nodes, marked } = picture;
    const shown = doubt ? picture.doubtScale : scale;
    paintCells(grid, doubt ? high.map((end, cell) => (end == null ? null : (end - low[cell]) / 2)) : value, shown, marked);
    const signs = [["measured", "Measured"], ["inferred", "Inferred"], ["absent", picture.absent], ...(marked.length ? [["unconfirmed", "Unconfirmed"]] : [])];
    fill(keyPlace, legend(shown, doubt ? `${title}: the 90% interval` : title), key(signs));
    drawNodes(nodes, ({ value: own, label, unconfirmed }) => (own == null || doubt
      ? { label, colour: own == null ? undefined : "#5b6a6f" }
      : { label, value: own, colour: scale.colour(own), unconfirmed }));
    fill(pointPlace, place && placeCard(picture, place, () => pick(null)));
  }

  function pick(chosen) {
    ring.clearLayers();
    if ((place = chosen)) ring.addLayer(pin(map, place, "", "here"));
    paint();
  }

  const measured = view.quantity === "aqi" ? undefined : view.quantity;
  const history = await answerOrWhyNot(progress, "history", { ...askedPeriod(), quantity: measured });
  if (!history) return fill(head, measured && button("Another quantity", () => choose({ quantity: undefined })));
  view.quantity ??= history.quantity;
  const quantities = [...(show === "hours" ? ["aqi"] : []), ...history.quantities];
  fill(
    head,
    quantitySelect(quantities, view.quantity, (quantity) => choose({ quantity, limit: undefined, at: asked.at })),
    segments("What to map", SHOWS, show, (chosen) => choose({ show: chosen })),
    segments("What to show", [[false, "Estimate"], [true, "Uncertainty"]], false, (chosen) => {
      doubt = chosen;
      paint();
    }),
  );
  fill(side, meanCard(history), episodesCard(history, 3));
  showAll(map, history.sites);
  onPick(map, pick);

  if (show === "hours") {
    let ready = {};
    const hours = player(ms(history.start), ms(history.end), async (time) => {
      const asIs = ms(ready.first) <= time && time <= ms(ready.last);
      fill(progress);
      const hour = await answerOrWhyNot(progress, "map", { quantity: view.quantity, time: iso(time), as_is: asIs });
      remember("", { ...view, at: asked.at = iso(time) });
      mapElement.classList.toggle("outdated", !hour);
      if (hour) paint(hourPicture(ready = hour, history.sites));
      return Boolean(hour);
    });
    keyPlace.before(fill(foot, hours.element));
    const drawn = await hours.show(ms(asked.at) || ms((!asked.play && history.episodes[0]?.peak) || history.start));
    if (drawn && asked.play) hours.run();
    return null;
  }
  const wanted = { ...askedPeriod(), quantity: view.quantity, limits: view.limits, limit: view.limit };
  if (show === "days") keyPlace.before(fill(foot, limitControls(view, choose)));
  const found = await answerOrWhyNot(progress, "map/period", wanted);
  if (!found) return null;
  const files = FILES.map(([format, name]) => h("a.button", { href: url("map/period/file", { ...wanted, format }), download: "" }, name));
  side.append(card("Download this map", h(".row", files)));
  if (show === "mean") return paint(meanPicture(found));
  if (found.days_over) return paint(daysPicture(found));
  return fill(progress, notice(`There is no whole day, or no daily limit for ${quantityName(found.quantity)}, to count by. Choose other limits, or type your own below.`, "warn"));
}

function limitControls({ quantity, limits = LIMITS[0][0], limit }, choose) {
  return h(
    ".row",
    HAS_LIMITS.includes(quantity) && select("limits", LIMITS, limits, {
      ariaLabel: "Limits", onchange: ({ target }) => choose({ limits: target.value, limit: undefined }),
    }),
    h("input", { type: "number", step: "any", value: limit, placeholder: "Your own daily limit", ariaLabel: "Your own daily limit", onchange: ({ target }) => choose({ limit: target.value }) }),
  );
}

/** A patchy site shows no value, since its mean is of other days than the map's. */
function sitesOf(found, valueOf, words) {
  const enough = comparable(found.sites);
  return found.sites.map((site, at) => ({
    ...site,
    name: site.node,
    value: enough(site) ? valueOf(site, at) : null,
    label: `${site.node}: ${words(valueOf(site, at))}, from ${percent(site.capture)} of the hours${site.unconfirmed ? ", partly unconfirmed" : ""}`,
  }));
}

function meanPicture(found) {
  const nodes = sitesOf(found, ({ mean }) => mean, (mean) => amount(mean, found.unit));
  return {
    ...found.mean, nodes, grid: found.grid, marked: found.unconfirmed_cells, unit: found.unit, absent: "Too few hours",
    title: `Mean ${quantityName(found.quantity)}, ${unit(found.unit)}${uncorrected(found)}`,
    scale: spanScale(found.quantity, found.mean.value), doubtScale: doubtScale(found.quantity),
  };
}

function daysPicture({ days_over: over, ...found }) {
  const nodes = sitesOf(found, (_, at) => over.of_sites[at], (days) => count(days, "day"));
  const limit = `${amount(over.limit, found.unit)}${over.limit_name && ` (${over.limit_name})`}`;
  return {
    ...over, nodes, grid: found.grid, marked: found.unconfirmed_cells, unit: `of ${count(over.days, "day")}`, absent: "Too few hours",
    title: `Days with ${quantityName(found.quantity)} over ${limit}, of ${over.days}${uncorrected(found)}`,
    scale: daysScale(over.value), doubtScale: doubtScale("days"),
  };
}

function hourPicture(hour, sites) {
  const places = hour.places ?? Object.fromEntries(sites.map(({ node, lat, lon }) => [node, [lat, lon]]));
  const [values, doubted] = [new Map(Object.entries(hour.nodes)), new Set(hour.unconfirmed_nodes)];
  const nodes = Object.entries(places).map(([name, [lat, lon]]) => ({
    name, lat, lon, value: values.get(name), unconfirmed: doubted.has(name),
    label: `${name}: ${values.has(name) ? amount(values.get(name), hour.unit) : "no value in use"}${doubted.has(name) ? ", unconfirmed" : ""}`,
  }));
  return {
    value: hour.mean, low: hour.low, high: hour.high, nodes, grid: hour.grid, marked: hour.unconfirmed_cells, unit: hour.unit, absent: "No value in use",
    title: `${hour.quantity === "aqi" ? hour.standard.title : `${quantityName(hour.quantity)}, ${unit(hour.unit)}`}${uncorrected(hour)}`,
    scale: valueScale(hour.quantity, hour.standard), doubtScale: doubtScale(hour.quantity, hour.standard),
  };
}

function placeCard({ grid, value, low, high, marked, unit: of }, place, onclose) {
  const cell = cellAt(grid, place);
  return h(
    "section.card",
    h(".row.spread", h("h2", `At ${position(place)}`), button("Close", onclose, "link")),
    value[cell] == null
      ? quiet("This place is too far from any sensor to say.")
      : h("div", h("p.figure", number(value[cell]), h("small", ` ${unit(of)}`)), quiet(`Nine times in ten between ${number(low[cell])} and ${number(high[cell])}.`)),
    marked.includes(cell) && notice("This rests on readings that are unconfirmed. They may be a local event or a fault.", "warn"),
  );
}
