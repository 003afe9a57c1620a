// One node: what it reads, its charts, its health and its history.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { ago, capital, count, inOrder, number, quantityName, unit, when } from "../format.js";
import { basisBadge } from "../parts/basis.js";
import { deviceCards } from "../parts/device.js";
import { mainActions, otherActions } from "../parts/node_actions.js";
import { nodeChart } from "../parts/node_chart.js";
import { outlook } from "../parts/outlook.js";
import { calibrationList, verdictList } from "../parts/records.js";
import { setupCard } from "../parts/setup.js";
import { whereaboutsCard } from "../parts/whereabouts.js";
import { alertText, alertTitle, clockState, stateBadge } from "../parts/words.js";
import { may, onNewCycle } from "../status.js";
import { badge, card, chooser, facts, heading, notice, quiet, refill, toast } from "../ui.js";
import { every, latestOnly, link, redraw } from "../visit.js";

const REFRESH_S = { new: 1, old: 10 };

const isNew = (node) => !node.quantities.length && node.source !== "feed" && !["imported", "revoked"].includes(node.state);
const shape = (node) => [node.state === "waiting", node.quantities, Boolean(node.hours_to)].join();

export default async function nodePage(root, { node: name, quantity, from, to }) {
  const [node, alerts, verdicts, calibrations] = await Promise.all(
    ["node", "alerts", "verdicts", "calibrations"].map((path) => get(path, { node: name })),
  );
  const device = node.source === "device" && await deviceCards(node);
  document.title = `${node.name} · airquilt`;
  const quantities = inOrder([...(node.aqi == null ? [] : ["aqi"]), ...node.quantities]);
  const flagged = quantities.find((each) => node.latest[each]?.flag);
  const view = { quantity: quantities.includes(quantity) ? quantity : flagged ?? quantities.find((each) => each !== "aqi"), from, to };
  const [about, live, lacking, health, forecastCard] = [h("span"), h(".stack"), h(".stack"), h("div"), h("section.card")];
  const showOutlook = latestOnly((forecast) => outlook(node.site, view.quantity, forecast), (found) => fill(forecastCard, found));
  const chart = node.hours_to && nodeChart(node, view, (forecast) => node.site && showOutlook(forecast));

  function drawLive(now) {
    fill(about, stateBadge(now.state), " ", [now.site ? `at ${now.site}` : "at no site", now.last_seen ? `seen ${ago(now.last_seen)}` : now.hours_to && `readings until ${when(now.hours_to)}`].filter(Boolean).join(" · "));
    const tiles = quantities.map((each) => [each, tile(now, each)]);
    fill(lacking, now.aqi_lacks.length > 0 && notice(
      `The AQI does not count ${now.aqi_lacks.map(quantityName).join(" or ")} yet, so the air may be worse than it says. The standard needs more recent hours of that first.`, "warn",
    ));
    if (isNew(now) && !may("admin")) fill(live, card(null, quiet("It has sent no reading yet. An admin can bring it online.")));
    else if (isNew(now) && device) live.contains(device.setup) || fill(live, device.setup);
    else refill(live, isNew(now) ? setupCard(now) : chooser(".tiles", "Quantity", tiles, view.quantity, (each) => chart?.show({ quantity: each })));
    fill(health, healthFacts(now));
  }

  fill(
    root,
    heading(node.name, about, h("a.button", { href: link("changes", { search: node.name }) }, "Changes"), mainActions(node)),
    node.note && h("p.notice", node.note),
    alerts.filter(({ state }) => state !== "closed").map((alert) => h(
      "p.notice.warn", h("a", { href: link("alerts", { id: alert.id }) }, alertTitle({ cause: alert.cause })), " · ", alertText(alert),
    )),
    live,
    lacking,
    chart ? chart.element : !isNew(node) && card(null, quiet("Its chart appears once its first hourly means have been worked out.")),
    device?.messages,
    h(
      ".columns",
      chart && node.site && forecastCard,
      card("Health", health, otherActions(node)),
      whereaboutsCard(node),
    ),
    !isNew(node) && h(
      ".columns",
      card("Excluded and restored periods", verdicts.length ? verdictList(verdicts) : quiet("None.")),
      h("section.card", h(".row.spread", h("h2", "Calibrations"), may("editor") && h("a", { href: link("calibrate", { node: node.name }) }, "Calibrate")),
        calibrations.length ? calibrationList(calibrations) : quiet("None.")),
    ),
  );
  drawLive(node);
  every(isNew(node) ? REFRESH_S.new : REFRESH_S.old, async () => {
    const now = await get("node", { node: node.name });
    if (shape(now) === shape(node)) drawLive(Object.assign(node, now));
    else if (!document.querySelector("dialog")) {
      if (isNew(node) && !isNew(now)) toast("Its first reading has arrived.");
      redraw();
    }
  });
  if (chart) {
    onNewCycle(() => chart.show());
    await chart.show();
  }
}

function tile(node, quantity) {
  const latest = quantity === "aqi" ? { value: node.aqi, flag: node.aqi_unconfirmed && "unconfirmed", basis: node.aqi_basis } : node.latest[quantity] ?? node.last_hour[quantity];
  return [
    h("span.quiet", quantityName(quantity)),
    h("b", number(latest?.value), h("small", ` ${unit(latest?.unit)}`)),
    latest?.flag && badge(capital(latest.flag), "warn"),
    basisBadge(latest?.basis),
  ];
}

function healthFacts(node) {
  if (node.source === "feed") {
    return facts([
      ["Source", h("a", { href: link("feeds") }, node.state === "imported" ? "A feed that has been removed" : `The feed ${node.kind}`)],
      ["Newest value", node.state !== "imported" && (node.last_seen ? ago(node.last_seen) : "None yet")],
    ]);
  }
  if (node.state === "imported") return quiet("This station is known only from files.");
  if (node.source === "device") return facts([["Last heard", node.last_seen ? ago(node.last_seen) : "Never"]]);
  if (node.backlog == null) return quiet("It has sent no heartbeat yet.");
  return facts([
    ["Backlog", count(node.backlog, "reading")],
    ["Dropped", node.dropped && count(node.dropped, "reading")],
    ["Clock", clockState(node)],
    ["Interval", `${node.interval_s ? `${number(node.interval_s)} s` : "Every sample"}${node.interval_pending ? ", with a change on its way" : ""}`],
    ["Free disk", `${number(node.free_bytes / 1e9)} GB`],
    ["Advice", node.advice_confirmed ? "Confirmed" : node.advice_version && "An older one"],
    ["Agent", node.version],
    ...node.boards.map((board) => ["Board", `${board.channel}: ${board.problem || board.state}`]),
  ]);
}
