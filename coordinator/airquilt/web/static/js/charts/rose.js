// A pollution rose: a petal for each wind, as long as it is frequent and coloured by its mean.

import { amount, percent } from "../format.js";

const COMPASS = [["N", 0, -108], ["E", 110, 4], ["S", 0, 116], ["W", -110, 4]];

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export function rose(sectors, unit, scale) {
  const winds = sectors.filter(({ direction }) => direction !== "calm");
  const most = Math.max(...winds.map(({ share }) => share));
  const petals = winds.flatMap(({ direction, share, mean, high_share: high }, at) => {
    if (!share) return [];
    const length = (100 * share) / most;
    const [left, right] = [at - 0.44, at + 0.44].map((turn) => (2 * Math.PI * turn) / winds.length).map((angle) => `${length * Math.sin(angle)} ${-length * Math.cos(angle)}`);
    const title = `From ${direction}, ${percent(share)} of the hours: ${amount(mean, unit)}, and ${percent(high)} of them in the top tenth`;
    return svg("path", { d: `M0 0L${left}A${length} ${length} 0 0 1 ${right}Z`, fill: scale.colour(mean) }, svg("title", {}, title));
  });
  return svg(
    "svg", { class: "rose", viewBox: "-120 -120 240 240", role: "img", "aria-label": "Pollution rose" },
    ...[50, 100].map((r) => svg("circle", { r })), ...petals,
    ...COMPASS.map(([name, x, y]) => svg("text", { x, y }, name)), svg("text", { x: 82, y: -74 }, percent(most)),
  );
}
