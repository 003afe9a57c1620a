// The public view: the map and the AQI.

import { fill, h } from "./dom.js";
import { median, setClock, when } from "./format.js";
import { baseMap } from "./map/base.js";
import { cellLayer, gridBounds } from "./map/cells.js";
import { key, legend } from "./map/legend.js";
import { airScale } from "./scales.js";

const EVERY_MS = 300e3;

const load = async (name) => (await fetch(`public/${name}`)).json();
let paint;

async function draw() {
  const found = await load("map.json");
  if (!found.grid) return fill(document.querySelector("#summary"), "There is no map at the moment.");
  setClock(found.timezone);
  if (!paint) {
    const map = baseMap(document.querySelector("#map"), found, load("streets.geojson"));
    paint = cellLayer(map.fitBounds(gridBounds(found.grid)), found.tile_url ? 0.65 : 0.85);
  }
  const [scale, typical] = [airScale(found.standard), median(found.aqi)];
  const worst = found.aqi.reduce((most, value) => Math.max(most, value ?? -1), -1);
  const doubtful = found.unconfirmed_cells.length > 0;
  paint(found.grid, found.aqi, scale, found.unconfirmed_cells);
  fill(document.querySelector("#legend"), legend(scale, found.standard.title), doubtful && key([["unconfirmed", "Unconfirmed: one sensor reads high, which may be a local event or a fault"]]));
  fill(
    document.querySelector("#summary"),
    typical != null && [h("strong", scale.bandOf(typical).label), `, with a typical AQI of ${Math.round(typical)}. `],
    typical != null && scale.bandOf(worst).label !== scale.bandOf(typical).label && [
      "The worst place is ", h("strong", scale.bandOf(worst).label), `, at ${Math.round(worst)}`,
      found.unconfirmed_cells.some((cell) => found.aqi[cell] === worst) ? ", which is unconfirmed. " : ". ",
    ],
    h("span.quiet", `For the hour from ${when(found.time)}, ${found.timezone}.`, found.basis === "uncorrected" && " It rests on uncorrected low-cost sensors."),
  );
}

draw();
setInterval(draw, EVERY_MS);
