// The headline alone, for a frame on another site. `?place=NAME` shows a district or a public sensor instead.

import { fill, h } from "../dom.js";
import { follow } from "./air.js";
import { hourText, surroundings, titleOf, townRating, uncorrected } from "./headline.js";
import { rating } from "./scales.js";
import { quiet, t } from "./words.js";

const asked = new URLSearchParams(location.search).get("place");

function shown(air) {
  const place = air.named.find(({ name }) => name === asked);
  const index = () => {
    if (!place) return townRating(air);
    return place.index == null ? h("p", t.headline.no_index) : rating(air.scale, place.index, place.name, place.unconfirmed && t.place.mark);
  };
  if (asked && !place) return h("p", t.find.none);
  return [air.pollutants.length ? index() : surroundings(air, place?.values ?? air.typical), quiet(air.pollutants.length > 0 && `${t.standard[air.standard]} · `, hourText(air)), uncorrected(air)];
}

follow("summary.json", (air, notices) => fill(document.querySelector("#headline"), notices, h("h1", air ? titleOf(air) : t.site.name), air && shown(air)));
