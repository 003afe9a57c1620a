// Import a file after a preview, and undo an earlier import.

import { get, remove } from "../api.js";
import { fill, h } from "../dom.js";
import { count, number, period, quantityName, unit, when } from "../format.js";
import { field, file, form, numeric, select, text } from "../forms.js";
import { follow, followUpload, resume } from "../jobs.js";
import { button, card, confirm, more, notice, quiet, table, toast } from "../ui.js";

const FROM_THE_FILE = ["", "As the file says"];
const MOST_LISTED = 20;

export async function importCard() {
  const [progress, report, history] = [h(".stack"), h(".stack"), h(".stack")];
  const send = async (values) => (await followUpload(progress, "imports", values)).result;

  async function preview(values) {
    fill(report);
    const found = await send({ ...values, preview: true }).catch((error) => {
      options.open ||= /--[a-z]/.test(error.message); // The remedy is one of these fields.
      throw error;
    });
    fill(report, described(found), form([], `Import ${count(found.added, "value")}`, async () => {
      fill(report, described(await send(values)));
      chooser.reset();
      await drawHistory();
    }));
  }

  async function undo(row) {
    await confirm(`Undo the import of ${row.file}`, `This removes its ${count(row.values, "value")}, and the stations that then have none.`, "Undo it");
    await undone(await follow(progress, remove(`imports/${row.number}`)));
  }

  function undone({ result }) {
    toast(`${result.file} is removed.`);
    fill(report);
    return drawHistory();
  }

  async function drawHistory() {
    const rows = await get("imports");
    const list = (some) => h("ul.list", some.map((row) => h(
      "li.ranked.plain",
      h("div", h("h3", row.file), quiet(`${count(row.values, "value")} from ${count(row.stations, "station")}, imported ${when(row.imported)}.`)),
      button("Undo", () => undo(row)),
    )));
    fill(history, rows.length > 0 && card("Earlier imports", list(rows.slice(0, MOST_LISTED)), rows.length > MOST_LISTED && more("Older", list(rows.slice(MOST_LISTED)))));
  }

  const options = more("If the file leaves something out", h(
    ".fields",
    field("Time zone", text("timezone", { placeholder: "Europe/Warsaw" }), "--timezone"),
    field("Units", text("units", { placeholder: "co=ppm, no2=ppb" }), "--unit"),
    field("The station's name", text("station"), "--station"),
    field("Dates", select("dates", [FROM_THE_FILE, ["dmy", "Day first"], ["mdy", "Month first"], ["ymd", "Year first"]], ""), "--dates"),
    field("Decimal mark", select("decimal", [FROM_THE_FILE, [".", "Point"], [",", "Comma"]], ""), "--decimal"),
    field("A time marks its period's", select("stamps", [FROM_THE_FILE, ["start", "Start"], ["end", "End"]], ""), "--stamps"),
    field("A reading covers, seconds", numeric("period_s", { min: 0 }), "--period"),
  ));
  const chooser = form([
    h(".fields", field("Readings", file("file", { required: true })), field("Stations' positions, if in another file", file("stations"))),
    options,
  ], "Preview", preview);
  chooser.addEventListener("input", () => fill(report));
  await drawHistory();
  resume(progress, "import", ({ result }) => fill(report, described(result)) && drawHistory());
  resume(progress, "undo import", undone);
  return [card("Import", quiet("A CSV or Excel table of your own, or a publisher's export as it is. You see a preview before anything is stored."), chooser, progress, report), history];
}

function described(found) {
  const stations = `${count(found.stations.length, "station")}${found.new_stations.length ? `, ${found.new_stations.length} of them new` : ""}`;
  return [
    notice(`${found.file}: ${count(found.added, "value")} ${found.preview ? "would be added" : "added"}, and ${number(found.known)} known already. ${period(found.first, found.last)}, from ${stations}.`),
    table([["Quantity", (row) => quantityName(row.quantity)], ["Unit", (row) => unit(row.unit)], ["Values", (row) => number(row.values), "number"]], found.quantities),
    found.notes.map((note) => quiet(note)),
  ];
}
