// The sensor faults and the unconfirmed episodes of the recent weeks, or of any period.

import { answerOrWhyNot } from "../answers.js";
import { fill, h } from "../dom.js";
import { DAY, capital, duration, iso, ms, quantityName, when } from "../format.js";
import { select } from "../forms.js";
import { sentence } from "../messages.js";
import { askedPeriod, periodControl } from "../period.js";
import { badge, button, heading, nodeLink, quiet, table } from "../ui.js";
import { link, remember } from "../visit.js";

const PAGE = 50;

const length = ({ start, end }) => ms(end) - ms(start);
const COLUMNS = [
  ["Node", ({ node, quantities, start, end }) => nodeLink(node, { quantity: quantities[0], from: iso(Math.max(ms(start), ms(end) - 365 * DAY) - DAY), to: iso(ms(end) + DAY) }), "name"],
  ["What", ({ kind, quantities, answer }) => [badge(capital(kind), kind === "unconfirmed" ? "" : "warn"), " ", quantities.map(quantityName).join(", "), answer && ` (you said: ${answer})`]],
  ["From", ({ start }) => when(start)],
  ["For", (fault) => `${duration(length(fault))}${fault.ongoing ? " so far" : ""}`, "nowrap"],
  ["Evidence", ({ evidence }) => h("span.quiet", sentence(evidence)), "wide-only"],
];

export default async function faultsPage(root, { kind = "" }) {
  const [place, results] = [h(".stack"), h(".stack.tight")];
  fill(root, heading(
    "Faults", "The longest first. Faulty hours are left out of everything; unconfirmed ones stay in use.",
    periodControl({ usual: "Recent weeks" }), h("a.button", { href: link("nodes") }, "Nodes"),
  ), place);
  const found = await answerOrWhyNot(place, "faults", askedPeriod());
  if (!found) return;
  const byKind = Map.groupBy(found.sort((a, b) => length(b) - length(a)), (fault) => fault.kind);
  const draw = (chosen, most = PAGE) => {
    const rows = byKind.get(chosen) ?? found;
    remember("faults", { kind: chosen });
    fill(results, rows.length ? table(COLUMNS, rows.slice(0, most)) : quiet("None in this period."), rows.length > most && h(".row", button("Show more", () => draw(chosen, most + PAGE))));
  };
  const kinds = [["", `Any kind (${found.length})`], ...[...byKind].map(([name, { length }]) => [name, `${capital(name)} (${length})`])];
  fill(place, h("section.card", found.length > 0 && h(".row", select("kind", kinds, byKind.has(kind) ? kind : "", { ariaLabel: "Kind", onchange: ({ target }) => draw(target.value) })), results));
  draw(kind);
}
