// Triage: the list on one side, and the chosen alert with its evidence on the other.

import { allNodes, get, post, remove } from "../api.js";
import { seriesChart } from "../charts/series.js";
import { fill, h } from "../dom.js";
import { DAY, ago, capital, inOrder, iso, ms, now, period, quantityName, unit, when } from "../format.js";
import { sentence } from "../messages.js";
import { warningsCard } from "../parts/air_warnings.js";
import { judge } from "../parts/node_actions.js";
import { alertText, alertTitle } from "../parts/words.js";
import { may } from "../status.js";
import { badge, button, chooser, empty, heading, nodeLink, quiet, refill, segments, toast } from "../ui.js";
import { every, latestOnly, link, remember } from "../visit.js";

const REFRESH_S = 15;
const SECOND_CLICK_MS = 700;
const MOST_LISTED = 300;
const MOST_CHARTS = 3;
const LONGEST_CHART = 60 * DAY;
const TABS = { open: ["open"], quiet: ["acknowledged", "snoozed"], closed: ["closed"] };
const TITLES = { open: "New", quiet: "Seen", closed: "Closed" };
const NOTHING = {
  open: ["Nothing needs attention", "A new alert appears here when a sensor goes wrong, a node falls silent or the air turns bad."],
  quiet: ["None", "An alert that you acknowledge or snooze waits here until its cause is gone."],
  closed: ["None yet", "An alert closes by itself once its cause is gone."],
};

const tabOf = (alert) => Object.keys(TABS).find((name) => TABS[name].includes(alert?.state)) ?? "open";

export default async function alertsPage(root, asked) {
  let alerts = await get("alerts");
  let chosen = alerts.find(({ id }) => id === Number(asked.id));
  let tab = tabOf(chosen);
  const [tabs, body, list, words, charts] = [h("div"), h(".stack"), h("section.card.flush"), h(".stack"), h(".stack")];
  const both = h(".with-side.left", list, h("section.card", { ariaLabel: "The chosen alert" }, words, charts));
  const inTab = (name) => alerts.filter(({ state }) => TABS[name].includes(state));
  const drawEvidence = latestOnly(
    (alert) => Promise.all([affected(alert), evidence(alert)]).catch(({ message }) => quiet(sentence(message))),
    (found) => fill(charts, found),
  );
  let charted;
  let busy = false;

  async function draw() {
    const shown = inTab(tab).slice(0, MOST_LISTED);
    chosen = inTab(tab).find(({ id }) => id === chosen?.id) ?? shown[0];
    remember("alerts", { id: chosen?.id });
    refill(tabs, segments("State", Object.keys(TABS).map((name) => [name, [`${TITLES[name]} `, h("span.quiet", inTab(name).length)]]), tab, (name) => {
      tab = name;
      return draw();
    }));
    if (!chosen) return fill(body, empty(...NOTHING[tab]));
    if (!both.isConnected) {
      fill(body, both);
      charted = null;
    }
    const scrolled = list.firstChild?.scrollTop ?? 0;
    refill(list, chooser(".choices", "Alerts", shown.map((alert) => [alert, summary(alert)]), chosen, (alert) => {
      chosen = alert;
      return draw();
    }));
    list.firstChild.scrollTop = scrolled;
    refill(words, details(chosen, refresh, once));
    markBusy();
    if (charted === `${chosen.id} ${chosen.updated}`) return null;
    charted = `${chosen.id} ${chosen.updated}`;
    return drawEvidence(chosen);
  }

  function markBusy() {
    for (const each of words.querySelectorAll("button")) each.ariaDisabled = busy ? "true" : null;
  }

  /** The next alert moves under the pointer and the focus, so a second click or Enter must not reach it. */
  async function once(work) {
    if (busy) return;
    busy = true;
    markBusy();
    await work().finally(() => setTimeout(() => {
      busy = false;
      markBusy();
    }, SECOND_CLICK_MS));
  }

  /** It turns to the alert that is `wanted`, if one is. */
  async function refresh(wanted) {
    alerts = await get("alerts");
    if (wanted) [chosen, tab] = [wanted, tabOf(alerts.find(({ id }) => id === wanted.id))];
    await draw();
  }

  fill(root, heading("Alerts", "One for each node and cause. It closes by itself on recovery.", tabs), body);
  await draw();
  root.append(await warningsCard() ?? "");
  every(REFRESH_S, refresh);
}

const summary = (alert) => [
  h(".row.spread", h("h3", alertTitle(alert)), h("span.quiet", ago(alert.since))),
  h("span.quiet.clamped", alertText(alert)),
];

