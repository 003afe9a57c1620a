// Ranked sites with their reasons, the gain curve, and who has confirmed the advice.

import { download, post } from "../api.js";
import { INK, plot } from "../charts/plot.js";
import { h } from "../dom.js";
import { count, percent, position, quantityName, sentence } from "../format.js";
import { badge, button, card, more, nodeLink, notice, quiet, toast } from "../ui.js";
import { link } from "../visit.js";

const MOST_NAMED = 40;
export const METHODS = { "gem-kriging": "GEM on kriging", "gem-aqinf": "GEM on AQInf" };

export function siteList(sites, moves, look = "") {
  const named = (site) => (/^[\d.]+[NS] [\d.]+[EW]$/.test(site.site) ? position(site) : site.site);
  return h(
    "ol.list",
    sites.map((site) => h(
      "li.ranked", h(`.pin.${look}`, site.rank), h("div", h("h3", named(site), h("span.quiet", ` · cuts ${percent(site.gain, 1)}`)), quiet(site.reason)),
      h("a", { href: link("enrol", { lat: site.lat, lon: site.lon }), title: "Enrol a node here" }, "Enrol"),
    )),
    moves.map((move) => h("li.ranked", h(".pin.other", "→"), h("div", h("h3", "Move ", nodeLink(move.node), ` to ${named(move)}`), quiet(move.reason)))),
  );
}

function downloads(path, values) {
  return [["csv", "CSV"], ["geojson", "GeoJSON"]].map(([format, label]) => button(label, () => download(path, { ...values, format })));
}

/** `look` is that of its pins. */
export function outcomeCard({ id, plan, method, advice, error }, look, onadopt) {
  if (error) return card(METHODS[method], notice(sentence(error), "warn"));
  const asked = plan.count ?? advice.sites.length;
  const adopt = async () => {
    await post(`plan/trials/${id}/adopt`);
    toast("The plan is saved, and its advice goes to the nodes.");
    await onadopt();
  };
  return h(
    "section.card",
    { ariaLabel: METHODS[method] },
    h("div", h("h2", METHODS[method]), quiet(
      `${count(advice.sites.length, "sensor")} would cut the error by ${percent(advice.sites.at(-1)?.total_gain ?? 0, 1)}, for ${advice.quantities.map(quantityName).join(", ")}.`,
    )),
    advice.sites.length < asked && notice(`The spacing leaves room for only ${advice.sites.length} of the ${asked}.`, "warn"),
    siteList(advice.sites, advice.moves, look),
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
    quiet(`The cut in the map's error. Where the curve flattens, more sensors add little.${lines.length > 1 ? " Both are judged by the kriging model, which favours its own picks." : ""}`),
    plot({ x, lines, height: 200, xLabel: "New sensors", label: "The gain curve", format: (share) => percent(share, 1) }),
  );
}

export function inForceCard(advice, nodes) {
  const expected = nodes.filter(({ state }) => !["imported", "revoked"].includes(state));
  const { true: confirmed = [], false: pending = [] } = Object.groupBy(expected, (node) => node.advice_confirmed);
  const names = (title, some) => some.length > 0 && more(`${title}: ${some.length}`, h(
    ".row", some.slice(0, MOST_NAMED).map(({ name }) => nodeLink(name)), some.length > MOST_NAMED && quiet(`and ${some.length - MOST_NAMED} more`),
  ));
  return h(
    "section.card",
    { ariaLabel: "The advice in force" },
    h(".row.spread", h("h2", "The advice in force"), expected.length > 0 && badge(`Confirmed by ${confirmed.length} of ${count(expected.length, "node")}`, pending.length ? "warn" : "good")),
    siteList(advice.filter(({ rank }) => rank), advice.filter(({ rank }) => !rank)),
    names("Confirmed", confirmed),
    names("Not yet confirmed", pending),
    h(".row", downloads("export/advice", { as_is: true })),
  );
}
