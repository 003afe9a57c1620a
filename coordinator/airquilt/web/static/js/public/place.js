// The air at one place. A choice is {title, lat, lon}, and for a district or a public sensor also its {kind, name}.

import { fill, h } from "../dom.js";
import { cellAt } from "../map/cells.js";
import { advice, hourText, rated, surroundings, uncorrected } from "./headline.js";
import { rating } from "./scales.js";
import { weekTable } from "./week.js";
import { listed, notice, number, quiet, say, symbol, t } from "./words.js";

const NEARBY_M = 1000;

/** Its number in the map's lists, which is -1 off the map, and all that is known of a named place. */
function located(air, choice) {
  return air.named.find(({ kind, name }) => kind === choice.kind && name === choice.name) ?? { place: cellAt(air.grid, choice) };
}

/** The worst unconfirmed or much worse cell around, since a fire in the next cell matters here too. */
function worstNearby({ grid, index, unconfirmed, scale }, { lat, lon }, own) {
  const reach = Math.ceil(NEARBY_M / grid.cell_m);
  const steps = Array.from({ length: 2 * reach + 1 }, (_, at) => at - reach);
  const cells = steps.flatMap((up) => steps.map((right) => cellAt(grid, { lat: lat + up * grid.lat_step, lon: lon + right * grid.lon_step })));
  const striking = (cell) => unconfirmed.includes(cell) || scale.bandOf(index[cell]).rank > scale.bandOf(own).rank + 1;
  return cells.filter((cell) => index[cell] != null && striking(cell)).sort((a, b) => index[b] - index[a])[0];
}

function localEvent(air, choice, { place, kind, worst }) {
  const cell = kind === "district" ? worst : worstNearby(air, choice, air.index[place]);
  const worse = air.index[cell] != null && air.scale.bandOf(air.index[cell]).rank > air.scale.bandOf(air.index[place]).rank;
  return [
    air.unconfirmed.includes(place) && notice(t.place.unconfirmed),
    worse && notice(rated(air, kind === "district" ? t.place.within : t.place.nearby, cell)),
  ];
}

function levels(air, values) {
  const known = air.pollutants.filter((pollutant) => values[pollutant] != null);
  return known.length > 0 && quiet(t.place.levels, ": ", known.map((each) => `${symbol(each)}\u00a0${number(values[each])}\u00a0µg/m³`).join(", "), ".");
}

export function placeCard(air, choice) {
  const found = located(air, choice);
  const { place, kind = "estimate" } = found;
  const [index, week] = [air.index[place], h(".stack")];
  const values = Object.fromEntries(Object.entries(air.values).map(([quantity, each]) => [quantity, each[place]]));
  const dominant = (air.dominant[place] ?? "").split("+").filter(Boolean).map((each) => t.pollutant[each]);
  const size = air.grid.cell_m < 1000 ? `${air.grid.cell_m}\u00a0m` : `${number(air.grid.cell_m / 1000)}\u00a0km`;
  const known = index != null || Object.values(values).some((value) => value != null);
  if (place >= 0 && air.pollutants.length) weekTable(air, place).then((table) => fill(week, table));
  return [
    h("h2", { tabIndex: -1 }, choice.title),
    index != null && [
      rating(air.scale, index, dominant.length > 0 && say(t.place.dominant, { pollutant: listed(dominant) })),
      localEvent(air, choice, found),
    ],
    index == null && known && air.pollutants.length > 0 && h("p", t.headline.no_index),
    known ? quiet(say(t.place[kind], { size }), " ", hourText(air)) : h("p", kind === "sensor" ? t.headline.no_index : t.place.outside),
    index != null && advice(air, index),
    surroundings(air, values),
    levels(air, values),
    week,
    index != null && uncorrected(air),
  ];
}
