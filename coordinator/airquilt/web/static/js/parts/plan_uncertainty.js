// The map's uncertainty before and after a plan, and the difference.

import { fill } from "../dom.js";
import { quantityName, unit } from "../format.js";
import { legend } from "../map/legend.js";
import { cutScale, doubtScale } from "../scales.js";
import { status } from "../status.js";
import { segments } from "../ui.js";
import { METHODS } from "./plan_results.js";

const VIEWS = [["before", "Before"], ["after", "After"], ["cut", "Difference"]];

export function showUncertainty(outcomes, paintCells, controls, legendPlace) {
  const maps = outcomes.filter(({ uncertainty }) => uncertainty);
  if (!maps.length) return;
  const chosen = { view: "cut", outcome: maps[0] };

  function show(changes) {
    const { view, outcome: { uncertainty } } = Object.assign(chosen, changes);
    const { grid, before, after, quantity } = uncertainty;
    const [values, scale, title] = view === "cut"
      ? [before.map((was, cell) => was && 100 * (1 - after[cell] / was)), cutScale(), "by how many per cent the new sensors cut it"]
      : [uncertainty[view], doubtScale(quantity, status.standard), `the 90% interval, ${unit(uncertainty.unit)}`];
    paintCells(grid, values, scale);
    fill(legendPlace, legend(scale, `Uncertainty of ${quantityName(quantity)}: ${title}`)).hidden = false;
  }

  fill(
    controls,
    segments("Uncertainty", VIEWS, chosen.view, (view) => show({ view })),
    maps.length > 1 && segments("With the sites of", maps.map((each) => [each, METHODS[each.method]]), maps[0], (outcome) => show({ outcome })),
  );
  show();
}
