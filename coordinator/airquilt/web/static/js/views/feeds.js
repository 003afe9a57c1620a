// Pick a town, see the public sensors and reference stations around it, and add them.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { addedFeeds } from "../parts/feed_list.js";
import { feedFinder } from "../parts/feed_finder.js";
import { may } from "../status.js";
import { heading, quiet, refill } from "../ui.js";
import { every } from "../visit.js";

const REFRESH_S = 3;

export default async function feeds(root) {
  const listPlace = h(".stack");
  let shown;
  const show = (rows) => {
    const text = JSON.stringify(rows);
    if (text !== shown) refill(listPlace, addedFeeds(rows));
    shown = text;
  };
  const rows = await get("feeds");
  const finder = may("admin") ? feedFinder(rows) : null;
  show(rows);
  fill(
    root,
    heading("Public data", "Sensors, reference stations and weather that others publish. No service is contacted until you ask."),
    listPlace,
    finder?.element ?? quiet("An admin can add and remove feeds here."),
  );
  await finder?.start();
  every(REFRESH_S, async () => show(await get("feeds")));
}
