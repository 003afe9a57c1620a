// The feeds that are added: how each is doing, its credit and terms, and its removal.

import { post } from "../api.js";
import { h } from "../dom.js";
import { capital, count, when } from "../format.js";
import { check, dialog } from "../forms.js";
import { sentence } from "../messages.js";
import { may } from "../status.js";
import { badge, button, card, confirming, notice, quiet, toast } from "../ui.js";
import { redraw } from "../visit.js";

const TONES = { following: "good", retrying: "warn", down: "bad" };

export const outLink = (href, text) => h("a", { href, target: "_blank", rel: "noreferrer" }, text);

function askToRemove({ kind, title, nodes, state }) {
  const added = state !== "off";
  const content = [
    h("p", added ? "It is no longer polled, and its key is forgotten. What it has brought stays, unless you delete that too." : "It is no longer polled."),
    check(nodes ? `Delete its ${count(nodes, "node")} and their readings` : "Delete what it has brought", "delete", !added),
  ];
  dialog(`Remove ${title}?`, content, "Remove", async (values) => {
    await confirming("Delete it all?", "Delete", (confirmed) => post("feeds/remove", { kind, ...values, ...confirmed }));
    toast(`${title} is removed.`);
    redraw();
  });
}

function item(feed) {
  const facts = [
    feed.nodes > 0 && count(feed.nodes, "node") + (feed.radius_km ? ` within ${feed.radius_km} km` : ""),
    feed.newest && `values up to ${when(feed.newest)}`,
    feed.backlog > 0 && `${count(feed.backlog, "request")} for history to go`,
    feed.points && `${feed.points_spent.toLocaleString("en")} of this month's ${count(feed.points, "point")} used`,
    feed.url && `from the stand-in at ${feed.url}`,
  ];
  return h(
    "li.ranked.plain",
    h(
      ".stack.tight",
      h(".row", h("strong", feed.title), badge(capital(feed.state), TONES[feed.state]), h("span", capital(facts.filter(Boolean).join(", ")))),
      feed.problem && notice(sentence(feed.problem), feed.state === "down" ? "bad" : ""),
      quiet(outLink(feed.link, feed.credit), `. ${feed.terms}`),
    ),
    may("admin") && Object.assign(button("Remove", () => askToRemove(feed)), { ariaLabel: `Remove ${feed.title}` }),
  );
}

export function addedFeeds(feeds) {
  const shown = feeds.filter(({ state, nodes }) => state !== "off" || nodes);
  return shown.length > 0 && card("Your feeds", h("ul.list", shown.map(item)));
}
