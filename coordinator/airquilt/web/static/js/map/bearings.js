// What helps an operator to find a place: search by name, and an offer of tiles where there are no streets.

import { post } from "../api.js";
import { h } from "../dom.js";
import { button } from "../ui.js";
import { control } from "./base.js";
import { entriesOf, placeSearch } from "./search.js";

const DECLINED = "airquilt tiles declined";
const WORDS = {
  label: "Find a street or place",
  none: "Nothing has that name.",
  found: (count) => `Matches: ${count}`,
  kinds: { town: "Town", district: "District", street: "Street", landmark: "Place" },
};

export function addSearch(map, names) {
  const entries = entriesOf(names);
  const search = placeSearch(WORDS, () => entries, ({ kind, lat, lon }) => map.setView([lat, lon], { town: 13, district: 15 }[kind] ?? 17));
  L.DomEvent.disableClickPropagation(search).disableScrollPropagation(search);
  control(search, "topright").addTo(map);
}

/** The offer stands above the map, since on a phone it would hide most of it. */
export function offerTiles(map) {
  if (localStorage.getItem(DECLINED)) return;
  const close = () => {
    offer.remove();
    map.getContainer().focus();
  };
  const accept = async () => {
    map.showTiles(await post("tiles/openstreetmap"));
    close();
  };
  const decline = () => {
    localStorage.setItem(DECLINED, "yes");
    close();
  };
  const offer = h(
    ".offer",
    h("p", "OpenStreetMap's servers can draw the streets. They then learn the internet address of each browser that shows a map, residents' too, this site's address, and the areas looked at."),
    h(".row", button("Show the streets", accept, "primary"), button("No thanks", decline)),
  );
  map.getContainer().before(offer);
}
