// Nodes on the map, drawn on a canvas so that ten thousand stay quick.

import { h } from "../dom.js";
import { inkOn } from "../scales.js";
import { located, onMap } from "./network.js";
import { townSigns } from "./towns.js";

const PIXELS_FOR_A_NUMBER = 7000; // With less of the map than this to each node in view, numbers would collide.
const NUMBER_RADIUS = 12;
const FONT = `600 10.5px ${getComputedStyle(document.body).fontFamily}`;

const Dot = L.CircleMarker.extend({
  _updatePath() {
    L.CircleMarker.prototype._updatePath.call(this);
    const [{ text, fillColor }, { _ctx: pen, _drawing: drawing }] = [this.options, this._renderer];
    if (!text || !drawing) return;
    Object.assign(pen, { font: FONT, fillStyle: inkOn(fillColor), textAlign: "center", textBaseline: "middle" });
    pen.fillText(text, this._point.x, this._point.y + 0.5, 20);
  },
});

const plain = ({ name }) => ({ colour: "#5b6a6f", label: name });

/** The nodes that show their number. Of two that would overlap, the higher value does. */
function withRoom(map, nodes, look) {
  const [taken, found, side] = [new Map(), new Set(), 2 * NUMBER_RADIUS + 2];
  const fits = ({ value, unconfirmed }) => Math.abs(value) < (unconfirmed ? 9999.5 : 999.5);
  const valued = nodes.map((node) => [node, look(node)]).filter(([, shown]) => fits(shown));
  for (const [node] of valued.sort((a, b) => b[1].value - a[1].value)) {
    const point = map.project(onMap(map, node));
    const { x, y } = point.divideBy(side).floor();
    const around = [-1, 0, 1].flatMap((right) => [-1, 0, 1].flatMap((down) => taken.get(`${x + right} ${y + down}`) ?? []));
    if (around.some((other) => other.distanceTo(point) < side)) continue;
    taken.set(`${x} ${y}`, [...taken.get(`${x} ${y}`) ?? [], point]);
    found.add(node);
  }
  return found;
}

/** Returns `draw(nodes, look)`, where `look(node)` gives {colour, value, label, unconfirmed}. With no colour, it is hollow. */
export function nodeLayer(map, onclick) {
  const [group, renderer] = [L.featureGroup().addTo(map), L.canvas({ pane: "nodes", tolerance: 3 })];
  group.bindTooltip((dot) => h("span", dot.options.label), { direction: "top", offset: [0, -8] });
  if (onclick) group.on("click", ({ propagatedFrom }) => onclick(propagatedFrom.options.node));
  const showTowns = townSigns(map);
  let [dots, shown] = [new Map(), [[], plain]];

  function draw(nodes, look = plain) {
    shown = [nodes, look];
    showTowns(nodes, look);
    const [before, view, { x, y }] = [dots, map.getBounds(), map.getSize()];
    const room = (x * y) / located(nodes).filter((node) => view.contains(onMap(map, node))).length;
    const size = room > 2000 ? 6.5 : room > 200 ? 4 : 2;
    map.getContainer().classList.toggle("crowded", size === 2);
    dots = new Map();
    const inFront = [];
    const numbered = room > PIXELS_FOR_A_NUMBER ? withRoom(map, located(nodes), look) : new Set();
    for (const node of located(nodes)) {
      const { colour, value, label, unconfirmed } = look(node);
      const text = numbered.has(node) ? String(Math.round(value)) : "";
      const dot = before.get(node.name) ?? new Dot(onMap(map, node), { renderer, bubblingMouseEvents: !onclick }).addTo(group);
      dots.set(node.name, dot.setLatLng(onMap(map, node)).setStyle({
        node, label, text, radius: text ? NUMBER_RADIUS : colour ? size : 0.7 * size, weight: size / 3.5,
        color: unconfirmed ? "#1d2a2e" : colour ? "#fff" : "#8b979a", dashArray: unconfirmed ? "3 3" : null,
        fillColor: colour ?? "#fff", fillOpacity: 1,
      }));
      if (unconfirmed || text) inFront.push(dot);
    }
    for (const dot of inFront.sort((a, b) => a.options.radius - b.options.radius)) dot.bringToFront();
    for (const [name, dot] of before) if (!dots.has(name)) group.removeLayer(dot);
  }

  map.on("zoomend resize", () => draw(...shown));
  return draw;
}
