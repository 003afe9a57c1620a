// Who changed what and when.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { when } from "../format.js";
import { text } from "../forms.js";
import { forThePage } from "../messages.js";
import { button, card, heading, quiet, refill } from "../ui.js";
import { latestOnly, remember } from "../visit.js";

const PAGE = 100;

const item = ({ time, author, summary }) => h("li", h("div", forThePage(summary)), quiet(h("strong", author), ` · ${when(time)}`));

export default async function changes(root, asked) {
  const results = h(".stack");
  const load = latestOnly(
    async (shown = []) => [shown, await get("activity", { search: search.value.trim(), before: shown.at(-1)?.id, limit: PAGE })],
    ([shown, older]) => {
      const rows = [...shown, ...older];
      refill(
        results,
        rows.length ? h("ul.list", rows.map(item)) : quiet(search.value ? "No change matches." : "Nothing has been changed yet."),
        older.length === PAGE && h(".row", button("Show older ones", () => load(rows))),
      );
    },
  );
  const search = text("search", {
    type: "search", value: asked.search ?? "", placeholder: "A person or a node", ariaLabel: "Search", maxLength: 200,
    oninput: () => {
      remember("changes", { search: search.value });
      return load();
    },
  });
  root.classList.add("narrow");
  fill(root, heading("Changes", "Who changed what and when, on this page, through the API or by a command."), card(null, h(".row", search), results));
  await load();
}
