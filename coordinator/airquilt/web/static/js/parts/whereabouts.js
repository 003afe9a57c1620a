// Where a node has been, with the ways to correct a date and to undo a change.

import { get, post, remove } from "../api.js";
import { fill, h } from "../dom.js";
import { inputTime, period, position, when } from "../format.js";
import { dialog, field, time } from "../forms.js";
import { may } from "../status.js";
import { button, card, more, quiet, toast } from "../ui.js";
import { redraw } from "../visit.js";

const MOST_LISTED = 3;

const item = (content, ...actions) => h("li.ranked.plain", h("div", content), may("admin") && h(".stack.tight", actions));

function redate(node, title, was) {
  dialog(title, field("When", time("at", was, { required: true }), "Its readings follow, and so does the other node of a swap."), "Save", async ({ at }) => {
    if (at === inputTime(was)) return; // The field holds no seconds.
    toast((await post("node/redate", { node, was, at })).change.summary);
    redraw();
  });
}

function stayItem({ name, deployments }, stay) {
  const wentNowhere = stay.to && !deployments.some(({ from }) => from === stay.to);
  return item(
    [h("h3", stay.site), quiet(`${position(stay)} · ${period(stay.from, stay.to)}`)],
    stay.from && button("Correct the start", () => redate(name, `When ${name} came to ${stay.site}`, stay.from), "link"),
    wentNowhere && button("Correct the end", () => redate(name, `When ${name} left ${stay.site}`, stay.to), "link"),
  );
}

const changeList = (changes) => h("ul.list", changes.map(({ number, made, summary }) => item(
  [h("p", summary), quiet(`Entered ${when(made)}.`)],
  button("Undo", async ({ currentTarget }) => {
    currentTarget.disabled = true;
    await remove(`changes/${number}`).finally(() => (currentTarget.disabled = false));
    toast("It is undone.");
    redraw();
  }),
)));

export function whereaboutsCard(node) {
  const recent = h(".stack");
  get("changes", { node: node.name }).then((changes) => changes.length > 0 && fill(
    recent,
    h("h2", "Changes"),
    changeList(changes.slice(0, MOST_LISTED)),
    changes.length > MOST_LISTED && more("Older", changeList(changes.slice(MOST_LISTED))),
  ));
  return card("Where it has been", h("ul.list", node.deployments.toReversed().map((stay) => stayItem(node, stay))), recent);
}
