// How each method does on this network.

import { post } from "../api.js";
import { fill, h } from "../dom.js";
import { amount, inOrder, number, percent, quantityName, when } from "../format.js";
import { form, select } from "../forms.js";
import { follow, resume } from "../jobs.js";
import { status } from "../status.js";
import { card, quiet, table } from "../ui.js";
import { visitSignal } from "../visit.js";

const gain = ({ percent_below_baseline: below }) => (below ? `${number(Math.abs(below))}% ${below > 0 ? "better" : "worse"}` : "–");
const FIRST = [["Method", (row) => row.method], ["Error (RMSE)", (row) => amount(row.rmse, row.unit), "number"]];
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

export function evaluationCard() {
  const [progress, results] = [h(".stack"), h(".stack")];
  const show = (job) => fill(results, Object.values(Object.groupBy(job.result.rows, (row) => row.task + row.quantity)).map((rows) => {
    const [title, columns] = TASKS[rows[0].task];
    return h(".even", h("h3", `${quantityName(rows[0].quantity)} ${title}`), table(columns, rows));
  }), quiet(`Worked out ${when(job.updated)}.`));
  const quantities = inOrder(status.maps).filter((name) => name !== "aqi").map((name) => [name, quantityName(name)]);
  resume(progress, "evaluate", show, ["running", "done"]);
  addEventListener("undone", () => fill(results), { signal: visitSignal() });
  return card(
    "Evaluate",
    quiet("Hides part of your data, and measures how well each method recovers it."),
    form([], "Evaluate", async ({ quantity }) => show(await follow(progress, post("evaluations", { quantities: quantity ? [quantity] : [] }))),
      select("quantity", [["", "The main pollutant"], ...quantities], "", { ariaLabel: "Quantity to evaluate" })),
    progress,
    results,
  );
}
