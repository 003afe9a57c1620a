// The site for residents. The place that one of them chooses never leaves the browser.

import { fill, h } from "../dom.js";
import { cellAt } from "../map/cells.js";
import { entriesOf, placeSearch } from "../map/search.js";
import { follow } from "./air.js";
import { advice, hourText, rated, spread, standardText, surroundings, titleOf, townRating, uncorrected } from "./headline.js";
import { allStreets, middleOf, residentsMap, streetSketch } from "./map.js";
import { placeCard } from "./place.js";
import { chip } from "./scales.js";
import { quiet, say, site, t } from "./words.js";

const LOCATING = { timeout: 20e3, maximumAge: 60e3 };
const PEEK_PX = 150; // After a tap, this much of the place's card comes into view.

const part = (name) => document.getElementById(name);
let air, map, choice;

/** The choice is kept in the history's state, which survives a reload and Back, and is in no address. */
function choose(chosen, { tapped = false, move = false } = {}) {
  const { title, lat, lon, kind, name, bounds } = chosen;
  history[choice ? "replaceState" : "pushState"](choice = { title, lat, lon, kind, name, bounds }, "");
  drawPlace({ move });
  const heading = part("place").querySelector("h2");
  heading.focus({ preventScroll: true });
  const { top } = part("place").getBoundingClientRect();
  if (top < 0 || top > innerHeight - (tapped ? PEEK_PX : innerHeight / 2)) scrollBy(0, tapped && top > 0 ? top + PEEK_PX - innerHeight : top - 12);
}

function drawPlace(how = {}) {
  part("place").hidden = !choice;
  if (choice) fill(part("place"), placeCard(air, choice));
  // Beside the map, the place's own advice takes the room of the town's.
  part("headline").classList.toggle("brief", Boolean(choice));
  map.mark(choice, how);
}

function worstPlace() {
  const cells = air.index.slice(0, air.index.length - air.named.length);
  const worst = cells.reduce((best, index, cell) => (index > (cells[best] ?? -1) ? cell : best), -1);
  if (!air.headline || worst < 0 || air.scale.bandOf(cells[worst]).rank <= air.scale.bandOf(air.headline.index).rank) return null;
  const onclick = () => choose({ title: t.place.worst, ...middleOf(air.grid, worst) }, { move: true });
  return h("button.link", { type: "button", onclick }, rated(air, t.headline.worst, worst));
}

function headline() {
  if (!air.pollutants.length) return [h("h2", titleOf(air)), surroundings(air, air.typical), quiet(t.headline.typical, " ", hourText(air))];
  const general = air.headline && advice(air, air.headline.index);
  // The advice is the headline's, so it must not stand under the worst place.
  return [h("h2", titleOf(air)), townRating(air), general && h(".general", general[0]), spread(air), worstPlace(), quiet(hourText(air), " ", standardText(air)), uncorrected(air)];
}

function namedList() {
  const row = (place) => h("li", h(
    "button", { type: "button", onclick: () => choose({ ...place, title: place.name }, { move: true }) },
    h("span", place.name, " ", h("small", t.kind[place.kind])), " ",
    place.index != null && h(".rated", h("span", air.scale.bandOf(place.index).label, " ", place.unconfirmed && h("small", t.place.mark)), " ", chip(air.scale, place.index)),
  ));
  const sorted = air.named.toSorted((a, b) => a.name.localeCompare(b.name, document.documentElement.lang, { numeric: true }));
  return h("details", { open: part("named").querySelector("details")?.open ?? sorted.length <= 8 }, h("summary", h("h2", t.named.title)), h("ul", sorted.map(row)));
}

async function drawFinder() {
  const said = h("p", { role: "status" });
  const found = ({ coords }) => {
    fill(said);
    const here = { title: t.place.me, lat: coords.latitude, lon: coords.longitude };
    // Moving a map of tiles would tell their host where the resident is.
    choose(here, { move: !site.tile_url && cellAt(air.grid, here) >= 0 });
  };
  const findMe = () => {
    fill(said, t.find.looking);
    navigator.geolocation.getCurrentPosition(found, (error) => fill(said, error.code === error.PERMISSION_DENIED ? t.find.refused : t.find.failed), LOCATING);
  };
  const row = h(".finding", h("button.primary", { type: "button", onclick: findMe }, t.find.me));
  fill(part("finder"), h("h2.unseen", t.find.title), row, said, quiet(t.find.hint));
  const hasStreets = (await streetSketch()).names?.length > 0;
  let streets = [];
  const entries = async () => {
    const { names = [] } = await allStreets();
    if (streets.length !== names.length) streets = entriesOf(names);
    return [...air.named, ...streets];
  };
  const words = { label: hasStreets ? t.find.streets : t.find.names, none: t.find.none, found: (count) => say(t.find.found, { count }), kinds: t.kind };
  const search = placeSearch(words, entries, (entry) => choose({ ...entry, title: entry.name }, { move: true }));
  // A phone's keyboard would hide the matches.
  search.addEventListener("input", () => search.getBoundingClientRect().top > innerHeight / 2 && search.scrollIntoView());
  if (hasStreets || air.named.length) row.append(search);
}

addEventListener("popstate", ({ state }) => {
  choice = state;
  if (air) drawPlace();
});
choice = history.state;

follow("map.json", (found, notices) => {
  air = found;
  fill(part("notices"), notices);
  part("air").hidden = !air;
  if (!air) return;
  fill(part("headline"), headline());
  part("named").hidden = !air.named.length;
  fill(part("named"), namedList());
  if (!map) {
    map = residentsMap(air, choose);
    drawFinder();
  }
  map.show(air);
  drawPlace();
});
