// The street map from the land-use extract.

const WIDTHS = { motorway: 2.2, primary: 1.7, secondary: 1.1, local: 0.6 };

/** Returns the streets' bounds. Over tiles, which have their own, they are not `shown`. */
export function drawStreets(map, streets, shown) {
  const layer = L.geoJSON(streets, {
    interactive: false,
    renderer: L.canvas({ pane: "streets" }),
    style: ({ properties }) => (
      { color: "#33444a", opacity: properties.class === "local" ? 0.2 : 0.36, weight: WIDTHS[properties.class] }
    ),
  });
  if (shown) layer.addTo(map);
  return layer.getBounds();
}
