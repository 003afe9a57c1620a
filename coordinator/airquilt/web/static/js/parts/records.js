// Lists of verdicts and calibrations, each of which can be undone.

import { remove } from "../api.js";
import { h } from "../dom.js";
import { capital, period, quantityName, when } from "../format.js";
import { badge, button, nodeLink, quiet, toast } from "../ui.js";
import { redraw } from "../visit.js";

const undo = (path) => button("Undo", async () => {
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

export const calibrationList = (calibrations) => h("ul.list", calibrations.toReversed().map((record) => item(
  [`${quantityName(record.quantity)} of `, nodeLink(record.node, { quantity: record.quantity })],
  `${record.summary.replace(/\.?$/, ".")} Applied ${when(record.made)} to ${record.since ? `readings since ${when(record.since)}` : "all readings"}.`,
  record.undone ? badge("Undone") : undo(`calibrations/${record.id}`),
)));
