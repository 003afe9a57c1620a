// The overview's cards: the air now, what needs attention, and the network.

import { h } from "../dom.js";
import { DAY, HOUR, ago, count, median, ms, now, quantityName, when } from "../format.js";
import { cellAt } from "../map/cells.js";
import { airScale } from "../scales.js";
import { may, status, waitingFor } from "../status.js";
import { card, chip, nodeLink, notice, quiet } from "../ui.js";
import { link } from "../visit.js";
import { basisBadge } from "./basis.js";
import { alertText, alertTitle, unconfirmedBadge } from "./words.js";

const MOST_ALERTS = 4;
const STALE = 3 * HOUR;

const medianAqi = (nodes) => median(nodes.map(({ aqi }) => aqi));
const worstOf = (nodes) => nodes.reduce((most, node) => (node.aqi > most.aqi ? node : most));

/** The outdoor nodes that report, each with the map's `aqi` at its place. */
function mappedAt(nodes, air) {
  const reporting = nodes.filter((node) => node.lat != null && !node.indoor && (node.aqi != null || node.state === "online"));
  return air ? reporting.map((node) => ({ ...node, aqi: air.mean[cellAt(air.grid, node)] })).filter(({ aqi }) => aqi != null) : [];
}

function mappedAirCard(mapped, air) {
  const [scale, typical, worst] = [airScale(air.standard), medianAqi(mapped), worstOf(mapped)];
  const unconfirmed = air.unconfirmed_cells.includes(cellAt(air.grid, worst));
  return h(
    "section.card",
    h(".row.spread", h("h2", now() - ms(air.now) > STALE ? "The latest air" : "The air now"), quiet(when(air.now))),
    h(".lead", chip(typical, scale, "large"), h("div", h("strong", scale.bandOf(typical).label), quiet(`The map's median AQI at ${count(mapped.length, "site")}`))),
    h("p", `Highest: ${worst.aqi} at `, nodeLink(worst.name), ". ", unconfirmed && unconfirmedBadge(), " ", air.basis === "uncorrected" && basisBadge("uncorrected")),
    quiet("The sites' own AQIs can be missing or lower, since they count only pollutants that a site has measured for long enough."),
  );
}

/** The sites' own AQIs speak for the town, unless few have one or they miss what `air`, the newest AQI map, shows. */
export function airCard(nodes, air) {
  const outdoor = nodes.filter((node) => node.aqi != null && !node.indoor);
  const mapped = mappedAt(nodes, air);
  const level = (sites) => airScale(air.standard).bandOf(medianAqi(sites)).high;
  if (mapped.length && (2 * outdoor.length < mapped.length || level(mapped) > level(outdoor))) return mappedAirCard(mapped, air);
  if (!outdoor.length) {
    const reason = status.cycle?.hour && !status.cycle.outdated ? "No outdoor site has enough recent hours of a pollutant for an AQI." : waitingFor("sites");
    return card("The air now", quiet(reason));
  }
  const [scale, typical, worst] = [airScale(status.standard), medianAqi(outdoor), worstOf(outdoor)];
  const raw = outdoor.filter(({ aqi_basis: basis }) => basis === "uncorrected").length;
  const lacking = outdoor.filter(({ aqi_lacks: lacks }) => lacks.length);
  const age = now() - ms(worst.aqi_time);
  return h(
    "section.card",
    h(".row.spread", h("h2", age > STALE ? "The latest air" : "The air now"), quiet(when(worst.aqi_time, age > DAY ? undefined : "hour"))),
    h(".lead", chip(typical, scale, "large"), h("div", h("strong", scale.bandOf(typical).label), quiet(`The median AQI of ${count(outdoor.length, "site")}`))),
    h("p", `Highest: ${worst.aqi} at `, nodeLink(worst.name), worst.dominant && `, from ${quantityName(worst.dominant)}`, ". ", worst.aqi_unconfirmed && unconfirmedBadge()),
    lacking.length > 0 && quiet(`At ${count(lacking.length, "site")}, the AQI leaves out a pollutant that has too few recent hours.`),
    raw > 0 && h("p", basisBadge("uncorrected"), ` at ${raw === outdoor.length ? "all sites" : count(raw, "site")}. `, h("a", { href: link("calibrate") }, "What a reference would give")),
    age > STALE && notice(`That was ${ago(worst.aqi_time)}.`, "warn"),
  );
}

export function attentionCard(alerts) {
  const items = alerts.slice(0, MOST_ALERTS).map((alert) => h(
    "li", h("h3", h("a", { href: link("alerts", { id: alert.id }) }, alertTitle(alert))), h("p.quiet.clamped", alertText(alert)),
  ));
  return card(
    "Needs attention",
    items.length ? h("ul.list", items) : quiet("Nothing does."),
    alerts.length > MOST_ALERTS && h("a", { href: link("alerts") }, `All ${alerts.length} alerts`),
  );
}

export function networkCard(nodes, advice) {
  const states = Object.entries(Object.groupBy(nodes, ({ state }) => state));
  const added = advice.filter(({ action }) => action === "add");
  return card(
    "The network",
    h(".row", states.map(([state, { length }]) => h("a.button", { href: link("nodes", { state }) }, `${length.toLocaleString("en")} ${state}`))),
    added.length > 0 && quiet(h("a", { href: link("plan") }, `${count(added.length, "new site")} advised`), ", numbered on the map."),
    may("admin") && !status.streets && !status.tile_url && quiet("The map has no streets yet. ", h("a", { href: link("data") }, "Add them"), " from OpenStreetMap."),
  );
}
