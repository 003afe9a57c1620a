// Every node's health, in a table that can be searched and sorted.

import { answerOrWhyNot } from "../answers.js";
import { allNodes, get, getSome } from "../api.js";
import { fill, h } from "../dom.js";
import { ago, capital, count, number, percent, unit } from "../format.js";
import { quantitySelect, select, text } from "../forms.js";
import { basisNote, comparable } from "../parts/period_cards.js";
import { welcome } from "../parts/welcome.js";
import { alertTitle, clockState, lacksBadge, stateBadge, unconfirmedBadge } from "../parts/words.js";
import { askedPeriod, periodControl, periodName } from "../period.js";
import { airScale } from "../scales.js";
import { may, refreshStatus, status } from "../status.js";
import { badge, button, chip, heading, nodeLink, quiet, refill, table } from "../ui.js";
import { every, go, latestOnly, link, remember } from "../visit.js";

const PAGE = 50;
const REFRESH_S = 15;
const STATES = ["silent", "waiting", "online", "spare", "imported", "revoked"];
const byName = new Intl.Collator("en", { numeric: true }).compare;

/** The coordinator searches and sorts, so that only a screenful travels. */
async function screenful({ search, state, reversed, page }, sort) {
  const asked = { latest: false, limit: PAGE, offset: page * PAGE, search: search.slice(0, 200), state, sort, reverse: reversed };
  const [{ rows, total }, alerts] = await Promise.all([getSome("nodes", asked), get("alerts")]);
  const standing = Map.groupBy(alerts.filter(({ state: now, cause }) => now !== "closed" && cause !== "silent"), ({ node }) => node);
  return { rows: rows.map((node) => ({ ...node, alerts: standing.get(node.name) ?? [] })), total };
}

/** A period's figures come for all nodes at once, so they are sorted here. */
function screenfulOf(nodes, { search, state, reversed, page }, sortKey) {
  const words = search.toLowerCase().split(" ");
  const matches = (node) => words.every((word) => `${node.name} ${node.site ?? ""} ${node.note}`.toLowerCase().includes(word));
  const order = (a, b) => (typeof a === "string" ? byName(a, b) : a - b) * (reversed ? -1 : 1);
  const found = nodes.filter((node) => [node.state, ""].includes(state) && matches(node))
    .sort((a, b) => order(sortKey(a), sortKey(b)) || byName(a.name, b.name));
  return { rows: found.slice(page * PAGE, (page + 1) * PAGE), total: found.length };
}

const health = (node) => h(".row", stateBadge(node.state), node.state === "silent" && node.last_seen && h("span.quiet.narrow-only", ago(node.last_seen)), node.alerts.map(({ id, cause }) => (
  h("a.badge.warn", { href: link("alerts", { id }) }, alertTitle({ cause }))
)));

/** As [title, cell, classes, what it sorts by]. Numbers sort with the worst first. */
function periodColumns({ sites, quantity, unit: of }) {
  // A node that moved in the period is shown where it stood longest.
  const ofNode = new Map(sites.toSorted((a, b) => a.capture - b.capture).map((site) => [site.node, site]));
  const enough = comparable(sites);
  // A patchy record's mean is of other days than the rest, so it ranks after them.
  const rank = (site, name) => (site?.[name] == null ? 1e12 : 1e9 * (name === "mean" && !enough(site)) - site[name]);
  const column = (title, name, cell, look = "") => [
    title, (node) => ofNode.has(node.name) && cell(ofNode.get(node.name)), `number.${look}`, (node) => rank(ofNode.get(node.name), name),
  ];
  return [
    ["Node", (node) => nodeLink(node.name, { quantity }), "name", (node) => node.name],
    column(`Mean, ${unit(of)}`, "mean", (site) => [site.unconfirmed && unconfirmedBadge(), !enough(site) && badge("Patchy"), ` ${number(site.mean)}`]),
    column("Highest hour", "highest", ({ highest }) => number(highest), "wide-only"),
    column("Hours in use", "capture", ({ capture }) => percent(capture)),
    column("Left out", "left_out", ({ left_out: share }) => percent(share, 1), "wide-only"),
    ["Site", (node) => ofNode.get(node.name)?.site, "wide-only", (node) => ofNode.get(node.name)?.site ?? ""],
  ];
}

