// What an empty install shows.

import { h } from "../dom.js";
import { may } from "../status.js";
import { empty } from "../ui.js";
import { link } from "../visit.js";

export const welcome = (title = "Start with one sensor") => (!may("admin") ? empty("There are no nodes yet", "An admin can add public sensors, enrol nodes or import readings.") : empty(
  title,
  "Pick your town to use the public sensors and reference stations around it, with no hardware. "
    + "Or enrol a node of your own, or import readings that you already have. "
    + "Maps, alerts and advice follow by themselves.",
  h("a.button.primary", { href: link("feeds") }, "Find my town"),
  h("a.button", { href: link("enrol") }, "Enrol a node"),
  h("a.button", { href: link("data") }, "Import a file"),
));
