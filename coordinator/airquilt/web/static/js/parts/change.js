// Before against after a date, with the rest of the network as the control.

import { answerOrWhyNot } from "../answers.js";
import { get } from "../api.js";
import { INK, WASH, plot } from "../charts/plot.js";
import { fill, h } from "../dom.js";
import { DAY, amount, count, inOrder, ms, number, percent, quantityName, unit } from "../format.js";
import { field, form, select, suggesting, text } from "../forms.js";
import { askedPeriod } from "../period.js";
import { status } from "../status.js";
import { button, card, facts, notice, quiet } from "../ui.js";
import { address, go } from "../visit.js";
import { basisNote } from "./period_cards.js";

const signed = (value) => `${value > 0 ? "+" : ""}${number(value)}`;

export async function changePart(place, { date, quantity }) {
  const [names, asked] = [(await get("sites")).map(({ name }) => name), address().searchParams.getAll("site")];
  const [chosen, chips, result] = [new Set(asked), h(".row"), h(".stack")];
  const drawChips = () => fill(chips, [...chosen].map((name) => Object.assign(
    button(`${name} ✕`, () => drawChips(chosen.delete(name))), { ariaLabel: `Remove ${name}` },
  )));
  const [input, list] = suggesting("site", names, { placeholder: "Add a site" });
  const take = () => {
    if (!names.includes(input.value)) return;
    drawChips(chosen.add(input.value));
    input.value = "";
  };
  input.addEventListener("change", take);
  const quantities = inOrder([...new Set([...status.maps, quantity])].filter((name) => name && name !== "aqi"));
  fill(place, card(
    "Did it make a difference?",
    quiet("For a closed street or a stove ban. Name every site that it could reach. The other sites show what the weather and the season did."),
    form([h(
      ".fields",
      field("First day after the change", text("date", { type: "date", required: true, value: date })),
      field("Sites", [input, list]),
      field("Quantity", select("quantity", [["", "The main pollutant"], ...quantities.map((name) => [name, quantityName(name)])], quantity ?? "")),
    ), chips], "Compare", (values) => {
      take();
      if (input.value) throw new Error(`There is no site ${input.value}.`);
      if (!chosen.size) throw new Error("Add the sites where the change was made.");
      go("patterns", { part: "change", date: values.date, quantity: values.quantity, site: [...chosen] });
    }),
  ), result);
  drawChips();
  const found = date && await answerOrWhyNot(result, "history/change", { ...askedPeriod(), date, quantity, site: asked });
  if (found) fill(result, outcome(found));
}

function outcome(found) {
  const { days, effect, effect_share: share, low, high, unit: of } = found;
  const x = days.map(({ date }) => Date.parse(date) + DAY / 2);
  const lines = [
    { label: "Measured", values: days.map(({ measured }) => measured), colour: INK.main },
    { label: "Expected from the other sites", values: days.map(({ expected }) => expected), colour: INK.second, width: 1.25, dashed: true },
  ];
  return card(
    `${quantityName(found.quantity)} ${found.outcome === "no clear change" ? "shows no clear change" : found.outcome}`,
    h("div",
      h("p.figure", signed(effect), h("small", ` ${unit(of)}${share == null ? "" : `, or ${percent(share)}`}`)),
      quiet(`Compared with ${count(found.controls, "other site")}. Nine times in ten between ${signed(low)} and ${signed(high)}.`)),
    facts([
      ["These sites", `${amount(found.before, of)} before, and ${amount(found.after, of)} after`],
      ["The others", `${amount(found.control_before, of)} before, and ${amount(found.control_after, of)} after`],
      ["Expected here", `${amount(found.expected, of)}, had nothing changed`],
    ]),
    found.too_short.length > 0 && notice(`Left out, with under a week on one side of the date: ${found.too_short.join(", ")}.`, "warn"),
    basisNote(found),
    plot({ x, lines, shades: [{ from: ms(found.date), to: x.at(-1) + DAY, colour: WASH.excluded, label: "After" }], label: "Daily means, measured and expected" }),
  );
}
