// A Leaflet map with a scale and credits. Leaflet reads strings as markup, so it is only ever given elements.

import { h } from "../dom.js";
import { labelLayer } from "./labels.js";
import { drawStreets } from "./streets.js";

const PANES = { cells: 250, streets: 300, labels: 350, nodes: 450 };
const OSM_LICENCE = "https://www.openstreetmap.org/copyright";

const outward = (href, text) => h("a", { href, target: "_blank", rel: "noreferrer" }, text);
const credited = (text) => (text.includes("OpenStreetMap") ? outward(OSM_LICENCE, text) : text);

export const control = (element, position) => Object.assign(L.control({ position }), { onAdd: () => element });

/**
 * `element` must be in the document, and `streets` is a promise.
 * `settings` has `tile_url`, `tile_credit`, the feeds' `credits`, and perhaps `names` to draw before those of the streets.
 */
export function baseMap(element, settings, streets) {
  const map = L.map(element, {
    attributionControl: false, preferCanvas: true, zoomSnap: 0.25, minZoom: 1, maxZoom: 19, zoomAnimation: false,
  });
  map.setView([20, 0], 1);
  for (const [name, zIndex] of Object.entries(PANES)) map.createPane(name).style.zIndex = zIndex;
  L.control.scale({ imperial: false }).addTo(map);
  const [credit, drawn, label] = [h(".credit"), L.layerGroup().addTo(map), labelLayer(map)];
  for (const { text, link } of settings.credits ?? []) credit.append(outward(link, text), ". ");
  control(credit, "bottomright").addTo(map);
  const owe = (text) => credit.textContent.includes(text) || credit.append(credited(text), " ");
  const ownNames = settings.names ?? [];
  let tiled = false;
  label(ownNames);
  /** OpenStreetMap's usage policy asks for a referrer, a visible credit, and no tile that is not looked at. */
  const showTiles = ({ tile_url, tile_credit }) => {
    tiled = true;
    drawn.clearLayers();
    label([]);
    L.tileLayer(tile_url, { maxZoom: 19, referrerPolicy: "strict-origin", updateWhenIdle: true }).addTo(map);
    owe(tile_credit);
  };
  if (settings.tile_url) showTiles(settings);
  // Leaflet focuses the map on a click too, which browsers take for the keyboard.
  element.addEventListener("keyup", () => element.classList.add("by-keys"));
  element.addEventListener("pointerdown", () => element.classList.remove("by-keys"));
  const resizing = new ResizeObserver(() => map.invalidateSize());
  resizing.observe(element);
  let removed = false;
  map.on("unload", () => {
    removed = true;
    resizing.disconnect();
  });
  /** Returns their bounds. Tiles have streets and names of their own. */
  const showStreets = (found) => {
    if (removed || !found.features.length) return null;
    owe(found.credit);
    const layer = drawStreets(found);
    if (!tiled) {
      drawn.clearLayers().addLayer(layer);
      label([...ownNames, ...found.names ?? []]);
    }
    return layer.getBounds();
  };
  return Object.assign(map, { showTiles, showStreets, streetsDrawn: streets.then(showStreets) });
}
