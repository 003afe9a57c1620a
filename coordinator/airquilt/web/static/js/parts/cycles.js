// Why a period's air was as it was: its cycles, its calendar, its worst episodes and its rose.

import { answerOrWhyNot } from "../answers.js";
import { calendar } from "../charts/calendar.js";
import { INK, plot } from "../charts/plot.js";
import { rose } from "../charts/rose.js";
import { fill, h } from "../dom.js";
import { WEEKDAYS, amount, percent, quantityName, unit } from "../format.js";
import { quantitySelect, suggesting } from "../forms.js";
import { legend } from "../map/legend.js";
import { askedPeriod } from "../period.js";
import { spanScale, valueScale } from "../scales.js";
import { button, card, quiet } from "../ui.js";
import { go, link } from "../visit.js";
import { basisNote, episodesCard } from "./period_cards.js";

const CYCLES = [
  ["hour", "Through the day", "Hour"],
  ["weekday", "Through the week", "Weekday", WEEKDAYS],
  ["month", "Through the year", "Month", ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]],
];

export async function cyclesPart(place, { quantity, site }) {
  const choose = (changes) => go("patterns", { quantity, site, ...changes });
  const found = await answerOrWhyNot(place, "history", { ...askedPeriod(), quantity, site });
  if (!found) return (quantity || site) && place.append(h(".row", button("Show all sites and the usual quantity", () => go("patterns"))));
  const [name, scale] = [quantityName(found.quantity), valueScale(found.quantity)];
  const charts = CYCLES.filter(([by]) => found.cycles[by].mean.filter((value) => value != null).length > 2).map(([by, title, xLabel, xNames]) => {
    const { mean, low, high } = found.cycles[by];
    const lines = [{ label: "Mean", values: mean, low, high, colour: INK.main }];
    return h("figure", h("h3", title), plot({ x: mean.map((_, at) => at), lines, xLabel, xNames, height: 190, label: title }));
  });
  return fill(
    place,
    h(
      "section.card",
      h(".row.spread", h("h2", `${name}, ${unit(found.unit)}`), h(
        ".row",
        quantitySelect(found.quantities, found.quantity, (each) => choose({ quantity: each })),
        suggesting("site", [...new Set(found.sites.map((each) => each.site))], {
          value: site ?? "", placeholder: "All outdoor sites", ariaLabel: "Site", onchange: ({ target }) => choose({ site: target.value }),
        }),
      )),
      basisNote(found),
      h(".columns", charts),
    ),
    h(
      ".with-side",
      h(
        ".stack",
        card("Day by day", quiet("Click a day for its map."), calendar(found, scale), h(".row", legend(scale, `Daily mean ${name}, ${unit(found.unit)}`))),
        roseCard(found),
      ),
      episodesCard(found),
    ),
  );
}

function roseCard({ rose: sectors, wind, quantity, unit: of }) {
  if (!sectors.length) {
    return card("By the wind", quiet("This period has no wind to go by. ", h("a", { href: link("feeds") }, "Add the weather"), ", or import wind directions."));
  }
  const [calm, winds] = [sectors.at(-1), sectors.slice(0, -1).filter(({ share }) => share >= 0.02)];
  const worst = winds.toSorted((a, b) => b.mean - a.mean)[0];
  const scale = spanScale(quantity, sectors.map(({ mean }) => mean));
  return card(
    "By the wind",
    quiet(`A petal points to where the wind came from, by ${wind}. Its length says how often.`),
    rose(sectors, of, scale),
    h(".row", legend(scale, `Mean ${quantityName(quantity)}, ${unit(of)}`)),
    h("p", worst && `It was highest in wind from ${worst.direction}: ${amount(worst.mean, of)}. `,
      calm.share > 0 && `In the ${percent(calm.share)} of hours that were calm, it was ${amount(calm.mean, of)}.`),
  );
}
