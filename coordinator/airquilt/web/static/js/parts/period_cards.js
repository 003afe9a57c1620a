// Cards about a period, from the answer of /history.

import { h } from "../dom.js";
import { HOUR, amount, count, duration, iso, ms, percent, quantityName, when } from "../format.js";
import { card, nodeLink, quiet } from "../ui.js";
import { link } from "../visit.js";
import { unconfirmedBadge } from "./words.js";

export const ENOUGH = 0.75; // A site with less of the fullest one's hours has a mean of other seasons than the rest.
const AROUND = 6 * HOUR;

export const comparable = (sites) => {
  const fullest = sites.reduce((most, { capture }) => Math.max(most, capture), 0);
  return ({ capture }) => capture > 0 && capture >= ENOUGH * fullest;
};

export const basisNote = ({ basis }) => basis === "uncorrected" && quiet("These values are uncorrected: no reference has checked the sensors.");

const hoursOf = ({ start, end }, quantity) => ({ quantity, show: "hours", from: iso(ms(start) - AROUND), to: iso(ms(end) + AROUND) });

export const playLink = (episode, quantity) => h("a", { href: link("", { ...hoursOf(episode, quantity), play: 1 }) }, "Play it");
export const peakLink = (episode, quantity) => h("a", { href: link("", { ...hoursOf(episode, quantity), at: episode.peak }) }, when(episode.peak, "recent"));

export function meanCard(history) {
  const ranked = history.sites.filter(comparable(history.sites)).filter(({ indoor }) => !indoor).sort((a, b) => b.mean - a.mean);
  const site = (word, each) => h(
    "p", `${word}: ${amount(each.mean, history.unit)} at `, nodeLink(each.node, { quantity: history.quantity }),
    `, from ${percent(each.capture)} of the hours. `, each.unconfirmed && unconfirmedBadge(),
  );
  return card(
    `Mean ${quantityName(history.quantity)}`,
    quiet(`${when(history.start, "date")} to ${when(ms(history.end) - 1, "date")}, from ${count(history.hours, "hour")} at ${count(history.sites.length, "site")}`),
    h("p.figure", amount(history.mean, history.unit)),
    ranked.length > 1 && [site("Highest", ranked[0]), site("Lowest", ranked.at(-1))],
    basisNote(history),
  );
}

export function episodesCard({ episodes, quantity, unit }, most = episodes.length) {
  const items = episodes.slice(0, most).map((episode) => h(
    "li",
    h(".row.spread", h("h3", `${when(episode.start, "date")}, for ${duration(episode.hours * HOUR)}`), playLink(episode, quantity)),
    h("p.quiet", `${amount(episode.mean, unit)} on average, and ${amount(episode.highest, unit)} at its peak, `, peakLink(episode, quantity), ". Highest at ",
      nodeLink(episode.node, { quantity, from: episode.start, to: episode.end }), ". ", episode.site_unconfirmed && unconfirmedBadge()),
  ));
  return card("The worst episodes", items.length ? h("ol.list", items) : quiet("No day of this period stands out."));
}