function details(alert, refresh, once) {
  const { id, node, state, evidence: { quantities = [], kinds = [], clues } } = alert;
  const act = (label, send, message, look, undo) => button(label, () => once(async () => {
    await send();
    toast(message, "", undo && (() => undo().then(() => refresh(alert))));
    await refresh();
  }), look);
  const snoozing = (hours) => () => post(`alerts/${id}/snooze`, { hours });
  const snooze = (label, hours, message) => act(label, snoozing(hours), message, "", hours > 0 && snoozing(0));
  const putBack = () => remove(`alerts/${id}/acknowledge`);
  const answer = (label, word, message, look) => act(label, () => post(`alerts/${id}/answer`, { answer: word }), `${message} You can undo that on the node's page.`, look);
  const asks = alert.cause === "unconfirmed";
  return [
    h("div",
      h(".row", h("h2", alertTitle({ cause: alert.cause }), node && [" · ", nodeLink(node, { quantity: quantities[0] })]), state !== "open" && badge(state === "snoozed" ? `Snoozed until ${when(alert.snoozed_until)}` : capital(state))),
      quiet(period(alert.since, alert.closed))),
    h("p", alertText(alert)),
    clues && weighed(clues),
    asks && may("editor") && h(
      ".row",
      answer("It is a local event", "real", "The readings count as sound until the episode ends.", "primary"),
      answer("It is a fault", "fault", "The readings are left out until the sensor recovers."),
    ),
    may("editor") && h(
      ".row",
      state === "open" && act("Acknowledge", () => post(`alerts/${id}/acknowledge`), "Acknowledged.", asks ? "" : "primary", putBack),
      state === "acknowledged" && act("Put it back", putBack, "It is among the new ones again."),
      state === "snoozed" && snooze("End the snooze", 0, "The snooze is over."),
      ["open", "acknowledged"].includes(state) && [snooze("Snooze a day", 24, "Snoozed for a day."), snooze("Snooze a week", 168, "Snoozed for a week.")],
      alert.cause === "fault" && kinds.some((kind) => kind !== "twin") && [
        button("Exclude the period", () => judge("exclude", { node, quantities, from: alert.since, to: alert.closed && alert.evidence.until })),
        answer("The readings are right", "real", "The readings count as sound until the episode ends."),
      ],
      alert.cause === "clone" && !alert.closed && may("admin") && act("The clone is gone", () => post("node/resolve", { node }), "Its readings count again from the next hour."),
      alert.cause === "calibration" && h("a.button", { href: link("calibrate", { node }) }, "Calibrate"),
    ),
    alert.cause === "event" && h(".row", h("a.button", { href: link("patterns", { at: alert.since }) }, "See what contributed")),
  ];
}

function weighed(clues) {
  const side = (title, word) => {
    const sentences = clues.filter(({ points_to: to }) => to === word).map(({ sentence: text }) => h("li", text));
    return h("div", h("h3", title), sentences.length ? h("ul", sentences) : quiet("Nothing so far."));
  };
  return h(".columns.clues", side("Speaks for a local event", "event"), side("Speaks for a fault", "fault"));
}

/** The nodes that a widespread fault stands for. */
async function affected({ cause, closed, evidence: { quantities } }) {
  if (cause !== "widespread" || closed) return null;
  const faults = (await get("faults")).filter((fault) => fault.ongoing && fault.kind === "impossible" && quantities.includes(fault.quantities[0]));
  const links = [...new Map(faults.map(({ node, quantities: [quantity] }) => [node, nodeLink(node, { quantity })])).values()];
  return h(".row", { role: "group", ariaLabel: "The nodes" }, links.slice(0, MOST_LISTED));
}

/** Charts of the node that the alert is about, or of the site that contributed most. */
async function evidence(alert) {
  const { node: worst, sites = [], quantities = [], until } = alert.evidence;
  const node = alert.node ?? worst ?? (sites[0] && await nodeAt(sites[0]));
  // Readings say nothing of refused messages or a wrong clock, but they do show when a node fell silent.
  if (!node || !(quantities.length || alert.cause === "silent")) return [];
  const record = await get("node", { node });
  const end = Math.min(now(), ms(until ?? alert.closed ?? now()) + DAY, alert.cause === "silent" ? now() : ms(record.hours_to));
  const start = Math.max(Math.min(ms(alert.since), end) - 3 * DAY, end - LONGEST_CHART);
  const named = quantities.filter((quantity) => record.quantities.includes(quantity));
  const shown = named.length ? named.slice(0, MOST_CHARTS) : inOrder(record.quantities).slice(0, 1);
  return Promise.all((record.hours_to ? shown : []).map(async (quantity) => {
    const series = await get("node/series", { node, quantity, from: iso(start), to: iso(end) });
    return h(
      "figure",
      h("h3", `${quantityName(quantity)} at `, nodeLink(node, { quantity }), h("span.quiet", ` ${unit(series.unit)}`)),
      seriesChart(series, { height: shown.length > 1 ? 180 : 300 }),
    );
  }));
}

/** Analysis calls a site that has had several nodes SITE/NODE. */
async function nodeAt(column) {
  const nodes = await allNodes();
  return nodes.find(({ name, site }) => [site, `${site}/${name}`].includes(column))?.name;
}
