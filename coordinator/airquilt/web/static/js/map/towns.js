// Signposts to the towns that the map is not showing, each with its highest value, so that no bad air is out of sight.

import { h } from "../dom.js";
import { count, number } from "../format.js";
import { inkOn } from "../scales.js";
import { refill } from "../ui.js";
import { control } from "./base.js";
import { located, onMap, showAll } from "./network.js";

const SQUARE_DEGREES = 0.125; // Nodes in squares that touch are of one town, so a gap of about 25 km parts two.
const AROUND = [-1, 0, 1].flatMap((up) => [-1, 0, 1].map((right) => [up, right]));
const DIRECTIONS = ["north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"];
const MOST_SIGNS = 3;

/** Each is a list of nodes. */
function townsOf(nodes) {
  const width = SQUARE_DEGREES / Math.cos((nodes[0]?.lat * Math.PI) / 180);
  const squares = Map.groupBy(nodes, ({ lat, lon }) => [Math.floor(lat / SQUARE_DEGREES), Math.floor(lon / width)].join());
  const towns = [];
  for (const first of squares.keys()) {
    const town = new Set([first]);
    for (const square of town) {
      const [row, column] = square.split(",").map(Number);
      for (const next of AROUND.map(([up, right]) => [row + up, column + right].join())) if (squares.has(next)) town.add(next);
    }
    towns.push([...town].flatMap((square) => squares.get(square)));
    for (const square of town) squares.delete(square);
  }
  return towns;
}

function bearing(map, node) {
  const [from, to] = [map.getCenter(), L.latLng(onMap(map, node))];
  const { x, y } = map.project(to).subtract(map.project(from));
  return `${number(Math.round(from.distanceTo(to) / 1000))} km ${DIRECTIONS.at(Math.round((4 * Math.atan2(x, -y)) / Math.PI))}`;
}

/** Returns `show(nodes, look)`, which takes what a node layer draws. */
export function townSigns(map) {
  const element = h(".towns", { role: "group", ariaLabel: "Out of view", hidden: true });
  L.DomEvent.disableClickPropagation(element);
  control(element, "topright").addTo(map);
  let [all, towns, look] = [[], [], null];

  const go = (work) => () => {
    work();
    map.getContainer().focus({ preventScroll: true }); // The sign that had the focus is gone.
  };
  const sign = ({ town, worst: { node, value, colour, label, unconfirmed } }) => h(
    "button", { type: "button", title: label, onclick: go(() => showAll(map, town)) },
    value != null && h("span.chip", { style: { background: colour, color: inkOn(colour) } }, number(value)), " ",
    h("span", `${count(town.length, "node")}, ${bearing(map, node)}`, unconfirmed && ", unconfirmed"),
  );

  function draw() {
    const view = map.getBounds();
    const boundsOf = (nodes) => L.latLngBounds(nodes.map((node) => onMap(map, node)));
    const height = ({ value }) => value ?? -Number.MAX_VALUE;
    const hidden = towns.filter((town) => towns.length > 1 && !view.intersects(boundsOf(town)))
      .map((town) => ({ town, worst: town.map((node) => ({ node, ...look(node) })).reduce((a, b) => (height(b) > height(a) ? b : a)) }))
      .sort((a, b) => height(b.worst) - height(a.worst));
    const showEvery = () => map.fitBounds(boundsOf(located(all)), { padding: [28, 28], animate: false });
    const others = hidden.length > MOST_SIGNS && h("button", { type: "button", onclick: go(showEvery) }, `${count(hidden.length - MOST_SIGNS, "more place")}: show all`);
    refill(element, hidden.slice(0, MOST_SIGNS).map(sign), others);
    element.hidden = !hidden.length;
  }

  map.on("moveend", draw);
  return (nodes, given) => {
    if (nodes !== all) towns = townsOf(located(all = nodes));
    look = given;
    draw();
  };
}
