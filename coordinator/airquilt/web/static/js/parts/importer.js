// Import files after a preview, and undo an earlier import.

import { get, remove } from "../api.js";
import { fill, h } from "../dom.js";
import { count, when } from "../format.js";
import { check, field, file, form, numeric, select, text, valuesOf } from "../forms.js";
import { follow, followUpload, resume } from "../jobs.js";
import { may, refreshStatus } from "../status.js";
import { button, card, confirm, more, quiet, toast } from "../ui.js";
import { columnRoles, CONTROLS, described } from "./import_report.js";

const FROM_THE_FILE = ["", "As the file says"];
const MOST_LISTED = 20;

export async function importCard() {
  const [progress, report, history] = [h(".stack"), h(".stack"), h(".stack")];
  const send = async (values) => (await followUpload(progress, "imports", values)).result;
  const [corrections, fingerprints] = [new Map(), new WeakMap()]; // Files with the same headings share their corrections.
  let edits = 0;

  function requests() {
    const { files } = chooser.elements.file;
    return (files.length ? [...files] : [undefined]).map((one) => {
      const columns = [...corrections.get(one && fingerprints.get(one)) ?? []].map((pair) => pair.join("=")).join("\n");
      return { ...valuesOf(chooser), file: one, columns };
    });
  }

  /** What is imported is always what was previewed, so a change made meanwhile starts the preview again. */
  async function preview() {
    fill(report);
    const [seen, asked, found] = [edits, requests(), []];
    for (const values of asked) {
      try {
        found.push(await send({ ...values, preview: true, ask: true }));
      } catch (error) {
        if (edits === seen || !isRefusal(error)) throw error; // A half-typed zone is refused, but may be whole by now.
      }
      if (edits !== seen) return preview();
      if (values.file) fingerprints.set(values.file, found.at(-1).tables[0]?.fingerprint);
    }
    options.open ||= found.some(({ questions }) => questions.some(({ option }) => option in CONTROLS));
    const shown = new Set();
    const sections = found.map((one) => {
      const [first] = one.tables;
      return [described(one), first && !shown.has(first.fingerprint) && shown.add(first.fingerprint) && columnRoles(first, correct(first))];
    });
    const ready = asked.filter((_, at) => !found[at].questions.length && changes(found[at]));
    const action = ready.length ? form([], label(found.filter((one) => changes(one)), found.length), () => take(ready, found.filter((one) => one.questions.length))) : null;
    fill(report, sections, action ?? (found.every((one) => !one.questions.length) && quiet("There is nothing new to import.")), layoutLink(found[0].layout));
  }

  const correct = ({ fingerprint }) => (key, role) => {
    corrections.set(fingerprint, (corrections.get(fingerprint) ?? new Map()).set(key, role));
    chooser.requestSubmit();
  };

  async function take(ready, refused) {
    const done = [];
    try {
      while (ready.length) {
        done.push(await send(ready[0]));
        ready.shift(); // After a refusal or Cancel, pressing again goes on from here.
      }
    } finally {
      if (done.length) await changed();
    }
    fill(report, done.map(described), refused.map((one) => [quiet(`${one.file} was not imported.`), described(one)]));
    if (!refused.length) chooser.reset();
  }

  async function undo(row) {
    await confirm(`Undo import ${row.number}, of ${row.file}`, row.undoing, "Undo it");
    await undone(await follow(progress, remove(`imports/${row.number}`)));
  }

  function undone({ result }) {
    toast(result.summary);
    fill(report);
    dispatchEvent(new Event("undone"));
    return changed();
  }

  const changed = () => Promise.all([drawHistory(), refreshStatus()]);

  async function drawHistory() {
    const rows = await get("imports");
    const list = (some) => h("ul.list", some.map((row) => h(
      "li.ranked.plain",
      h("div", h("h3", row.file), quiet(`Import ${row.number}, ${when(row.imported)}: ${contents(row)}.`)),
      may("admin") && button("Undo", () => undo(row)),
    )));
    fill(history, rows.length > 0 && card("Earlier imports", list(rows.slice(0, MOST_LISTED)), rows.length > MOST_LISTED && more("Older", list(rows.slice(MOST_LISTED)))));
  }

  const options = more("If the file leaves something out", optionFields(), check("Use the choices made for earlier files with the same headings", "recall", true));
  options.querySelector("[name=recall]").defaultChecked = true;
  const chooser = form([
    h(".fields", field("Readings", file("file", { multiple: true })), field("Stations' positions, if in another file", file("stations"))),
    check(CONTROLS.revise, "revise", false),
    options,
  ], "Preview", preview);
  chooser.addEventListener("input", ({ target }) => {
    if (target.name === "file") corrections.clear();
    edits += 1;
    fill(report);
  });
  await drawHistory();
  if (!may("admin")) return history;
  resume(progress, "import", ({ result }) => fill(report, described(result)) && changed());
  resume(progress, "undo import", undone);
  return [card("Import", quiet("Tables of your own or publishers' exports, as CSV, Excel, Parquet or zip. You see a preview before anything is stored."), chooser, progress, report), history];
}

function optionFields() {
  const controls = {
    timezone: text("timezone", { placeholder: "Europe/Warsaw" }),
    units: text("units", { placeholder: "co=ppm, no2=ppb" }),
    station: text("station"),
    quantity: text("quantity", { placeholder: "pm25" }),
    dates: select("dates", [FROM_THE_FILE, ["dmy", "Day first (dmy)"], ["mdy", "Month first (mdy)"], ["ymd", "Year first (ymd)"]], ""),
    decimal: select("decimal", [FROM_THE_FILE, [".", "Point"], [",", "Comma"]], ""),
    stamps: select("stamps", [FROM_THE_FILE, ["start", "Start"], ["end", "End"]], ""),
    period_s: numeric("period_s", { min: 0 }),
    invalid: text("invalid", { placeholder: "N, X" }),
    short_rows: select("short_rows", [["", "Ask"], ["keep", "Keep"], ["skip", "Skip"]], ""),
    encoding: text("encoding", { placeholder: "utf-8" }),
  };
  return h(".fields", Object.entries(controls).map(([name, control]) => field(CONTROLS[name], control)), field("A saved layout", file("layout", { accept: ".toml" })));
}

const isRefusal = (error) => error.name === "Error" && !error.message.startsWith("Cancelled");

const changes = (found) => found.added + found.revised + found.withdrawn + found.described_sites > 0;

function label(found, chosen) {
  const total = (name) => found.reduce((sum, one) => sum + one[name], 0);
  const [added, replaced] = [total("added"), total("revised") + total("withdrawn")];
  const from = chosen > 1 ? ` from ${count(found.length, "file")}` : "";
  if (replaced) return `Revise ${count(replaced, "value")}${added ? ` and import ${added.toLocaleString("en")}` : ""}${from}`;
  return added ? `Import ${count(added, "value")}${from}` : `Update ${count(found[0].described_sites, "site")}`;
}

function contents(row) {
  return [
    row.values > 0 && `${count(row.values, "value")} from ${count(row.stations, "station")}`,
    row.replaced > 0 && `${count(row.replaced, "earlier value")} replaced`,
    row.sites > 0 && `positions or features of ${count(row.sites, "site")}`,
  ].filter(Boolean).join(", ");
}

function layoutLink(layout) {
  const href = `data:application/toml;charset=utf-8,${encodeURIComponent(layout)}`;
  return layout && quiet("These choices are remembered once imported. You can also ", h("a", { href, download: "layout.toml" }, "save them as a layout"), ".");
}
