// Marks advised sites as installed or rejected, and shows the gain that came beside the one that was promised.

import { post } from "../api.js";
import { h } from "../dom.js";
import { capital, when } from "../format.js";
import { dialog, field, text } from "../forms.js";
import { may } from "../status.js";
import { badge, button, quiet, toast } from "../ui.js";
import { named } from "./plan_results.js";

const STATES = [
  ["installed", "Installed", "The rest of the plan is made again around it. Once a node stands there, its gain is measured."],
  ["rejected", "Reject", "It will not be advised again, and another site takes its place."],
];
const MOVE_STATES = [["rejected", "Reject", "The node will not be advised to move, nor the site be advised again."]];

/** Returns the buttons for a site. `ondecide` is called once the decision is stored. */
export const decisionButtons = (ondecide) => (place) => may("editor") && (place.node ? MOVE_STATES : STATES).map(([state, label, about]) => button(label, () => dialog(
  `Mark ${named(place)} as ${state}`,
  [quiet(about), field("Note", text("note", { maxLength: 500 }))],
  `Mark as ${state}`,
  async (values) => {
    await post("advice/decisions", { site: place.site, state, ...values });
    toast("The plan is being made again.");
    await ondecide();
  },
), "link"));

export function decisionsCard(decisions, onundo) {
  const undo = async (site) => {
    await post("advice/decisions/undo", { site }).catch((error) => {
      if (error.status !== 404) throw error; // A second click finds it undone.
    });
    await onundo();
  };
  return decisions.length > 0 && h(
    "section.card",
    { ariaLabel: "What came of the advice" },
    h("h2", "What came of the advice"),
    h("ul.list", decisions.map((decision) => h(
      "li.ranked.plain",
      h(
        "div",
        h(".row", h("h3", named(decision)), badge(capital(decision.state), decision.state === "installed" ? "good" : ""), h("span.quiet", when(decision.time))),
        quiet(decision.outcome),
        decision.note && quiet(decision.note),
      ),
      may("editor") && button("Undo", () => undo(decision.site), "link"),
    ))),
  );
}
