// One quantity's figures at every site, and all of them for one site.

import { answerOrWhyNot } from "../answers.js";
import { download } from "../api.js";
import { INK, plot } from "../charts/plot.js";
import { fill, h } from "../dom.js";
import { HOUR, amount, capital, count, ms, number, quantityName } from "../format.js";
import { field, select, text } from "../forms.js";
import { askedPeriod } from "../period.js";
import { badge, button, card, notice, quiet, segments, table } from "../ui.js";
import { link } from "../visit.js";
import { TONES, figureCell, statisticName, unitOf } from "./figures.js";

const HEADLINES = ["capture", "mean", "estimated_mean", "max", "tropical_nights", "heat_index_max", "heat_island", "night_median"];
const NO_STATISTICS = ["wind_direction"];
const MOST_ROWS = 300;

export async function sitesPart(place, choices, choose) {
  const { limits, quantity, rural } = choices;
  const found = await answerOrWhyNot(place, "statistics", { ...askedPeriod(), limits, quantity, rural, first_only: true });
  if (!found) {
    if (quantity || rural) place.append(h(".row", button("Show what there is", () => choose({ quantity: null, rural: null, site: null }))));
    return;
  }
  const shown = found.rows[0].quantity;
  const sites = new Map([...Map.groupBy(found.rows, (row) => row.station)].map(([name, rows]) => [name, new Map(rows.map((row) => [row.statistic, row]))]));
  const kinds = [...new Map(found.rows.map((row) => [row.statistic, row])).values()];
  // A percentile that carries a verdict repeats its count's.
  const judged = kinds.filter(({ statistic }) => !/_p\d|highest/.test(statistic) && found.rows.some((row) => row.statistic === statistic && row.verdict));
  const order = ({ statistic }) => (HEADLINES.includes(statistic) ? HEADLINES.indexOf(statistic) : 2.5);
  const columns = kinds.filter((row) => HEADLINES.includes(row.statistic) || judged.includes(row)).sort((a, b) => order(a) - order(b));
  const quantities = found.quantities.filter((name) => !NO_STATISTICS.includes(name)).map((name) => [name, quantityName(name)]);
  fill(
    place,
    h(".scroll", segments("Quantity", quantities, shown, (name) => choose({ quantity: name }))),
    sites.has(choices.site) && siteCard(choices.site, sites.get(choices.site), found, () => choose({ site: null })),
    card(
      `${quantityName(shown)}, ${found.period}`,
      judged.length > 0 && h("ul.list", judged.map((kind) => tally(kind, sites))),
      caution(found.rows),
      sites.size > 1 && kinds.some(({ statistic }) => statistic === "heat_island") && ruralChoice(sites, choices, choose),
      sitesTable(sites, columns, { ...choices, quantity: shown }),
      h(
        ".row.spread",
        quiet(`Days follow standard time in ${found.timezone}. An estimate has its 90% interval in brackets.`),
        button("Download all figures", () => download("statistics", { ...askedPeriod(), limits, rural, format: "csv" })),
      ),
    ),
  );
}

function tally(kind, sites) {
  const rows = [...sites.values()].map((figures) => figures.get(kind.statistic)).filter((row) => row?.verdict);
  const most = Math.max(...new Set(rows.map(({ limit }) => limit)));
  const rule = kind.threshold == null ? `${most} ${unitOf(kind)} at most` : `${most ? `${most} a year at most` : "none allowed"}`;
  const counts = Object.entries(TONES).map(([verdict, tone]) => [rows.filter((row) => row.verdict === verdict).length, verdict, tone]);
  return h(
    "li.row.spread", h("span", h("b", statisticName(kind)), `: ${rule}`),
    h(".row", counts.map(([n, verdict, tone]) => n > 0 && badge(`${capital(verdict)} at ${count(n, "site")}`, tone))),
  );
}

function caution(rows) {
  const resting = (word) => new Set(rows.filter((row) => row.verdict && row.rests_on.includes(word)).map((row) => row.station)).size;
  const sentences = [
    ["indicative", (sites) => `The verdicts at ${sites} are indicative, since they are not a reference station's.`],
    ["uncorrected", (sites) => `At ${sites} they rest on uncorrected values.`],
    ["unconfirmed", (sites) => `† At ${sites} they rest on unconfirmed values.`],
  ].flatMap(([word, sentence]) => (resting(word) ? [sentence(count(resting(word), "site"))] : []));
  return sentences.length > 0 && notice(sentences.join(" "), "warn");
}

