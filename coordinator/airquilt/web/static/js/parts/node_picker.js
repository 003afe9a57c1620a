// A field for one node, or for many.

import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { field, select, suggesting } from "../forms.js";
import { button } from "../ui.js";

const FEW = 12;

/** Gives {element, chosen(), set(names)}. With `models`, all nodes of a sensor model can be chosen at once. */
export function nodePicker(names, first = [], models = []) {
  let added = [];
  const [[input, list], chips] = [suggesting("", names), h(".row")];
  const model = select("", [["", "Only those named"], ...models.map((name) => [name, `All with the model ${name}`])], "");
  const typed = () => (input.value ? [input.value] : []);
  const draw = () => {
    input.required = !added.length && !model.value;
    const drop = (name) => Object.assign(button(`${name} ×`, () => change(added.filter((each) => each !== name))), { ariaLabel: `Remove ${name}` });
    fill(chips, added.slice(0, FEW).map(drop), added.length > FEW && h("span.quiet", `and ${count(added.length - FEW, "other")}`), another);
  };
  const change = (nodes) => {
    added = [...new Set(nodes)];
    draw();
    element.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const another = button("Add another node", () => {
    const nodes = [...added, ...typed()];
    input.value = "";
    change(nodes);
    input.focus();
  }, "link");
  const set = (nodes) => {
    input.value = nodes.length === 1 ? nodes[0] : "";
    change(nodes.length === 1 ? [] : nodes);
  };
  const element = h(".stack.tight", field("Node", [input, list]), chips, models.length > 0 && field("Or by sensor model", model));
  model.addEventListener("change", draw);
  set(first);
  return { element, set, chosen: () => ({ nodes: [...new Set([...added, ...typed()])], model: model.value || undefined }) };
}
