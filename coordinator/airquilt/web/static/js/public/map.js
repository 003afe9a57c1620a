// The residents' map: its layers and their legend, the public sensors, and the chosen place.

import { fill, h } from "../dom.js";
import { baseMap, control } from "../map/base.js";
import { cellLayer, gridBounds } from "../map/cells.js";
import { load } from "./air.js";
import { chip, felt, HEAT, NOISE } from "./scales.js";
import { site, t } from "./words.js";

const NO_STREETS = { features: [] };
const DETAIL_ZOOMS = 1; // This much closer than the first view, all streets are loaded.

const element = document.querySelector("#map");
let sketch, streets;

export const streetSketch = () => (sketch ??= load("sketch.geojson").catch(() => NO_STREETS));

/** The whole town's at once, so that the request says nothing of a place. */
export function allStreets() {
  return streets ??= streetSketch().then((found) => (found.whole ? found : load("streets.geojson").catch(() => (streets = null) ?? found)));
}

/** The middle of a cell. */
export function middleOf(grid, cell) {
  for (const { south, west, rows, columns, lat_step, lon_step } of [grid, ...grid.others]) {
    if (cell < rows * columns) return { lat: south + (Math.floor(cell / columns) + 0.5) * lat_step, lon: west + ((cell % columns) + 0.5) * lon_step };
    cell -= rows * columns;
  }
}

function layersOf({ index, values, scale, unconfirmed, pollutants }) {
  const heat = values.temperature?.map((value, at) => (value == null ? null : felt(value, values.heat_index?.[at])));
  return [["air", pollutants.length > 0 && index, scale, unconfirmed], ["heat", heat, HEAT, []], ["noise", values.noise, NOISE, []]]
    .filter(([, values]) => values).map(([name, values, scale, unconfirmed]) => ({ name, values, scale, unconfirmed }));
}

const icon = (content, size) => L.divIcon({ html: content, className: "", iconSize: size });

const showTown = (map, town) => map.fitBounds(gridBounds(town).pad(-0.06), { animate: false });

/** The map opens on one town, and nothing else would show that there are more. */
function addTownButton(map, towns) {
  const onclick = () => {
    const away = towns.map((town) => gridBounds(town).getCenter().distanceTo(map.getCenter()));
    showTown(map, towns[(away.indexOf(Math.min(...away)) + 1) % towns.length]);
  };
  const button = h("button", { type: "button", onclick }, t.map.next_town);
  L.DomEvent.disableClickPropagation(button);
  control(button, "topright").addTo(map);
}

export function residentsMap(first, choose) {
  const names = first.named.filter(({ kind }) => kind === "district").map(({ name, lat, lon }) => [name, "area", lat, lon, 0]);
  const map = baseMap(element, { ...site, names }, site.tile_url ? Promise.resolve(NO_STREETS) : streetSketch());
  showTown(map, first.grid);
  if (first.grid.others.length) addTownButton(map, [first.grid, ...first.grid.others]);
  const [paint, sensors, ring] = [cellLayer(map, site.tile_url ? 0.45 : 0.6), L.layerGroup().addTo(map), L.layerGroup().addTo(map)];
  for (const way of ["in", "out"]) Object.assign(element.querySelector(`.leaflet-control-zoom-${way}`), { title: t.map[`zoom_${way}`], ariaLabel: t.map[`zoom_${way}`] });
  const detailZoom = map.getZoom() + DETAIL_ZOOMS;
  const addDetail = () => {
    if (map.getZoom() < detailZoom) return;
    map.off("zoomend", addDetail);
    allStreets().then(map.showStreets);
  };
  if (!site.tile_url) map.on("zoomend", addDetail);
  const pick = ({ lat, lng }, how) => choose({ title: t.place.picked, lat, lon: lng }, how);
  map.on("click", ({ latlng }) => pick(latlng, { tapped: true }));
  map.on("keypress", ({ originalEvent: { key, target } }) => key === "Enter" && target === element && pick(map.getCenter()));

  let chosen;
  const show = (air) => {
    const layers = layersOf(air);
    const buttons = layers.map((layer) => h("button", { type: "button", onclick: () => use(layer) }, t.map[layer.name]));
    const use = ({ name, values, scale, unconfirmed }) => {
      chosen = name;
      buttons.forEach((button, at) => (button.ariaPressed = String(layers[at].name === name)));
      paint(air.grid, values, scale, unconfirmed);
      const shown = air.named.filter(({ kind, place }) => kind === "sensor" && values[place] != null);
      sensors.clearLayers();
      // They are in the list below the map too, which is how a keyboard reaches them.
      for (const sensor of shown) {
        L.marker(sensor, { icon: icon(h(".sensor", chip(scale, values[sensor.place])), [34, 24]), title: sensor.name, keyboard: false })
          .on("click", () => choose({ ...sensor, title: sensor.name }, { tapped: true })).addTo(sensors);
      }
      fill(
        document.querySelector("#legend"),
        scale.bands.map(({ colour, label, range }) => h("li", h("i", { style: { background: colour } }), h("span", label, " ", h("small", range)))),
        unconfirmed.length > 0 && h("li", h("i.unconfirmed"), t.map.unconfirmed),
        shown.length > 0 && h("li", h("i.round"), t.map.sensor),
      );
    };
    fill(document.querySelector("#layers"), layers.length > 1 && buttons);
    if (layers.length) use(layers.find(({ name }) => name === chosen) ?? layers[0]);
  };

  const mark = (choice, { move }) => {
    ring.clearLayers();
    if (!choice) return;
    const { lat, lon, kind, bounds } = choice;
    if (kind !== "sensor") ring.addLayer(L.marker([lat, lon], { icon: icon(h(".here"), [22, 22]), keyboard: false, interactive: false }));
    if (move && bounds) map.fitBounds([bounds.slice(0, 2), bounds.slice(2)], { animate: false });
    else if (move) map.setView([lat, lon], Math.min(detailZoom + 1.5, 16), { animate: false });
  };
  return { show, mark };
}
