// What an empty install shows.

import { h } from "../dom.js";
import { empty } from "../ui.js";
import { link } from "../visit.js";

export const welcome = (title = "Start with one sensor") => empty(
  title,
  "Enrol a node to get the one file that it needs, or import readings that you already have. "
    + "Maps, alerts and advice follow by themselves.",
  h("a.button.primary", { href: link("enrol") }, "Enrol a node"),
  h("a.button", { href: link("data") }, "Import a file"),
);
