// The coordinator's messages, which are written for the command line too, in the page's own words and zone.

import { capital, when } from "./format.js";

const UTC_TIME = /\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/g;
// A message may start with a name, whose case must stay. So only these words get a capital.
const OPENINGS = new Set((
  "a alert an at cannot choose connected every give hours import in it its latitude name newer no none nothing one "
  + "only others say several that the there these this times too two unknown values waiting where write wrong"
).split(" "));
const CONTROLS = [
  [/; `airquilt [^`]*` (shows|lists) [^.]*|, or see `airquilt node file`|,? (which|as by) `airquilt serve`( runs)?/g, ""],
  [/use `airquilt map`/g, "use the Overview"],
  [/`airquilt node use`/g, "Choose a board, on the node's page"],
  [/then run `airquilt node resolve`/g, "then press The clone is gone"],
  [/`airquilt node rekey`/g, "New key, on the node's page"],
  [/`airquilt node redate`/g, "Correct the start, on the node's page"],
  [/`airquilt node (add` or `)?move`/g, "Move, on the node's page"],
  [/`airquilt (node since|node set|site set)[^`]*`/g, "Correct the site, on the node's page,"],
];

/** Commands that are left can only be run on the coordinator's machine. */
export function forThePage(message) {
  const named = CONTROLS.reduce((text, [command, control]) => text.replace(command, control), message);
  return named.replace(UTC_TIME, (time) => when(time, "full")).replace(/,(\.?)$/, "$1");
}

export function sentence(message) {
  const text = forThePage(message).replace(/([^.!?])$/, "$1.");
  return OPENINGS.has(text.split(" ", 1)[0]) ? capital(text) : text;
}
