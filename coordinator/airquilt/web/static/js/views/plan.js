// Where the next sensors go: set the terms, compare the methods, then save and push.

import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { inOrder, quantityName } from "../format.js";
import { check, field, form, numeric, select, text } from "../forms.js";
import { follow, resume } from "../jobs.js";
import { cellLayer } from "../map/cells.js";
import { located, networkMap, pin, showAll } from "../map/network.js";
import { nodeLayer } from "../map/nodes.js";
import { groundFields } from "../parts/plan_ground.js";
import { METHODS, gainCard, inForceCard, outcomeCard } from "../parts/plan_results.js";
import { showUncertainty } from "../parts/plan_uncertainty.js";
import { status, waitingFor } from "../status.js";
import { card, heading, more, quiet, refill } from "../ui.js";
import { every } from "../visit.js";

const REFRESH_S = 5;

const outcomeOf = ({ id, result }) => ({ id, method: result.advice.method, ...result });
const listOf = (typed = "") => typed.split(";").map((name) => name.trim()).filter(Boolean);

export default async function planPage(root) {
  const plan = await get("plan");
  const [mapElement, drawing, choices, legendPlace] = [h(".map.medium"), h(".row"), h(".row"), h(".map-foot", { hidden: true })];
  const [terms, progress, results, inForce] = [h("div"), h(".stack"), h(".stack"), h(".stack")];
  fill(root, heading("Plan", "Find the places where new sensors would improve the map most."), h(
    ".with-side.left",
    card(null, terms, progress),
    h(".stack", h("section.card.flush", h(".map-head", drawing, choices), mapElement, legendPlace), results, inForce),
  ));
  const map = networkMap(mapElement);
  const [paintCells, drawNodes, pins] = [cellLayer(map), nodeLayer(map), L.layerGroup().addTo(map)];
  let tried = false;
  let drawn;

  function drawPins(...lists) {
    pins.clearLayers();
    lists.forEach((sites, at) => sites.forEach((site) => {
      pins.addLayer(pin(map, site, site.rank ?? "→", at || !site.rank ? "other" : "", site.reason).setZIndexOffset(at ? 0 : 1000));
    }));
  }

  async function refresh() {
    const [advice, nodes] = await Promise.all([get("advice"), get("nodes", { latest: false })]);
    const state = JSON.stringify([advice, nodes.map((node) => node.advice_confirmed)]);
    if (state === drawn) return [];
    drawn = state;
    refill(inForce, advice.length ? inForceCard(advice, nodes) : card("No advice is in force", quiet(waitingFor("advice"))));
    drawNodes(nodes);
    if (!tried) drawPins(advice);
    return [...located(nodes), ...advice];
  }

  async function submit({ compare, quantity, required, forbidden, weight = "", ...values }) {
    const quantities = quantity ? quantity.split(",") : [];
    const body = { ...plan, spacing_m: 0, ...values, quantities, weight: weight.toLowerCase(), required: listOf(required), forbidden: listOf(forbidden) };
    const outcomeBy = async (method) => outcomeOf(await follow(progress, post("plan/trials", { ...body, method })));
    const first = await outcomeBy(body.method);
    showOutcomes([first]);
    if (!compare) return;
    // The other method may take far longer, so it is a job of its own, and the first can be used meanwhile.
    const method = Object.keys(METHODS).find((each) => each !== body.method);
    const second = await outcomeBy(method).catch((error) => {
      if (error.name !== "Error") throw error;
      return { method, error: error.message };
    });
    showOutcomes([first, second]);
  }

  function showOutcomes(outcomes) {
    const good = outcomes.filter(({ advice }) => advice);
    tried = true;
    drawPins(...good.map(({ advice }) => [...advice.sites, ...advice.moves]));
    showUncertainty(good, paintCells, choices, legendPlace);
    fill(results, h(".columns", outcomes.map((outcome, at) => outcomeCard(outcome, at ? "other" : "", refresh))), gainCard(good));
  }

  showAll(map, [...await refresh(), ...plan.candidates]);
  fill(choices, quiet("Circles are nodes, and numbers are advised sites."));
  fill(terms, form(termFields(plan, groundFields(map, drawing, plan)), "Find sites", submit));
  resume(progress, "plan", (job) => showOutcomes([outcomeOf(job)]));
  every(status.nodes > 1000 ? 6 * REFRESH_S : REFRESH_S, refresh);
}

function termFields(plan, ground) {
  const saved = plan.quantities.join();
  const quantities = new Set([...inOrder(status.maps).filter((name) => name !== "aqi"), saved].filter(Boolean));
  const names = [...quantities].map((each) => [each, each.split(",").map(quantityName).join(", ")]);
  return [
    h(".fields.pair",
      field("New sensors", numeric("count", { value: plan.count, min: 1, max: 200, step: 1, required: true })),
      field("Spacing, metres", numeric("spacing_m", { value: plan.spacing_m, min: 0 }))),
    field("For", select("quantity", [["", "The main pollutants"], ...names], saved)),
    ground,
    check("Compare both methods", "compare", true),
    more(
      "More terms",
      field("Method", select("method", Object.entries(METHODS), plan.method)),
      field("Nodes that may move", numeric("moves", { value: plan.moves, min: 0, max: 50, step: 1 })),
      field("Weigh places by", text("weight", { value: plan.weight, placeholder: "A column, such as population" })),
      field("Candidates to use", text("required", { value: plan.required.join("; ") }), "Names, with semicolons between."),
      field("Candidates to avoid", text("forbidden", { value: plan.forbidden.join("; ") })),
    ),
  ];
}
