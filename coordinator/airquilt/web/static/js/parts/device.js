// A device's part of its node's page: what to type into it, what it has sent, and what its fields are.

import { get, patch, post } from "../api.js";
import { h } from "../dom.js";
import { ago, capital, count, duration, number, quantityName, unit, when } from "../format.js";
import { dialog, field, select, text } from "../forms.js";
import { may } from "../status.js";
import { badge, button, card, facts, more, notice, quiet, refill, table, toast } from "../ui.js";
import { every, redraw } from "../visit.js";

const REFRESH_S = { new: 1, old: 10 };
const UNMAPPED = "none";

const code = (content) => content && h("code.copyable.lines", content);

function labelName(label) {
  const [, quantity, ofUnit] = label.match(/^(\S+) \((.*)\)$/);
  return `${quantityName(quantity)} (${unit(ofUnit)})`;
}

function pretty(body) {
  try {
    return JSON.stringify(JSON.parse(body), null, 1);
  } catch {
    return body;
  }
}

function steps(setup) {
  return [
    setup.cautions.map((caution) => h(".notice.warn.stack.tight", h("p", caution.text), code(caution.code))),
    h("ol.list", setup.steps.map((step, at) => h("li.ranked", h(".pin", at + 1), h(".stack.tight", h("p", step.text), code(step.code))))),
    (setup.password || setup.url) && quiet("This holds its secret, which writes this one node and reads nothing."),
  ];
}

const mapFields = (device) => dialog(`The fields of ${device.node}`, [
  quiet("Say what each is. That holds for the readings that have arrived already too, and you can change it again."),
  h(".fields", device.fields.map((row, at) => field(
    `${row.field}: ${row.value ?? "no value"}`,
    select(`field-${at}`, [[UNMAPPED, "Not analysed"], ...device.labels.map((label) => [label, labelName(label)])], row.label || UNMAPPED),
  ))),
], "Save", async (values) => {
  const chosen = device.fields.map((row, at) => [row, values[`field-${at}`].replace(UNMAPPED, "")]);
  const fields = Object.fromEntries(chosen.filter(([row, label]) => label !== row.label).map(([row, label]) => [row.field, label]));
  await post("device/map", { node: device.node, fields });
  toast("The fields are saved, for earlier readings too.");
  redraw();
});

const changeId = (device, kind) => dialog(`The id of ${device.node}`, [
  quiet("Only messages with this id are taken from now on. Its readings stay."),
  field(capital(kind.device_id || "topic or id"), text("device_id", { required: true, maxLength: 200 }), device.device_id && `Now: ${device.device_id}`),
], "Save", async (values) => {
  await patch("device", { node: device.node, ...values });
  redraw();
});

const fieldTable = ({ fields }) => table([
  ["Field", (row) => row.field, "name"],
  ["Latest", (row) => row.value, "number"],
  ["Taken as", (row) => (row.label ? labelName(row.label) : h("span.quiet", "Stored, not analysed"))],
], fields);

const troubles = (device) => [
  device.broker_problem && notice(`Its broker is not connected: ${device.broker_problem}.`, "warn"),
  device.refused.map(({ reason, times, last }) => quiet(`${count(times, "message")} refused, the last ${ago(last)}: ${reason}.`)),
];

/** `setup` is for a node with no reading yet, and `messages` for any. Both keep themselves up to date. */
export async function deviceCards(node) {
  const asked = { node: node.name };
  let [device, kinds, setup] = await Promise.all([get("device", asked), get("devices/kinds"), node.state !== "revoked" && may("admin") && get("device/setup", asked)]);
  const kind = kinds.find((each) => each.kind === device.kind);
  const [waiting, summary, last, kept] = [h(".stack.tight"), h(".stack"), h("div"), h(".stack")];
  const messages = card("Its messages", summary, may("admin") && more("Its last message", last), more("Messages that could not be read", kept));
  const idButton = () => may("admin") && kind.publishes && device.kind !== "smartcitizen" && button("Its id", () => changeId(device, kind));
  const isNew = !node.quantities.length;

  function draw() {
    refill(waiting, troubles(device), h(".row.spread", h(".working", device.messages ? "It is in touch, but has sent no reading yet." : "Waiting for its first message."), idButton()));
    const unmapped = device.mapped && device.fields.length > 0 && !device.fields.some(({ label }) => label);
    refill(
      summary,
      !isNew && troubles(device),
      device.says_indoors && notice("It says that it is indoors. If it is, correct the site, so that it stays off the map.", "warn"),
      device.too_early && notice("Its readings are dated before the node's start, so they are kept but not analysed. Set its clock, or correct the start.", "warn"),
      unmapped && notice("None of its fields is known by its name. They are stored; say what they are to use them.", "warn"),
      device.mapped && device.fields.length > 0 && fieldTable(device),
      facts([
        ["Kind", device.title],
        ["Id", device.device_id],
        ["Broker", device.broker],
        ["Pace", `About every ${duration(1000 * device.pace_s)}${device.pace_assumed ? ", assumed until it shows its own" : ""}`],
        ["Messages", [number(device.messages), device.unreadable > 0 && [" ", badge(`${number(device.unreadable)} unreadable`, "warn")]]],
      ]),
      !isNew && h(".row", may("admin") && device.mapped && button("Say what its fields are", () => mapFields(device), unmapped ? "primary" : ""), idButton()),
    );
    refill(last, h("code.lines.message", pretty(device.last_message ?? "")));
    refill(kept, device.kept.map(({ time, problem, body }) => h(".stack.tight", quiet(`${when(time)}: ${problem}.`), body && h("code.lines.message", body))));
    kept.parentElement.parentElement.hidden = !device.kept.length;
    messages.hidden = !device.messages;
  }

  draw();
  if (isNew) kept.parentElement.parentElement.open = true;
  else if (setup) messages.append(more("What to type into it", steps(setup)));
  every(isNew ? REFRESH_S.new : REFRESH_S.old, async () => {
    const now = await get("device", asked);
    if (JSON.stringify(now) === JSON.stringify(device)) return;
    device = now;
    draw();
  });
  return { setup: setup && card(`Bring it online: ${device.title}`, steps(setup), waiting), messages };
}
