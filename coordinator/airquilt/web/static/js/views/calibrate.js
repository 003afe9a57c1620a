// The network's own correction; and nodes fitted to a reference or corrected by hand, applied and undone.

import { allNodes, get, patch, post } from "../api.js";
import { fill, h } from "../dom.js";
import { count, quantityName } from "../format.js";
import { dialog, field, form, numeric, select, suggesting, text, time } from "../forms.js";
import { follow } from "../jobs.js";
import { sentence } from "../messages.js";
import { correctionCard, driftCard } from "../parts/correction.js";
import { nodePicker } from "../parts/node_picker.js";
import { calibrationList } from "../parts/records.js";
import { trialCard } from "../parts/trial.js";
import { welcome } from "../parts/welcome.js";
import { may } from "../status.js";
import { button, card, empty, heading, notice, quiet, toast } from "../ui.js";

const QUANTITIES = ["pm25", "pm10", "pm1", "no2", "o3", "so2", "co", "temperature", "humidity", "noise", "light", "pressure"];
const quantityChoices = QUANTITIES.map((name) => [name, quantityName(name)]);
const FEW_NOTES = 5;

const notices = (notes) => [
  notes.slice(0, FEW_NOTES).map((note) => notice(sentence(note), "warn")),
  notes.length > FEW_NOTES && quiet(`And ${count(notes.length - FEW_NOTES, "more note")} like these.`),
];

export default async function calibrate(root, asked) {
  const [nodes, network] = await Promise.all([allNodes(), get("corrections")]);
  const head = heading("Calibrate", "Raw readings never change. A correction is laid over them, and can be undone.");
  if (!nodes.length) return fill(root, head, welcome("There is no node to calibrate yet"));
  const names = nodes.map(({ name }) => name);
  const references = nodes.filter(({ reference }) => reference).map(({ name }) => name);
  const models = [...new Set(network.models.map(({ model }) => model))];
  const [overview, progress, trials, notes, records] = [h(".stack"), h(".stack"), h(".stack"), h(".stack"), h("div")];
  const picker = nodePicker(names, asked.node ? [asked.node] : []);

  function drawNetwork(found) {
    fill(overview, correctionCard(found, async (setting, on) => {
      await patch("settings", { [setting]: on });
      toast(`It is turned ${on ? "on" : "off"}, for all readings.`);
      drawNetwork(await get("corrections"));
    }), driftCard(found.drifted, (chosen) => {
      picker.set(chosen);
      colocation.scrollIntoView({ block: "center" });
    }));
  }

  async function drawRecords(news = []) {
    const found = await get("calibrations");
    fill(notes, notices(news));
    fill(records, found.length ? calibrationList(found) : quiet("None yet."));
  }

  const fit = async (body) => (await follow(progress, post("calibrations/colocation", body))).result;

  /** Applying fits again, with the very period that was shown. */
  function drawTrials(found, news = []) {
    const usable = found.filter(({ refusal, applied }) => !refusal && !applied);
    async function apply(chosen) {
      for (const each of trials.querySelectorAll("button")) each.disabled = true;
      const said = [];
      try {
        for (const trial of chosen) {
          const { node, reference, from, to, quantity } = trial;
          const done = await fit({ node, reference, from, to, quantities: [quantity], apply: true });
          found[found.indexOf(trial)] = done.trials[0];
          said.push(...done.notes);
          if (done.trials[0].applied) toast(`${quantityName(quantity)} of ${node} is calibrated.`);
        }
      } finally {
        drawTrials(found, news);
        await drawRecords(said);
      }
    }
    fill(
      trials,
      notices(news),
      usable.length > 1 && h(".row", button(`Apply all ${usable.length} fits`, () => apply(usable), "primary")),
      found.map((trial) => trialCard(trial, () => apply([trial]), found.length > 2)),
    );
  }

  function forNodes(title, about, action, submit, fields) {
    return button(title, () => {
      const chosen = nodePicker(names, picker.chosen().nodes, models);
      dialog(title, [quiet(about), chosen.element, fields()], action, (values) => submit({ ...values, ...chosen.chosen() }));
    });
  }

  const correction = (title, about, path, fields = () => []) => forNodes(title, about, "Apply", async (values) => {
    const applied = await post(`calibrations/${path}`, values);
    toast(`The correction is applied to ${count(applied.numbers.length, "node")}.`);
    await drawRecords(applied.notes);
    notes.scrollIntoView({ block: "nearest" });
  }, () => [fields(), field("From", time("since"), "If empty, all of their readings.")]);

  const colocation = form([
    picker.element,
    field("Reference", suggesting("reference", [...new Set([...references, ...names])], { required: true, value: references.length === 1 ? references[0] : "" })),
    field("From", time("from"), "If empty, from their first common hour."),
    field("To", time("to"), "If empty, to their last."),
    field("Quantity", select("quantity", [["", "Each pollutant that both have"], ...quantityChoices], "")),
  ], "Fit", async ({ quantity, ...values }) => {
    fill(trials); // A fit that fails must not leave the last pair's Apply button.
    const found = await fit({ ...values, ...picker.chosen(), quantities: quantity ? [quantity] : [] });
    drawTrials(found.trials, found.notes);
  });

  fill(trials, empty(
    "Stand nodes beside a reference",
    "Leave them together for a week or more, then choose them here. You will see how well they agree before anything is applied.",
  ));
  drawNetwork(network);
  fill(root, head, overview, !may("editor") ? card("Calibrations so far", records) : h(
    ".with-side.left",
    h(".stack", card("Beside a reference", colocation, progress), card("Without a reference", h(
      ".row",
      correction("Gain and offset", "The value is multiplied by the gain, and the offset is then added.", "manual", () => h(
        ".fields",
        field("Quantity", select("quantity", quantityChoices, "pm25")),
        field("Starting from", text("signal", { placeholder: "Itself, or as no2_raw" })),
        field("Gain", numeric("gain", { value: 1 })),
        field("Offset", numeric("offset", { value: 0 }), "In the charts' unit."),
      )),
      correction("EPA humidity", "The US EPA's formula for a Plantower's PM2.5, which reads high in damp air. A PurpleAir takes it by itself.", "epa-humidity"),
      forNodes("Sensor model", "Each model is corrected by itself. Name it where the source of the readings does not.", "Save", async (values) => {
        const changed = await post("corrections/model", values);
        toast(`The model of ${count(changed.nodes.length, "node")} is set. The correction follows within a minute or so.`);
      }, () => h(
        ".fields",
        field("Model", suggesting("to", models, { required: true, placeholder: "As sds011" })),
        field("Channel", text("channel"), "Only where a node has several models."),
      )),
    ))),
    h(".stack", trials, notes, card("Calibrations so far", records)),
  ));
  if (asked.node) colocation.scrollIntoView({ block: "center" });
  return drawRecords();
}
