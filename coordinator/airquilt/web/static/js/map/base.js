// A Leaflet map with a scale and credits. Leaflet reads strings as markup, so it is only ever given elements.

import { h } from "../dom.js";
import { drawStreets } from "./streets.js";

const PANES = { cells: 250, streets: 300, nodes: 450 };

/** `element` must be in the document. `settings` has `tile_url`, `tile_credit` and the feeds' `credits`; `streets` is a promise. */
export function baseMap(element, settings, streets) {
  const map = L.map(element, {
    attributionControl: false, preferCanvas: true, zoomSnap: 0.25, minZoom: 1, maxZoom: 19, zoomAnimation: false,
  });
  map.setView([20, 0], 1);
  for (const [name, zIndex] of Object.entries(PANES)) map.createPane(name).style.zIndex = zIndex;
  L.control.scale({ imperial: false }).addTo(map);
  const credit = h(".credit", settings.tile_url && settings.tile_credit);
  for (const { text, link } of settings.credits ?? []) credit.append(" ", h("a", { href: link, target: "_blank", rel: "noreferrer" }, text), ".");
  Object.assign(L.control({ position: "bottomright" }), { onAdd: () => credit }).addTo(map);
  if (settings.tile_url) {
    L.tileLayer(settings.tile_url, { maxZoom: 19, referrerPolicy: "strict-origin" }).addTo(map);
  }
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
  const streetsDrawn = streets.then((found) => {
    if (removed || !found.features.length) return null;
    if (!credit.textContent.includes(found.credit)) credit.append(` ${found.credit}`);
    return drawStreets(map, found, !settings.tile_url);
  });
  return Object.assign(map, { streetsDrawn });
}
