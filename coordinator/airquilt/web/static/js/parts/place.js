// The fields that say where a node is, with a map to click.

import { get } from "../api.js";
import { h } from "../dom.js";
import { check, field, numeric } from "../forms.js";
import { networkMap, positionPicker, showAll } from "../map/network.js";
import { nodeLayer } from "../map/nodes.js";

/** Call `start` once `mapElement` is in the document. */
export function placeFields(mapElement, { lat, lon, reference = false, indoor = false } = {}) {
  const [latField, lonField] = [numeric("lat", { value: lat, min: -90, max: 90 }), numeric("lon", { value: lon, min: -180, max: 180 })];
  const start = async () => {
    const [map, nodes] = [networkMap(mapElement), await get("nodes", { latest: false })];
    showAll(map, nodes);
    nodeLayer(map)(nodes);
    positionPicker(map, latField, lonField);
  };
  const fields = [
    h(".fields.pair", field("Latitude", latField), field("Longitude", lonField)),
    h(".stack.tight", check("It is a reference instrument", "reference", reference), check("It is indoors", "indoor", indoor)),
  ];
  return { fields, start };
}
