// The fields that say where a node is, with a map to click.

import { allNodes } from "../api.js";
import { h } from "../dom.js";
import { check, field, numeric, suggesting } from "../forms.js";
import { networkMap, positionPicker, showAll } from "../map/network.js";
import { nodeLayer } from "../map/nodes.js";

/** Call `start` once `mapElement` is in the document. `siteField` is for a form that may name a site that exists. */
export function placeFields(mapElement, { lat, lon, indoor = false } = {}) {
  const [latField, lonField] = [numeric("lat", { value: lat, min: -90, max: 90 }), numeric("lon", { value: lon, min: -180, max: 180 })];
  const indoors = check("It is indoors", "indoor", indoor);
  let chosen = false;
  indoors.addEventListener("change", () => (chosen = true));
  const start = async () => {
    const [map, nodes] = [networkMap(mapElement), await allNodes()];
    showAll(map, nodes);
    nodeLayer(map)(nodes);
    positionPicker(map, latField, lonField);
  };
  // Until the user ticks or clears the box, it shows what the named site is.
  const siteField = (sites, more) => suggesting("site", sites.map(({ name }) => name), {
    ...more,
    oninput: ({ target }) => {
      if (!chosen) indoors.control.checked = sites.find(({ name }) => name === target.value.trim())?.indoor ?? indoor;
    },
  });
  return { fields: [h(".fields.pair", field("Latitude", latField), field("Longitude", lonField)), indoors], siteField, start };
}

export const referenceCheck = (reference) => check("It is a reference instrument", "reference", reference);