function ruralChoice(sites, { rural }, choose) {
  const note = [...sites.values()].find((figures) => figures.has("heat_island")).get("heat_island").note;
  const names = [["", "The outermost of the coolest"], ...[...sites.keys()].map((name) => [name, name])];
  const control = select("rural", names, rural ?? "", { onchange: ({ target }) => choose({ rural: target.value, quantity: "temperature" }) });
  return h(".row", field("Rural site", control, `The heat island is ${note}.`));
}

function sitesTable(sites, columns, choices) {
  const [list, search] = [h(".stack.tight"), text("search", { type: "search", placeholder: "Find a site", ariaLabel: "Find a site", oninput: () => draw() })];
  // A patchy site's own mean may be that of one season, so its estimate places it.
  const valueOf = (name, statistic) => ((statistic === "mean" && sites.get(name).get("estimated_mean")) || sites.get(name).get(statistic))?.value ?? -Infinity;
  let sortBy = "mean";
  const titled = (kind) => h("th.number", { ariaSort: kind.statistic === sortBy ? "descending" : null }, button(
    [statisticName(kind), unitOf(kind)].filter(Boolean).join(", "), () => draw(sortBy = kind.statistic), "link",
  ));
  function draw() {
    const names = [...sites.keys()].filter((name) => name.toLowerCase().includes(search.value.toLowerCase()));
    names.sort((a, b) => valueOf(b, sortBy) - valueOf(a, sortBy) || 0);
    fill(list, table([
      ["Site", (name) => h("a", { href: link("statistics", { ...choices, site: name }) }, name), "name"],
      ...columns.map((kind) => [titled(kind), (name) => figureCell(sites.get(name).get(kind.statistic)), "number"]),
    ], names.slice(0, MOST_ROWS)), names.length > MOST_ROWS && quiet(`These are the first ${MOST_ROWS} of ${number(names.length)}.`));
  }
  draw();
  return [sites.size > 20 && h(".row", search), list];
}

function siteCard(site, figures, found, close) {
  const [rows, gaps] = [[...figures.values()], h(".stack")];
  const values = { from: found.start, to: found.end, quantity: rows[0].quantity, site };
  const estimate = button("Estimate the missing hours", async () => {
    estimate.disabled = true;
    const filled = await answerOrWhyNot(gaps, "filled", values).finally(() => { estimate.disabled = false; });
    if (filled) fill(gaps, filled.series.map((series) => filledChart(filled, series)), h(".row", button("Download these hours", () => download("filled", { ...values, format: "csv", as_is: true }))));
  });
  const noted = (row) => [row.verdict && row.rests_on.replaceAll(" ", ", "), row.note].filter(Boolean).join("; ");
  return card(
    null,
    h(".row.spread", h("h2", `${quantityName(rows[0].quantity)} at ${site}`), h(".row", figures.get("capture").value < 100 && estimate, button("Close", close))),
    gaps,
    table([
      ["Statistic", (row) => [statisticName(row), unitOf(row)].filter(Boolean).join(", "), "name"],
      ["Value", figureCell, "number"],
      ["Limit", (row) => (row.limit == null ? "" : String(row.limit)), "number"],
      ["Note", noted, "quiet"],
    ], rows),
  );
}

function filledChart(filled, { node, value, low, high }) {
  const only = (estimated) => value.map((each, hour) => ((low[hour] != null) === estimated ? each : null));
  const [measured, estimated] = [only(false), only(true)];
  const hours = estimated.filter((each) => each != null);
  const lines = [
    { label: "Measured", values: measured, colour: INK.main, width: 1 },
    { label: "Estimated", values: estimated, low, high, colour: INK.second, width: 1 },
  ];
  const mean = hours.length > 0 && ` Their mean is ${amount(hours.reduce((a, b) => a + b) / hours.length, filled.unit)}.`;
  return h(
    "figure",
    quiet(`Node ${node}: ${count(hours.length, "hour")} estimated, and not stored.`, filled.quantity !== "noise" && mean),
    plot({ x: value.map((_, hour) => ms(filled.start) + hour * HOUR), lines, label: "Measured and estimated hours" }),
  );
}
