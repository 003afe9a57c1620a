// Inferred values, as one image of square cells.

const PIXELS = 1000;

export function gridBounds({ south, west, rows, columns, lat_step, lon_step }) {
  return L.latLngBounds([south, west], [south + rows * lat_step, west + columns * lon_step]);
}

/** Returns `paint(grid, values, scale)`. Cells run west to east, then south to north, and null stays clear. */
export function cellLayer(map, opacity = 0.85) {
  let overlay;
  return (grid, values, scale) => {
    const [image, bounds] = [picture(grid, values, scale), gridBounds(grid)];
    overlay ??= L.imageOverlay(image, bounds, { pane: "cells", opacity, alt: "" }).addTo(map);
    overlay.setUrl(image).setBounds(bounds);
  };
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
