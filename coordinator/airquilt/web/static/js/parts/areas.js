// Districts and places: adding them, and ranking them by the air that their people breathed.

import { answerOrWhyNot } from "../answers.js";
import { get, post, upload } from "../api.js";
import { fill, h } from "../dom.js";
import { amount, capital, count, number, percent, quantityName, unit } from "../format.js";
import { dialog, field, file, text } from "../forms.js";
import { askedPeriod } from "../period.js";
import { may } from "../status.js";
import { button, card, confirm, confirming, empty, more, notice, quiet, segments, table, toast } from "../ui.js";
import { redraw } from "../visit.js";
import { ranged } from "./figures.js";

const MOST_ROWS = 300;
const FORMATS = "Districts are GeoJSON outlines with a name and a population. Places, such as schools, are GeoJSON points or a table with name, lat and lon.";

export async function areasPart(place, { limits, quantity }, choose) {
  const areas = await get("areas");
  const add = may("editor") && button("Add districts or places", askForFile, areas.length ? "" : "primary");
  if (!areas.length) return fill(place, empty("No districts or places yet", add ? FORMATS : "An editor can add them here.", add));
  const results = h(".stack");
  fill(place, results, listCard(areas, add));
  const found = await answerOrWhyNot(results, "areas/exposure", { ...askedPeriod(), limits });
  if (!found) return null;
  const ranking = found.rankings.find((each) => each.quantity === quantity) ?? found.rankings[0];
  return fill(
    results,
    found.rankings.length > 1 && h(".scroll", segments("Quantity", found.rankings.map((each) => [each.quantity, quantityName(each.quantity)]), ranking.quantity, (name) => choose({ quantity: name }))),
    ranking && ["district", "place"].map((kind) => rankingCard(ranking, kind, found.period)),
    found.notes.map((note) => notice(note, "warn")),
  );
}

function askForFile() {
  dialog("Add districts or places", [
    field("File", file("file", { required: true }), `${FORMATS} One with a name that is already here replaces it.`),
    more(
      "Options",
      field("Field with the name", text("name_field"), "Only if it has an unusual name."),
      field("Field with the number of people", text("population_field")),
      field("Take everything as places of this kind", text("category", { placeholder: "school" })),
    ),
  ], "Add", async (values) => {
    const added = await upload("areas", values);
    toast([added.summary, ...added.notes].join(" "), added.notes.length ? "warn" : "");
    redraw();
  });
}

function listCard(areas, add) {
  const remove = async (name) => {
    await confirm("Remove it?", `${name} will no longer be ranked. Adding its file again brings it back.`, "Remove");
    await post("areas/remove", { names: [name] });
    redraw();
  };
  const removeAll = async () => {
    await confirming("Remove all?", "Remove all", (sure) => post("areas/remove", { everything: true, ...sure }));
    redraw();
  };
  const districts = areas.filter(({ kind }) => kind === "district").length;
  return card(
    null,
    h(".row.spread", h("h2", `${count(districts, "district")} and ${count(areas.length - districts, "place")}`), add && h(".row", add, button("Remove all", removeAll, "danger"))),
    more("Show them", table([
      ["Name", ({ name }) => name, "name"],
      ["Kind", ({ kind, category }) => capital(category || kind)],
      ["People", ({ population }) => number(population), "number"],
      ["", ({ name }) => add && button("Remove", () => remove(name), "link"), "number"],
    ], areas.slice(0, MOST_ROWS)), areas.length > MOST_ROWS && quiet(`These are the first ${MOST_ROWS}.`)),
  );
}

/** Three figures are more than the map is good for. */
const roughly = (people) => Object.fromEntries(Object.entries(people).map(([end, each]) => [end, Number(each.toPrecision(3))]));

function rankingCard(ranking, kind, period) {
  const areas = ranking.areas.filter((area) => area.kind === kind);
  if (!areas.length) return null;
  const list = h(".stack.tight");
  const has = (name) => areas.some((area) => area[name] != null);
  const column = (title, name) => has(name) && [title, (area) => ranged(area[name] ?? {}), "number"];
  const draw = (rank) => fill(list, table([
    ["Name", (area) => [area.name, area.unconfirmed && " †", area.mapped < 0.99 && h("span.quiet", area.mean ? ` ${percent(area.mapped)} mapped` : " too far from a sensor")], "name"],
    column("Rank", rank),
    column(`Mean, ${unit(ranking.unit)}`, "mean"),
    column(`Days over ${number(ranking.daily_limit)}`, "days_over"),
    has("population") && ["People", (area) => number(area.population), "number"],
    column("People over the yearly limit", "people_over"),
    column("People over the daily limit", "people_over_daily"),
  ].filter(Boolean), areas.toSorted((a, b) => (a[rank]?.value ?? 1e9) - (b[rank]?.value ?? 1e9)).slice(0, MOST_ROWS)));
  draw("rank");
  const city = kind === "district" && ranking.areas.find((area) => area.kind === "city" && area.mean);
  return card(
    null,
    h(
      ".row.spread",
      h("h2", `${quantityName(ranking.quantity)} by ${kind}, ${period}`),
      has("people_over_rank") && segments("Rank by", [["rank", "By mean"], ["people_over_rank", "By people over the limit"]], "rank", draw),
    ),
    city && h(
      "p", "The mean that residents breathed was ", ranged(city.mean), ` ${unit(ranking.unit)}. `,
      city.people_over && ["About ", ranged(roughly(city.people_over)), ` of them lived above the yearly limit of ${amount(ranking.limit, ranking.unit)}.`],
    ),
    !ranking.is_annual && notice("The readings do not cover one full year, so being over a yearly limit here is not yet a breach.", "warn"),
    list,
    quiet(
      `Estimated from the period's mean map, with 90% intervals. The figures are ${ranking.rests_on.replace(" ", " and ")}.`,
      " The intervals leave out any error that all the sensors share.",
      areas.some((area) => area.unconfirmed) && " † Some readings nearby are unconfirmed.",
      areas.length > MOST_ROWS && ` These are the first ${MOST_ROWS}.`,
    ),
  );
}
