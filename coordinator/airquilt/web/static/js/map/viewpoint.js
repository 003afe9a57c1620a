// Where a map is looking, as text for the page's address.

export function viewpointOf(map) {
  const { lat, lng } = map.getCenter();
  return [lat.toFixed(5), lng.toFixed(5), map.getZoom()].join();
}

/** Returns whether `text` was a viewpoint. */
export function lookFrom(map, text = "") {
  const [lat, lon, zoom] = text.split(",").map(Number);
  return Math.abs(lat) <= 90 && Number.isFinite(lon + zoom) && Boolean(map.setView([lat, lon], zoom, { animate: false }));
}
