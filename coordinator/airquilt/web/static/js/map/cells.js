// Inferred values, as one image of square cells.

const PIXELS = 1000;
const OUTLINE = { color: "#1d2a2e", weight: 2, dashArray: "4 4", interactive: false, className: "unconfirmed" };

export function gridBounds({ south, west, rows, columns, lat_step, lon_step }) {
  return L.latLngBounds([south, west], [south + rows * lat_step, west + columns * lon_step]);
}

/** A grid has a rectangle for each cluster of stations. Each comes with the number of its `first` cell. */
function partsOf(grid) {
  let first = 0;
  return [grid, ...grid.others ?? []].map((part) => ({ ...part, first, end: (first += part.rows * part.columns) }));
}

/** The number of the cell that holds a place, or -1. */
export function cellAt(grid, { lat, lon }) {
  for (const { south, west, rows, columns, lat_step, lon_step, first } of partsOf(grid)) {
    const [row, column] = [Math.floor((lat - south) / lat_step), Math.floor(((lon - west + 720) % 360) / lon_step)];
    if (row >= 0 && row < rows && column < columns) return first + row * columns + column;
  }
  return -1;
}

/**
 * Returns `paint(grid, values, scale, unconfirmed)`. Cells run west to east, then south to north, and null stays clear.
 * `unconfirmed` lists the cells to outline. With no grid, it clears the layer.
 */
export function cellLayer(map, opacity = 0.85) {
  const [overlays, outlines] = [[], L.layerGroup().addTo(map)];
  return (grid, values, scale, unconfirmed = []) => {
    outlines.clearLayers();
    const parts = grid ? partsOf(grid) : [];
    for (const gone of overlays.splice(parts.length)) gone.remove();
    parts.forEach((part, at) => {
      const marked = unconfirmed.filter((cell) => cell >= part.first && cell < part.end).map((cell) => cell - part.first);
      if (marked.length) outlines.addLayer(L.polyline(edges(part, marked), OUTLINE));
      const [image, bounds] = [picture(part, values.slice(part.first, part.end), scale), gridBounds(part)];
      overlays[at] ??= L.imageOverlay(image, bounds, { pane: "cells", opacity, alt: "" }).addTo(map);
      overlays[at].setUrl(image).setBounds(bounds);
    });
  };
}

/** The sides that these cells do not share with each other. */
function edges({ south, west, columns, lat_step, lon_step }, cells) {
  const marked = new Set(cells);
  return cells.flatMap((cell) => {
    const [row, column] = [Math.floor(cell / columns), cell % columns];
    const corner = (up, right) => [south + (row + up) * lat_step, west + (column + right) * lon_step];
    return [
      !marked.has(cell - columns) && [corner(0, 0), corner(0, 1)],
      !marked.has(cell + columns) && [corner(1, 0), corner(1, 1)],
      !(column > 0 && marked.has(cell - 1)) && [corner(0, 0), corner(1, 0)],
      !(column < columns - 1 && marked.has(cell + 1)) && [corner(0, 1), corner(1, 1)],
    ].filter(Boolean);
  });
}

function picture(grid, values, scale) {
  const side = Math.max(2, Math.floor(PIXELS / Math.max(grid.rows, grid.columns)));
  const canvas = Object.assign(document.createElement("canvas"), { width: grid.columns * side, height: grid.rows * side });
  const pen = canvas.getContext("2d");
  // The map's projection stretches rows that are nearer to a pole.
  const north = (row) => L.Projection.SphericalMercator.project({ lat: grid.south + row * grid.lat_step, lng: 0 }).y;
  const edge = (row) => Math.round((canvas.height * (north(grid.rows) - north(row))) / (north(grid.rows) - north(0)));
  for (let row = 0; row < grid.rows; row++) {
    const [top, bottom] = [edge(row + 1), edge(row)];
    for (let column = 0; column < grid.columns; column++) {
      const value = values[row * grid.columns + column];
      if (value == null) continue;
      pen.fillStyle = scale.colour(value);
      pen.fillRect(column * side, top, side, bottom - top);
    }
  }
  return canvas.toDataURL();
}
