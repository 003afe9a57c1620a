// The street map from the land-use extract.

const WIDTHS = { motorway: 2.2, primary: 1.7, secondary: 1.1, local: 0.6 };

export function drawStreets(streets) {
  return L.geoJSON(streets, {
    interactive: false,
    renderer: L.canvas({ pane: "streets" }),
    style: ({ properties }) => (
      { color: "#33444a", opacity: properties.class === "local" ? 0.26 : 0.4, weight: WIDTHS[properties.class] }
    ),
  });
}
