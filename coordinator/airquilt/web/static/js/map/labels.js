// The names of streets and places, on one canvas. A name is [text, kind, lat, lon, angle], the most prominent first.

const FAMILY = '-apple-system, "Segoe UI", Roboto, "Noto Sans", "Liberation Sans", sans-serif';
// For each kind: the least zoom, and the font.
const LOOKS = {
  town: [0, "700 14px"], area: [0, "600 12.5px"], district: [10, "600 12.5px"], motorway: [13, "11px"], primary: [13.5, "11px"],
  secondary: [14, "11px"], local: [15, "11px"], landmark: [15.5, "italic 11px"],
};
const SLOT_PX = 14; // Names may not share a square of this size.
const REPEAT_PX = 250;

/** Returns `label(names)`. */
export function labelLayer(map) {
  const canvas = L.DomUtil.create("canvas", "labels", map.getPane("labels"));
  let names = [];
  const draw = () => {
    const [size, zoom, bounds] = [names.length ? map.getSize() : L.point(0, 0), map.getZoom(), map.getBounds()];
    Object.assign(canvas, { width: size.x * devicePixelRatio, height: size.y * devicePixelRatio });
    Object.assign(canvas.style, { width: `${size.x}px`, height: `${size.y}px` });
    L.DomUtil.setPosition(canvas, map.containerPointToLayerPoint([0, 0]));
    const [pen, taken, drawn] = [canvas.getContext("2d"), new Set(), new Map()];
    Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineJoin: "round", lineWidth: 3, strokeStyle: "#fffd", fillStyle: "#1d2a2e" });
    for (const [text, kind, lat, lon, angle] of names) {
      const [least, font] = LOOKS[kind];
      if (zoom < least || !bounds.contains([lat, lon])) continue;
      const [at, turn] = [map.latLngToContainerPoint([lat, lon]), (-angle * Math.PI) / 180];
      if (drawn.get(text)?.some((other) => other.distanceTo(at) < REPEAT_PX)) continue;
      pen.font = `${font} ${FAMILY}`;
      const slots = slotsUnder(at, turn, pen.measureText(text).width);
      if (slots.some((slot) => taken.has(slot))) continue;
      for (const slot of slots) taken.add(slot);
      drawn.set(text, [...drawn.get(text) ?? [], at]);
      pen.setTransform(new DOMMatrix().scale(devicePixelRatio).translate(at.x, at.y).rotate(-angle));
      pen.strokeText(text, 0, 0);
      pen.fillText(text, 0, 0);
    }
  };
  map.on("moveend", draw);
  return (given) => {
    names = given;
    draw();
  };
}

function slotsUnder({ x, y }, turn, width) {
  const [slots, cos, sin] = [[], Math.cos(turn), Math.sin(turn)];
  for (let along = -width / 2 - 4; along < width / 2 + 8; along += SLOT_PX / 2) {
    for (const across of [-6, 6]) {
      slots.push(`${Math.floor((x + along * cos - across * sin) / SLOT_PX)} ${Math.floor((y + along * sin + across * cos) / SLOT_PX)}`);
    }
  }
  return slots;
}
