// Lists of verdicts and calibrations, each of which can be undone.

import { remove } from "../api.js";
import { h } from "../dom.js";
import { capital, period, quantityName, when } from "../format.js";
import { forThePage } from "../messages.js";
import { may } from "../status.js";
import { badge, button, nodeLink, quiet, toast } from "../ui.js";
import { redraw } from "../visit.js";

const undo = (path) => may("editor") && button("Undo", async () => {
  await remove(path);
  toast("It is undone.");
  redraw();
});

const item = (title, about, action) => h("li.ranked.plain", h("div", h("h3", title), quiet(about)), action);

export const verdictList = (verdicts) => h("ul.list", verdicts.toReversed().map((verdict) => item(
  `${capital(verdict.verdict)}: ${verdict.quantity ? quantityName(verdict.quantity) : "all quantities"}`,
  `${period(verdict.from, verdict.to)}. ${verdict.note}`,
  undo(`verdicts/${verdict.id}`),
)));

function reach({ since, until, replaced_by: later, in_force: inForce, undone }) {
  if (!inForce && !undone) return `Calibration ${later} has taken its place.`;
  if (until) return `It holds ${since ? `from ${when(since)} ` : ""}until ${when(until)}, when calibration ${later} takes over.`;
  return undone ? "" : `It holds for ${since ? `readings since ${when(since)}` : "all readings"}.`;
}

export const calibrationList = (calibrations) => h("ul.list", calibrations.toReversed().map((record) => item(
  [`${record.id}. ${quantityName(record.quantity)} of `, nodeLink(record.node, { quantity: record.quantity })],
  [forThePage(record.summary).replace(/\.?$/, "."), record.on_top_of && `It goes on top of calibration ${record.on_top_of}.`, `Applied ${when(record.made)}.`, reach(record)].filter(Boolean).join(" "),
  record.in_force ? undo(`calibrations/${record.id}`) : badge(record.undone ? "Undone" : "Replaced"),
)));
