// The operator's map: its extent, numbered pins, and picking a place by pointer or keyboard.

import { call, url } from "../api.js";
import { h } from "../dom.js";
import { median } from "../format.js";
import { may, status } from "../status.js";
import { onLeave } from "../visit.js";
import { baseMap } from "./base.js";
import { addSearch, offerTiles } from "./bearings.js";

const NO_STREETS = { features: [] };
const STRAY_DEGREES = 0.5;
let streets;

export function forgetStreets() {
  streets = null;
}

export function networkMap(element) {
  if (status.streets) streets ??= call("GET", url("streets.geojson")).catch(() => forgetStreets() ?? NO_STREETS);
  const map = baseMap(element, status, streets ?? Promise.resolve(NO_STREETS));
  if (!element.matches(".small")) {
    if (!status.streets && !status.tile_url && may("admin")) offerTiles(map);
    streets?.then(({ names }) => names?.length && element.isConnected && addSearch(map, names));
  }
  // Leaflet may have a frame pending, which would fail on a map that has gone.
  onLeave(() => setTimeout(() => map.remove(), 1000));
  return map;
}

export const located = (places) => places.filter(({ lat }) => lat != null);

/** Across the date line, a place is drawn on the side that the map is looking at. */
const near = (lon, middle) => lon + 360 * Math.round((middle - lon) / 360);
export const onMap = (map, { lat, lon }) => [lat, near(lon, map.getCenter().lng)];

/** Shows these places, less any stray; with none, the streets. */
export function showAll(map, places) {
  const all = located(places);
  if (!all.length) return map.streetsDrawn.then((bounds) => bounds && map.fitBounds(bounds));
  const points = all.map(({ lat, lon }) => [lat, near(lon, all[0].lon)]);
  const middle = [0, 1].map((axis) => median(points.map((point) => point[axis])));
  const away = points.map(([lat, lon]) => Math.hypot(lat - middle[0], lon - middle[1]));
  const reach = Math.max(STRAY_DEGREES, 10 * median(away));
  return map.fitBounds(points.filter((_, at) => away[at] <= reach), { padding: [28, 28], maxZoom: 15, animate: false });
}

export function pin(map, place, content, look = "", label = "") {
  const icon = L.divIcon({ html: h(`.pin.${look}`, [content]), className: "", iconSize: [22, 22] });
  const marker = L.marker(onMap(map, place), { icon, keyboard: false, interactive: Boolean(label), bubblingMouseEvents: true });
  return label ? marker.bindTooltip(h("span", label), { direction: "top", offset: [0, -10] }) : marker;
}

/** A click picks that place, and Enter picks the middle of the map. */
export function onPick(map, work) {
  const pick = (point) => work({ lat: +point.lat.toFixed(5), lon: +point.wrap().lng.toFixed(5) });
  const element = map.getContainer();
  element.classList.add("pointing");
  Object.assign(element, { role: "application", ariaLabel: "Map. Arrow keys move it, and Enter picks its middle." });
  map.on("click", ({ latlng }) => pick(latlng));
  map.on("keypress", ({ originalEvent: { key, target } }) => key === "Enter" && target === element && pick(map.getCenter()));
}

/** Keeps a ring on the map and the two fields in step. */
export function positionPicker(map, latField, lonField) {
  const ring = L.layerGroup().addTo(map);
  const show = (pan) => {
    const place = { lat: latField.valueAsNumber, lon: lonField.valueAsNumber };
    ring.clearLayers();
    if (!(Math.abs(place.lat) <= 90 && Math.abs(place.lon) <= 180)) return;
    ring.addLayer(pin(map, place, "", "here"));
    if (pan) map.panInside(onMap(map, place), { padding: [40, 40] });
  };
  onPick(map, ({ lat, lon }) => {
    [latField.value, lonField.value] = [lat, lon];
    show(false);
  });
  for (const each of [latField, lonField]) each.addEventListener("change", () => show(true));
  show(true);
}
