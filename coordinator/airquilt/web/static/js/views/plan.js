// Where the next sensors go: set the terms, compare the methods, then save and push.

import { allNodes, get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { LIMITS, inOrder, quantityName } from "../format.js";
import { check, field, form, numeric, select, text, valuesOf } from "../forms.js";
import { follow, resume } from "../jobs.js";
import { cellLayer } from "../map/cells.js";
import { located, networkMap, onMap, pin, showAll } from "../map/network.js";
import { nodeLayer } from "../map/nodes.js";
import { decisionButtons, decisionsCard } from "../parts/plan_decisions.js";
import { groundFields } from "../parts/plan_ground.js";
import { GOALS, METHODS, gainCard, inForceCard, outcomeCard } from "../parts/plan_results.js";
import { showUncertainty } from "../parts/plan_uncertainty.js";
import { may, status, waitingFor } from "../status.js";
import { button, card, heading, more, quiet, refill } from "../ui.js";
import { every, onLeave, redraw } from "../visit.js";

const REFRESH_S = 5;
const MAX_PICKS = 500;
const YEARLY_LIMITS = [["", "The strictest that most stations keep"], ...LIMITS, ["own", "A mean of my own"]];

// The terms and results of the last visit, so that going to enrol a node and back loses nothing.
let draft = {};

const outcomeOf = ({ id, result }) => ({ id, method: result.advice.method, ...result });
const listOf = (typed = "") => typed.split(";").map((name) => name.trim()).filter(Boolean);

export default async function planPage(root) {
  const saved = await get("plan");
  if (draft.from !== JSON.stringify(saved)) draft = { from: JSON.stringify(saved), plan: saved };
  const { plan } = draft;
  const [mapElement, drawing, choices, legendPlace] = [h(".map.medium"), h(".row"), h(".row"), h(".map-foot", { hidden: true })];
  const [terms, progress, results, inForce] = [h("div"), h(".stack"), h(".stack"), h(".stack")];
  fill(root, heading("Plan", "Find the places where new sensors would do most, and follow them through."), h(
    may("editor") ? ".with-side.left" : ".stack",
    may("editor") && card(null, terms, progress),
    h(".stack", h("section.card.flush", h(".map-head", drawing, choices), mapElement, legendPlace), results, inForce),
  ));
  const map = networkMap(mapElement);
  const [paintCells, drawNodes, pins] = [cellLayer(map), nodeLayer(map), L.layerGroup().addTo(map)];
  let tried = false;
  let advised = [];
  let drawn;

  function drawPins(...lists) {
    pins.clearLayers();
    lists.forEach((sites, at) => sites.forEach((site) => {
      pins.addLayer(pin(map, site, site.rank ?? "→", at || !site.rank ? "other" : "", site.reason).setZIndexOffset(at ? 0 : 1000));
    }));
  }

  // The map opens on one town, and the advice may be for another.
  const goTo = (site) => map.panTo(onMap(map, site), { animate: false });
  const keepInView = (sites) => sites.length && !sites.some((site) => map.getBounds().contains(onMap(map, site))) && goTo(sites[0]);
  const showButton = (site) => button("On the map", () => {
    goTo(site);
    mapElement.scrollIntoView({ block: "nearest" });
  }, "link");

  async function refresh() {
    const [{ advice, decisions }, nodes] = await Promise.all([get("advice/report"), allNodes()]);
    advised = advice ? [...advice.sites, ...advice.moves] : [];
    const state = JSON.stringify([advice, decisions, nodes.map((node) => node.advice_confirmed)]);
    if (state === drawn) return [];
    drawn = state;
    refill(
      inForce,
      advised.length ? inForceCard(advice, nodes, (site) => [showButton(site), decisionButtons(decided)(site)]) : card("No advice is in force", quiet(waitingFor("advice"))),
      decisionsCard(decisions, decided),
    );
    drawNodes(nodes);
    if (!tried) drawPins(advised);
    return [...located(nodes), ...advised];
  }

  /** A decision outdates what was tried, and may change the saved plan's count and budget. */
  function decided() {
    draft = {};
    redraw();
  }

  async function adopted() {
    draft.from = JSON.stringify(await get("plan"));
    await refresh();
  }

  async function submit(values) {
    ground.finishDrawing();
    forgetOutcomes();
    const body = { ...plan, ...termsOf(values) };
    const outcomeBy = async (method) => outcomeOf(await follow(progress, post("plan/trials", { ...body, method })));
    const first = await outcomeBy(body.method);
    showOutcomes([first]);
    if (!values.compare || !["map", "exposure"].includes(body.goal)) return;
    // The other method may take far longer, so it is a job of its own, and the first can be used meanwhile.
    const method = Object.keys(METHODS).find((each) => each !== body.method);
    const second = await outcomeBy(method).catch((error) => {
      if (error.name !== "Error") throw error;
      return { method, error: error.message };
    });
    showOutcomes([first, second]);
  }

  /** If new terms are refused, the sites of the old ones must not be there to save in their place. */
  function forgetOutcomes() {
    if (!tried) return;
    tried = false;
    draft.outcomes = undefined;
    drawPins(advised);
    paintCells(null);
    legendPlace.hidden = true;
    fill(choices);
    fill(results);
  }

  function showOutcomes(outcomes) {
    const good = outcomes.filter(({ advice }) => advice);
    tried = true;
    draft.outcomes = outcomes;
    drawPins(...good.map(({ advice }) => [...advice.sites, ...advice.moves]));
    keepInView(good[0].advice.sites);
    showUncertainty(good, paintCells, choices, legendPlace);
    fill(results, h(".columns", outcomes.map((outcome, at) => outcomeCard(outcome, at ? "other" : "", adopted, showButton))), gainCard(good));
  }

  showAll(map, [...await refresh(), ...plan.candidates]);
  keepInView(advised);
  fill(choices, quiet("Circles are nodes, and numbers are advised sites."));
  every(status.nodes > 1000 ? 6 * REFRESH_S : REFRESH_S, refresh);
  if (!may("editor")) return;
  const [ground, mine] = [groundFields(map, drawing, plan), draft];
  const termsForm = form(termFields(plan, ground.element, draft.compare ?? true), "Find sites", submit);
  fill(terms, termsForm);
  onLeave(() => {
    const values = valuesOf(termsForm);
    Object.assign(plan, termsOf(values));
    mine.compare = values.compare;
    mine.awaited = !mine.outcomes && progress.hasChildNodes();
  });
  if (draft.outcomes) showOutcomes(draft.outcomes);
  resume(progress, "plan", (job) => showOutcomes([outcomeOf(job)]), draft.awaited ? ["running", "done"] : ["running"]);
}

/** From the form's values to the plan's fields. An empty field is left out of the values. */
function termsOf({ count, goal, method, quantity, limits, mean, budget, site_cost, spacing_m, moves, weight = "", required, forbidden }) {
  return {
    count: count ?? (budget == null ? 5 : MAX_PICKS), goal, method, quantities: quantity ? quantity.split(",") : [],
    limit: (limits === "own" ? mean : limits) ?? null, budget: budget ?? null, site_cost: site_cost ?? null,
    spacing_m: spacing_m ?? 0, moves: moves ?? 0, weight: weight.toLowerCase(), required: listOf(required), forbidden: listOf(forbidden),
  };
}

function goalFields(plan, comparing) {
  const own = typeof plan.limit === "number";
  const goal = select("goal", Object.entries(GOALS).map(([value, { name }]) => [value, name]), plan.goal, { onchange: () => show() });
  const limits = select("limits", YEARLY_LIMITS, own ? "own" : plan.limit ?? "", { onchange: () => show() });
  const mean = numeric("mean", { value: own ? plan.limit : "", min: 0 });
  const [limitField, meanField] = [field("Yearly limits", limits), field("Long-term mean", mean, "In µg/m³, for one pollutant.")];
  function show() {
    limitField.hidden = goal.value !== "limit";
    mean.required = !(meanField.hidden = limitField.hidden || limits.value !== "own");
    comparing.hidden = !["map", "exposure"].includes(goal.value);
  }
  show();
  return [field("Goal", goal), limitField, meanField];
}

function termFields(plan, ground, compare) {
  const comparing = check("Compare both methods", "compare", compare);
  const saved = plan.quantities.join();
  const byBudget = plan.budget != null && plan.count === MAX_PICKS;
  const quantities = new Set([...inOrder(status.maps).filter((name) => name !== "aqi"), saved].filter(Boolean));
  const names = [...quantities].map((each) => [each, each.split(",").map(quantityName).join(", ")]);
  return [
    goalFields(plan, comparing),
    h(".fields.pair",
      field("New sensors", numeric("count", { value: byBudget ? "" : plan.count || "", min: 1, max: MAX_PICKS, step: 1 })),
      field("Spacing, metres", numeric("spacing_m", { value: plan.spacing_m, min: 0 }))),
    field("For", select("quantity", [["", "The main pollutants"], ...names], saved)),
    h(".fields.pair",
      field("Budget", numeric("budget", { value: plan.budget, min: 0, placeholder: "None" })),
      field("Cost of a site", numeric("site_cost", { value: plan.site_cost, min: 0, placeholder: "As listed" }))),
    ground,
    comparing,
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