/** As [title, cell, classes, the coordinator's name for that order]. */
function columnsFor(live, scale) {
  return [
    ["Node", (node) => nodeLink(node.name), "name", "name"],
    ["State", health, "", "state"],
    ["AQI", (node) => node.aqi != null && [chip(node.aqi, scale), node.aqi_unconfirmed && [" ", unconfirmedBadge()], node.aqi_lacks.length > 0 && [" ", lacksBadge(node)], node.aqi_basis === "uncorrected" && h("span.quiet.wide-only", " uncorrected")], "", "aqi"],
    live && ["Last seen", (node) => node.last_seen && ago(node.last_seen), "nowrap.wide-only", "last_seen"],
    live && ["Backlog", (node) => node.backlog != null && number(node.backlog), "wide-only", "backlog"],
    live && ["Clock", clockState, "wide-only", "clock"],
    ["Site", (node) => [node.site, node.reference && [" ", badge("Reference")], node.indoor && [" ", badge("Indoor")]], "wide-only", "site"],
    ["Note", (node) => h("span.clamped", node.note), "wide-only", "note"],
  ].filter(Boolean);
}

export default async function nodesPage(root, asked) {
  await refreshStatus(); // It has the number of nodes.
  if (!status.nodes) return fill(root, heading("Nodes"), welcome("There are no nodes yet"));
  const view = { search: asked.search ?? "", state: STATES.includes(asked.state) ? asked.state : "", sort: "State", reversed: false, page: 0 };
  const [results, quantityPlace] = [h(".stack.tight"), h(".row")];
  let [history, all, live] = [null, null, false];
  const columns = () => (history ? periodColumns(history) : columnsFor(live, airScale(status.standard)));
  const load = latestOnly(() => {
    const order = columns().find(([title]) => title === view.sort)[3];
    return history ? screenfulOf(all, view, order) : screenful(view, order);
  }, draw);
  const change = (changes) => {
    Object.assign(view, { page: 0 }, changes);
    remember("nodes", { search: view.search, state: view.state, quantity: asked.quantity });
    return load();
  };

  function draw({ rows, total }) {
    live ||= rows.some(({ state }) => state !== "imported");
    const sortable = columns().map(([title, cell, look]) => [
      h(`th.${look}`, { ariaSort: title === view.sort ? (view.reversed ? "descending" : "ascending") : null },
        button(title, () => change({ sort: title, reversed: title === view.sort && !view.reversed }), "link")),
      cell, look,
    ]);
    const [from, to] = [view.page * PAGE, Math.min((view.page + 1) * PAGE, total)];
    const turn = (label, by, disabled) => h("button", { disabled, onclick: () => change({ page: view.page + by }) }, label);
    refill(
      results,
      rows.length ? table(sortable, rows) : quiet("No node matches."),
      (total > PAGE || from > 0) && h(".row", turn("Previous", -1, !from), turn("Next", 1, to === total), quiet(`${from + 1} to ${to} of ${number(total)}`)),
    );
  }

  fill(
    root,
    heading("Nodes", count(status.nodes, "node"), periodControl(), h("a.button", { href: link("faults") }, "Faults"), may("admin") && h("a.button.primary", { href: link("enrol") }, "Enrol a node")),
    h("section.card", h(
      ".row",
      text("search", { type: "search", value: view.search, placeholder: "Name, site or note", ariaLabel: "Search", oninput: ({ target }) => change({ search: target.value }) }),
      select("state", [["", "Any state"], ...STATES.map((state) => [state, capital(state)])], view.state, {
        ariaLabel: "State", onchange: ({ target }) => change({ state: target.value }),
      }),
      quantityPlace,
    ), results),
  );
  if (periodName()) {
    if (!(history = await answerOrWhyNot(results, "history", { ...askedPeriod(), quantity: asked.quantity }))) return null;
    all = await allNodes();
    view.sort = periodColumns(history)[1][0];
    const choose = (quantity) => go("nodes", { search: view.search, state: view.state, quantity });
    fill(quantityPlace, quantitySelect(history.quantities, history.quantity, choose), basisNote(history));
  }
  await load();
  every(REFRESH_S, load);
}
