// Why the air was as it was, which hours were unlike the rest, and what changed after a date.

import { fill, h } from "../dom.js";
import { changePart } from "../parts/change.js";
import { cyclesPart } from "../parts/cycles.js";
import { unusualPart } from "../parts/unusual.js";
import { periodControl, periodName } from "../period.js";
import { onNewCycle, status, waitingFor } from "../status.js";
import { empty, heading, segments } from "../ui.js";
import { go, redraw } from "../visit.js";

const PARTS = {
  cycles: ["Cycles", cyclesPart, "Last 30 days"],
  unusual: ["Unusual hours", unusualPart, "Recent weeks"],
  change: ["Before and after", changePart, "90 days either side"],
};

export default async function patterns(root, asked) {
  const part = Object.hasOwn(PARTS, asked.part) ? asked.part : asked.at || asked.method ? "unusual" : "cycles";
  const [[, draw, usual], place] = [PARTS[part], h(".stack")];
  if (!status.record || (part === "unusual" && !periodName())) onNewCycle(redraw);
  fill(root, heading(
    "Patterns", "When the air was worst, and why.",
    segments("Part", Object.entries(PARTS).map(([name, [title]]) => [name, title]), part, (chosen) => go("patterns", { part: chosen })),
    periodControl({ usual }),
  ), status.record ? place : empty("No patterns yet", waitingFor("patterns")));
  if (status.record) await draw(place, asked);
}
