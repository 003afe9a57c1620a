// Ranked sites with their reasons, the gain curve, and who has confirmed the advice.

import { download, post } from "../api.js";
import { INK, plot } from "../charts/plot.js";
import { h } from "../dom.js";
import { count, distance, percent, position, quantityName } from "../format.js";
import { sentence } from "../messages.js";
import { may } from "../status.js";
import { badge, button, card, more, nodeLink, notice, quiet, toast } from "../ui.js";
import { link } from "../visit.js";

const MOST_NAMED = 40;
export const METHODS = { "gem-kriging": "GEM on kriging", "gem-aqinf": "GEM on AQInf" };

export const GOALS = {
  map: { name: "The best map", error: "the map's error" },
  exposure: { name: "People's exposure", error: "the error in people's exposure" },
  limit: { name: "Places over a limit", error: "the map's error" },
  districts: { name: "Fair cover of districts", error: "the districts' error" },
};

export const named = (site) => (/^[\d.]+[NS] [\d.]+[EW]$/.test(site.site) ? position(site) : site.site);
/** Keeps a digit in view: among a thousand sensors, one more gains less than 0.1%. */
const cut = (share) => percent(share, 1 + (share > 0 && share < 0.95e-3) + (share > 0 && share < 0.95e-4));
const money = (cost) => cost.toLocaleString("en");
const enrolLink = ({ lat, lon }) => may("admin") && h("a", { href: link("enrol", { lat, lon }), title: "Enrol a node here" }, "Enrol");

/** `actions(site)` gives the buttons of an advised site, of a move, or of one that would do as well. */
function siteList({ sites, moves, details = {} }, look, actions) {
  const item = (site, { confidence, chance, cost, alternatives = [] } = details[site.site] ?? {}) => h(
    "li.ranked", h(`.pin.${look}`, site.rank),
    h(
      "div",
      h("h3", named(site), h("span.quiet", [
        chance == null ? `cuts ${cut(site.gain)}` : `${percent(chance)} likely over`,
        confidence != null && `holds in ${percent(confidence)} of trials`,
        cost != null && `costs ${money(cost)}`,
      ].filter(Boolean).map((figure) => ` · ${figure}`))),
      quiet(site.reason),
      h(".row", actions(site)),
      alternatives.length > 0 && more(`As good nearby: ${alternatives.length}`, alternatives.map((other) => h(
        ".row", h("span", named(other), h("span.quiet", ` · ${distance(other.distance_m)} away`)), enrolLink(other), actions(other),
      ))),
    ),
    enrolLink(site),
  );
  return h(
    "ol.list",
    sites.map((site) => item(site)),
    moves.map((move) => h("li.ranked", h(".pin.other", "→"), h("div", h("h3", "Move ", nodeLink(move.node), ` to ${named(move)}`), quiet(move.reason), h(".row", actions(move))))),
  );
}

function headline({ sites, quantities, goal = "map", details = {} }) {
  const [sensors, names] = [count(sites.length, "sensor"), quantities.map(quantityName).join(", ")];
  if (goal !== "limit") return `${sensors} would cut ${GOALS[goal].error} by ${cut(sites.at(-1).total_gain)}, for ${names}.`;
  const finds = sites.reduce((sum, { site }) => sum + details[site].chance, 0);
  return `Of ${sensors}, about ${finds.toFixed(1)} would find a place over a limit, for ${names}.`;
}

const remarks = ({ colocation, notes = [] }) => [
  colocation && notice([h("strong", `${colocation.site}: `), colocation.reason, " ", enrolLink(colocation)]),
  notes.length > 0 && h("div", notes.map((note) => quiet(note))),
];

function downloads(path, values) {
  return [["csv", "CSV"], ["geojson", "GeoJSON"]].map(([format, label]) => button(label, () => download(path, { ...values, format })));
}

/** `look` is that of its pins. */
export function outcomeCard({ id, method, advice, error }, look, onadopt, actions) {
  if (error) return card(METHODS[method], notice(sentence(error), "warn"));
  const adopt = async () => {
    await post(`plan/trials/${id}/adopt`);
    toast("The plan is saved, and its advice goes to the nodes.");
    await onadopt();
  };
  return h(
    "section.card",
    { ariaLabel: METHODS[method] },
    h("div", h("h2", METHODS[method]), quiet(headline(advice))),
    siteList(advice, look, actions),
    remarks(advice),
    h(".row", button("Save and push", adopt, look ? "" : "primary"), downloads(`plan/trials/${id}/advice`)),
  );
}

export function gainCard(outcomes) {
  const x = Array.from({ length: 1 + Math.max(...outcomes.map(({ advice }) => advice.sites.length)) }, (_, at) => at);
  const lines = outcomes.map(({ method, advice }, at) => ({
    label: METHODS[method], colour: at ? INK.second : INK.main, dots: 6,
    values: x.map((sensors) => (sensors ? advice.sites[sensors - 1]?.total_gain ?? null : 0)),
  }));
  return card(
    "What each sensor adds",
    quiet(`The cut in ${GOALS[outcomes[0].advice.goal ?? "map"].error}. Where the curve flattens, more sensors add little.${lines.length > 1 ? " Both are judged by the kriging model, which favours its own picks." : ""}`),
    plot({ x, lines, height: 200, xLabel: "New sensors", label: "The gain curve", format: cut }),
  );
}

export function inForceCard(advice, nodes, actions) {
  const expected = nodes.filter(({ source, state }) => source === "agent" && !["imported", "revoked"].includes(state));
  const { true: confirmed = [], false: pending = [] } = Object.groupBy(expected, (node) => node.advice_confirmed);
  const names = (title, some) => some.length > 0 && more(`${title}: ${some.length}`, h(
    ".row", some.slice(0, MOST_NAMED).map(({ name }) => nodeLink(name)), some.length > MOST_NAMED && quiet(`and ${some.length - MOST_NAMED} more`),
  ));
  return h(
    "section.card",
    { ariaLabel: "The advice in force" },
    h(".row.spread", h("h2", "The advice in force"), expected.length > 0 && badge(`Confirmed by ${confirmed.length} of ${count(expected.length, "node")}`, pending.length ? "warn" : "good")),
    advice.sites.length > 0 && quiet(headline(advice)),
    siteList(advice, "", actions),
    remarks(advice),
    names("Confirmed", confirmed),
    names("Not yet confirmed", pending),
    h(
      ".row",
      [["html", "Installer's sheet"], ["gpx", "GPX"]].map(([format, label]) => button(label, () => download("advice/sheet", { format }))),
      downloads("export/advice", { as_is: true }),
    ),
  );
}
