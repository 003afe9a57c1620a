// Fit a node to a reference, or correct it by hand; apply, and undo.

import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { quantityName } from "../format.js";
import { dialog, field, form, numeric, select, suggesting, text, time, valuesOf } from "../forms.js";
import { follow } from "../jobs.js";
import { calibrationList } from "../parts/records.js";
import { trialCard } from "../parts/trial.js";
import { welcome } from "../parts/welcome.js";
import { button, card, empty, heading, quiet, toast } from "../ui.js";

const QUANTITIES = ["pm25", "pm10", "pm1", "no2", "o3", "so2", "co", "temperature", "humidity", "noise", "light", "pressure"];
const quantityChoices = QUANTITIES.map((name) => [name, quantityName(name)]);

export default async function calibrate(root, asked) {
  const nodes = await get("nodes", { latest: false });
  const head = heading("Calibrate", "Raw readings never change. A calibration is laid over them, and can be undone.");
  if (!nodes.length) return fill(root, head, welcome("There is no node to calibrate yet"));
  const names = nodes.map(({ name }) => name);
  const references = nodes.filter(({ reference }) => reference).map(({ name }) => name);
  const [progress, records] = [h(".stack"), h("div")];
  const trials = h(".stack", empty(
    "Stand a node beside a reference",
    "Leave them together for a week or more, then choose both here. You will see how well they agree before anything is applied.",
  ));

  async function drawRecords() {
    const found = await get("calibrations");
    fill(records, found.length ? calibrationList(found) : quiet("None yet."));
  }

  const fit = async (body) => (await follow(progress, post("calibrations/colocation", body))).result.trials;

  function shown(trial) {
    const element = trialCard(trial, async ({ node, reference, from, to, quantity }) => {
      element.querySelector("button").disabled = true;
      const [applied] = await fit({ node, reference, from, to, quantities: [quantity], apply: true }).finally(() => {
        element.querySelector("button").disabled = false;
      });
      element.replaceWith(shown(applied));
      if (applied.applied) toast(`${quantityName(quantity)} of ${node} is calibrated.`);
      await drawRecords();
    });
    return element;
  }

  function correction(title, about, path, ...fields) {
    return button(title, () => dialog(title, [
      quiet(about),
      field("Node", suggesting("node", names, { value: valuesOf(colocation).node, required: true })),
      fields.map((make) => make()),
      field("From", time("since"), "If empty, all of its readings."),
    ], "Apply", async (values) => {
      await post(`calibrations/${path}`, values);
      toast("The correction is applied.");
      await drawRecords();
    }));
  }

  const colocation = form([
    field("Node", suggesting("node", names, { value: asked.node, required: true })),
    field("Reference", suggesting("reference", [...new Set([...references, ...names])], { required: true, value: references.length === 1 ? references[0] : "" })),
    field("From", time("from"), "If empty, from their first common hour."),
    field("To", time("to"), "If empty, to their last."),
    field("Quantity", select("quantity", [["", "Each pollutant that both have"], ...quantityChoices], "")),
  ], "Fit", async ({ quantity, ...values }) => fill(trials, (await fit({ ...values, quantities: quantity ? [quantity] : [] })).map(shown)));

  fill(root, head, h(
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
      correction("EPA humidity", "The US EPA's correction for a Plantower's PM2.5, which reads high in damp air.", "epa-humidity"),
    ))),
    h(".stack", trials, card("Calibrations so far", records)),
  ));
  return drawRecords();
}
