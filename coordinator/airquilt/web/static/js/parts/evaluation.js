// How each method does on this network.

import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { amount, inOrder, number, percent, quantityName, when } from "../format.js";
import { form, select } from "../forms.js";
import { follow, resume } from "../jobs.js";
import { may, status } from "../status.js";
import { badge, card, facts, more, quiet, table } from "../ui.js";
import { visitSignal } from "../visit.js";

const gain = ({ percent_below_baseline: below }) => (below ? `${number(Math.abs(below))}% ${below > 0 ? "better" : "worse"}` : "–");
const FIRST = [["Method", (row) => [row.method, row.inUse && [" ", badge("In use", "good")]]], ["Error (RMSE)", (row) => amount(row.rmse, row.unit), "number"]];
const TASKS = {
  map: ["maps, at stations that were held out", [
    ...FIRST, ["Against IDW", gain, "number"], ["Within the 90% interval", (row) => percent(row.coverage), "number"],
    ["CPU seconds", (row) => number(row.cpu_seconds), "number.wide-only"],
  ]],
  trend: ["daily means, on days that were held out", [
    ...FIRST, ["Against own data", gain, "number"], ["Near error", (row) => number(row.near), "number.wide-only"],
    ["Far error", (row) => number(row.far), "number.wide-only"],
  ]],
};

const TERMS = [
  ["Error (RMSE)", "How far the estimates typically were from the hidden readings, with large misses counting most. Lower is better."],
  ["Within the 90% interval", "How often a hidden reading lay inside the method's own range. About 90% is honest."],
  ["kriging", "Weighs the stations by how alike their readings have been at each distance."],
  ["aqinf, aqinf-cv", "Spreads values between places that are near or alike in land use. The second is tuned by cross-validation."],
  ["idw", "Inverse distance weighting: a plain mean in which nearer stations count more. It is the yardstick for maps."],
  ["Own data alone", "Each site's daily means, predicted from its own past. It is the yardstick for the second table."],
  ["Random entities", "The same, with the data of sites picked by chance. Borrowing must beat this to mean anything."],
  ["Augmentation", "Borrowing from the most similar sites: either their data, or the models fitted to it."],
  ["Selected features", "Borrowing data, with the measure of similarity chosen from the data."],
  ["Global and entity clock", "Time counted by the calendar, or from each site's own first day."],
  ["Near and far error", "The error on the first and on the last of the hidden days."],
];

export async function evaluationCard() {
  const { map_method: inUse } = (await get("settings")).values;
  const [progress, results] = [h(".stack"), h(".stack")];
  const show = (job) => fill(results, Object.values(Object.groupBy(job.result.rows, (row) => row.task + row.quantity)).map((rows) => {
    const [title, columns] = TASKS[rows[0].task];
    return h(".even", h("h3", `${quantityName(rows[0].quantity)} ${title}`), table(columns, rows.map((row) => ({ ...row, inUse: row.task === "map" && row.method === inUse }))));
  }), quiet(`Worked out ${when(job.updated)}.`), more("What the terms mean", h(".terms", facts(TERMS))));
  const quantities = inOrder(status.maps).filter((name) => name !== "aqi").map((name) => [name, quantityName(name)]);
  resume(progress, "evaluate", show, may("editor") ? ["running", "done"] : ["done"]);
  addEventListener("undone", () => fill(results), { signal: visitSignal() });
  return card(
    "Evaluate",
    quiet(`Hides part of your data, and measures how well each method recovers it. Maps now use ${inUse}, which an admin can change under Settings. `
      + `Trends always borrow from similar sites, and with a long enough record a second table shows whether that pays here.${may("editor") ? "" : " An editor can run it."}`),
    may("editor") && form([], "Evaluate", async ({ quantity }) => show(await follow(progress, post("evaluations", { quantities: quantity ? [quantity] : [] }))),
      select("quantity", [["", "The main pollutant"], ...quantities], "", { ariaLabel: "Quantity to evaluate" })),
    progress,
    results,
  );
}
