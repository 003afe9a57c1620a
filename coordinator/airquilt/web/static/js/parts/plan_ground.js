// Where a plan may put sensors: an area that is drawn or uploaded, and files of candidates and targets.

import { upload } from "../api.js";
import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { file } from "../forms.js";
import { onMap, onPick } from "../map/network.js";
import { button, quiet, refill, toast } from "../ui.js";

const OUTLINE = { color: "#14706b", weight: 2, dashArray: "6 5", fillOpacity: 0.04, interactive: false };
const MOST_DOTS = 5000;

/**
 * Edits `plan.area`, `plan.candidates` and `plan.targets`. Drawing is steered from `toolbar`, over the map.
 * Returns its `element`, and `finishDrawing`, which takes an outline that is still open as the area.
 */
export function groundFields(map, toolbar, plan) {
  const [element, layer] = [h("ul.list"), L.featureGroup().addTo(map)];
  let corners = null;

  function picker(label, read) {
    const input = file("", { hidden: true, ariaLabel: label, onchange: async () => {
      await read({ file: input.files[0] }).finally(draw);
      map.fitBounds(layer.getBounds(), { padding: [20, 20], maxZoom: 15 });
    } });
    return [input, button("Upload", () => input.click())];
  }

  const places = (name) => async (body) => {
    const { places: found, notes } = await upload("plan/places", body);
    plan[name] = found;
    if (notes.length) toast(notes.join(" "));
  };
  const clear = (name, value) => button("Clear", () => set(name, value));
  const row = (title, about, ...actions) => h("li.ranked.plain", h("div", h("h3", title), quiet(about)), h(".row", actions));

  function set(name, value) {
    [plan[name], corners] = [value, null];
    draw();
  }

  function startDrawing() {
    corners = [];
    draw();
    map.getContainer().scrollIntoView({ block: "nearest" });
  }

  function finishDrawing() {
    if (!corners) return;
    if (corners.length < 3) throw new Error("the outline needs three corners; click more of them, or cancel it");
    set("area", { type: "Polygon", coordinates: [[...corners, corners[0]].map(({ lat, lon }) => [lon, lat])] });
  }

  function draw() {
    const { area, candidates, targets } = plan;
    refill(
      element,
      row("Area", area ? "As outlined" : "Around the sensors", button("Draw", startDrawing),
        area ? clear("area", null) : picker("Area file", async (body) => set("area", await upload("plan/area", body)))),
      row("Candidates", candidates.length ? count(candidates.length, "place") : "Anywhere in the area",
        candidates.length ? clear("candidates", []) : picker("Candidates file", places("candidates"))),
      row("Where the map matters", targets.length ? count(targets.length, "place") : "Everywhere alike",
        targets.length ? clear("targets", []) : picker("Targets file", places("targets"))),
    );
    layer.clearLayers();
    if (corners) L.polygon(corners.map((corner) => onMap(map, corner)), OUTLINE).addTo(layer);
    else if (area) L.geoJSON(area, OUTLINE).addTo(layer);
    const dots = [[corners ?? [], "#14706b", 4], [candidates, "#14706b", 2.5], [targets, "#c77700", 2]];
    for (const [list, fillColor, radius] of dots) {
      for (const place of list.slice(0, MOST_DOTS)) {
        L.circleMarker(onMap(map, place), { radius, fillColor, fillOpacity: 0.8, stroke: false, interactive: false }).addTo(layer);
      }
    }
    map.getContainer().classList.toggle("pointing", Boolean(corners));
    map.doubleClickZoom[corners ? "disable" : "enable"]();
    fill(toolbar, corners && [
      h("strong", "Click the area's corners."),
      h("button.primary", { disabled: corners.length < 3, onclick: finishDrawing }, "Finish"),
      button("Cancel", () => set("area", area)),
    ]);
  }

  onPick(map, (corner) => corners?.push(corner) && draw());
  draw();
  return { element, finishDrawing };
}
