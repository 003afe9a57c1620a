// From a town's name to its feeds: search, look at what each service has there, and add them.

import { allNodes, post } from "../api.js";
import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { check, field, form, numeric, text, valuesOf } from "../forms.js";
import { networkMap, positionPicker, showAll } from "../map/network.js";
import { nodeLayer } from "../map/nodes.js";
import { sentence } from "../messages.js";
import { status } from "../status.js";
import { button, card, chooser, confirming, more, notice, quiet, toast } from "../ui.js";
import { go, redraw } from "../visit.js";
import { outLink } from "./feed_list.js";

const USUAL_RADIUS_KM = 10;
const COLOURS = { reference: "#1d2a2e", sensor: "#2a9d8f" };

/** One service: whether it is chosen, its key, and what it has answered. */
function service(feed, anyAdded) {
  const box = check(h("strong", feed.title), feed.kind, anyAdded ? feed.state !== "off" : feed.key !== "needed");
  const key = text("", { type: "password", ariaLabel: `${feed.title} key`, placeholder: feed.has_key ? "Its key is stored" : "Paste a key" });
  const points = numeric("", { min: 1, step: 1, value: feed.points, placeholder: "1000000" });
  const answer = h(".stack", { role: "status" });
  key.addEventListener("input", () => (box.control.checked ||= Boolean(key.value)));
  const element = h(
    "li.stack.tight",
    box,
    quiet(`${feed.gives} `, feed.key === "needed" && outLink(feed.key_link, "Get a key.")),
    feed.key === "needed" && key,
    more(
      "Terms",
      quiet(outLink(feed.link, feed.credit), `. ${feed.terms}`),
      feed.key === "optional" && key,
      feed.kind === "purpleair" && field("The most points to spend in a month", points),
    ),
    answer,
  );
  const values = () => ({ kind: feed.kind, key: key.value, points: points.valueAsNumber || undefined });
  return { feed, element, answer, values, chosen: () => box.control.checked };
}

function described({ kind, stations, available }) {
  if (kind === "open-meteo") return "It has the weather here.";
  if (!available) return "It has no station here. Try a larger radius.";
  const found = count(available, stations[0]?.reference ? "reference station" : "sensor");
  return stations.length < available ? `It has ${found}, of which ${stations.length} are followed.` : `It has ${found}.`;
}

export function feedFinder(feeds) {
  const first = feeds.find(({ state }) => state !== "off");
  const [mapElement, townPlace] = [h(".map"), h(".stack")];
  const lat = numeric("lat", { value: first?.lat, min: -90, max: 90 });
  const lon = numeric("lon", { value: first?.lon, min: -180, max: 180 });
  const radius = numeric("radius_km", { value: first?.radius_km ?? USUAL_RADIUS_KM, min: 0.1, max: 50, required: true });
  const services = feeds.map((feed) => service(feed, Boolean(first)));
  let [map, drawStations, outline, town] = [];

  function showArea({ lat, lon, radius_km }) {
    outline.clearLayers().addLayer(L.circle([lat, lon], { radius: 1000 * radius_km, color: COLOURS.sensor, weight: 1, fill: false, interactive: false }));
    map.fitBounds(L.latLng(lat, lon).toBounds(2000 * radius_km), { animate: false });
  }

  function pickTown(picked) {
    town = picked;
    [lat.value, lon.value] = [town.lat, town.lon];
    lat.dispatchEvent(new Event("change"));
    showArea({ ...town, radius_km: radius.valueAsNumber || USUAL_RADIUS_KM });
    drawStations([]);
    for (const { answer } of services) fill(answer);
    choices.querySelector(".notice")?.remove(); // It asked for a town.
  }

  async function search({ name }) {
    const towns = await post("feeds/towns", { name });
    if (!towns.length) throw new Error("No town is called that. Check its spelling, or type its position below.");
    fill(townPlace, chooser(".choices.short", "Towns", towns.map((each) => [each, each.title]), towns[0], pickTown));
    pickTown(towns[0]);
  }

  /** Each service answers for itself, so that one that is down spoils nothing. Gives the offers, or null for a failure. */
  function askEach(ask) {
    const chosen = services.filter(({ chosen }) => chosen());
    const { lat, lon, radius_km } = valuesOf(choices);
    if (lat == null && !status.nodes) throw new Error("Find your town first, or type its position.");
    if (!chosen.length) throw new Error("Tick at least one service.");
    for (const { answer } of services) fill(answer);
    return chosen.map(({ answer, values }) => async () => {
      fill(answer, h(".working", "Asking."));
      try {
        const offer = await ask({ lat, lon, radius_km, ...values() });
        fill(answer, h("p", h("strong", described(offer))));
        return offer;
      } catch (error) {
        fill(answer, error.name === "Error" && notice(sentence(error.message), "bad"));
        if (error.name !== "Error") throw error;
        return null;
      }
    });
  }

  async function look() {
    lookButton.disabled = true;
    try {
      const offers = (await Promise.all(askEach((values) => post("feeds/preview", values)).map((ask) => ask()))).filter(Boolean);
      if (offers.length) showArea(offers[0].area);
      const stations = offers.flatMap(({ stations }) => stations);
      if (stations.length) showAll(map, stations);
      drawStations(stations, ({ name, reference }) => ({
        colour: COLOURS[reference ? "reference" : "sensor"], label: reference ? `${name}, a reference station` : name,
      }));
      mapElement.scrollIntoView({ block: "nearest" });
    } finally {
      lookButton.disabled = false;
    }
  }

  async function add() {
    const [wasEmpty, offers] = [!status.nodes, []];
    const timezone = town?.lat === lat.valueAsNumber ? town.timezone : undefined;
    let agreed = {};
    const send = (values) => confirming("Is that right?", "Add it anyway", (confirmed) => {
      agreed = { ...agreed, ...confirmed };
      return post("feeds", { ...values, timezone, ...agreed });
    });
    for (const ask of askEach(send)) offers.push(await ask());
    if (offers.includes(null)) throw new Error(offers.some(Boolean) ? "One could not be added, as it says above. The others are added." : "Nothing was added.");
    toast("Added. Readings and their history are being fetched.");
    if (wasEmpty && status.nodes) go("");
    else redraw();
  }

  const lookButton = button("Show what is there", look);
  const choices = form([h(".fields.three", field("Latitude", lat), field("Longitude", lon), field("Radius, km", radius)), h("ul.list", services.map(({ element }) => element))], first ? "Add or change" : "Add", add, lookButton);
  const swatch = (kind, label) => h("span", h("i", { style: { background: COLOURS[kind], borderRadius: "50%" } }), label);
  const element = h(
    ".with-side.left",
    h(
      ".stack",
      card("Your town", form(field("Name", text("name", { required: true, minLength: 2, maxLength: 100, placeholder: "Kraków" }), "It is sent to Open-Meteo's search of GeoNames (CC BY 4.0)."), "Find", search), townPlace),
      card("Services", choices),
    ),
    h("section.card.flush.sticky", { ariaLabel: "Map" }, mapElement, h(".map-foot", h(".key", swatch("reference", "Reference station"), swatch("sensor", "Low-cost sensor")))),
  );

  async function start() {
    map = networkMap(mapElement);
    [outline, drawStations] = [L.layerGroup().addTo(map), nodeLayer(map)];
    const nodes = await allNodes();
    showAll(map, nodes);
    drawStations(nodes, ({ name, reference }) => ({ colour: COLOURS[reference ? "reference" : "sensor"], label: name }));
    positionPicker(map, lat, lon);
  }

  return { element, start };
}
