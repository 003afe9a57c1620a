// What can be done to a node, each in a dialog.

import { get, patch, post } from "../api.js";
import { h } from "../dom.js";
import { count, inputTime, now, quantityName } from "../format.js";
import { check, dialog, field, numeric, select, text, time } from "../forms.js";
import { may } from "../status.js";
import { button, confirming, quiet, toast } from "../ui.js";
import { go, link, redraw, remember } from "../visit.js";
import { placeFields, referenceCheck } from "./place.js";
import { fileButton } from "./setup.js";

function done(message) {
  toast(message);
  redraw();
}

/** `extra` gives the other fields, from those of the place. */
function placeDialog(title, about, from, extra, action, submit) {
  const mapElement = h(".map.small");
  const place = placeFields(mapElement, from);
  dialog(title, [quiet(about), mapElement, place.fields, extra(place)], action, submit);
  return place.start();
}

const checked = (action, send) => confirming("Is that right?", `${action} anyway`, send);

async function move({ name, indoor }) {
  const sites = await get("sites");
  await placeDialog(
    `Move ${name}`, "Click its new place, or name a site that exists. Earlier readings stay with the earlier site.",
    { indoor },
    (place) => h(".fields", field("Site", place.siteField(sites, { placeholder: "A new one" })), field("When", time("at"), "If empty, now.")),
    "Move",
    async (values) => done((await checked("Move it", (confirmed) => post("node/move", { node: name, ...values, ...confirmed }))).change.summary),
  );
}

const correct = (node) => placeDialog(
  `Correct the site ${node.site}`, "This changes all of the site's history. For a node that really moved, use Move.", node,
  () => [
    referenceCheck(node.reference),
    field("The node was at its first site since", time("since"), "An earlier time takes in readings from before it was enrolled."),
  ],
  "Save",
  async ({ since, reference, ...values }) => {
    const place = { site: node.site, lat: null, lon: null, ...values };
    await checked("Save it", (confirmed) => patch("node", { node: node.name, since, reference, place, ...confirmed }));
    done("The site is corrected.");
  },
);

const swap = ({ name }) => dialog(`Swap ${name} for another node`, [
  quiet(`The other takes its place, and ${name} becomes a spare. A new name is enrolled.`),
  field("The other node", text("new", { required: true })),
  field("When", time("at"), "If empty, now."),
], "Swap", async (values) => {
  const other = await checked("Swap them", (confirmed) => post("node/swap", { node: name, ...values, ...confirmed }));
  toast(other.change.summary);
  go("node", { node: other.name });
});

const rename = ({ name }) => dialog(`Rename ${name}`, [
  quiet("It keeps its readings, and its file goes on working. Its MQTT topic and its device in Home Assistant change with the name."),
  field("Name", text("name", { value: name, required: true, maxLength: 200 })),
], "Rename", async (values) => {
  const renamed = await patch("node", { node: name, ...values });
  remember("node", { node: renamed.name }); // So that Back does not lead to the old name.
  done(`It is now called ${renamed.name}.`);
});

async function removeNode({ name }) {
  const { readings } = await confirming(`Remove ${name}?`, "Remove it", (confirmed) => post("node/remove", { node: name, ...confirmed }));
  toast(`Removed ${name} and ${count(readings, "reading")}.`);
  location.replace(link("nodes"));
}

const note = ({ name, note }) => dialog(`A note on ${name}`, field("Note", h("textarea", { name: "note", rows: 4, maxLength: 2000, value: note })), "Save", async (values) => {
  await patch("node", { node: name, note: values.note ?? "" });
  done("The note is saved.");
});

const interval = ({ name, interval_s }) => dialog(
  `How often ${name} reports`,
  field("Seconds", numeric("interval_s", { value: interval_s, min: 0 }), "0 keeps every sample. If empty, the node goes by its own file."),
  "Send",
  async (values) => {
    await patch("node", { node: name, interval_s: null, ...values });
    done(`${name} will take this up as soon as it is in touch.`);
  },
);

const useBoard = ({ name, boards, quantities }) => dialog("Take a quantity from one board alone", h(
  ".fields",
  field("Quantity", select("quantity", quantities.map((each) => [each, quantityName(each)]), quantities[0])),
  field("Board", select("channel", boards.map(({ channel }) => [channel, channel]), boards[0].channel)),
), "Use it", async ({ quantity, channel }) => {
  await patch("node", { node: name, channels: { [quantity]: channel } });
  done(`${quantityName(quantity)} now comes from ${channel}.`);
});

const confirmed = (verb, path, about, message) => ({ name }) => dialog(`${verb}: ${name}`, h("p", about), verb, async () => {
  await post(path, { node: name });
  done(message);
});
const revoke = confirmed("Revoke", "node/revoke", "Its key stops working at once. Its readings stay.", "The node is revoked.");
const rekey = confirmed("Give a new key", "node/rekey", "Any old key stops working, so the node must be set up again.", "It has a new key. Set it up with that.");

export function mainActions(node) {
  return may("admin") && [button("Note", () => note(node)), button("Move", () => move(node)), node.site && button("Swap", () => swap(node))];
}

export function otherActions(node) {
  const keyed = node.source !== "feed" && !["imported", "revoked"].includes(node.state);
  const isAgent = keyed && node.source === "agent";
  return may("admin") && h(
    ".row",
    isAgent && fileButton(node.name),
    isAgent && button("Interval", () => interval(node)),
    node.site && button("Correct the site", () => correct(node)),
    node.boards.length > 1 && node.quantities.length > 0 && button("Choose a board", () => useBoard(node)),
    button("Rename", () => rename(node)),
    node.source !== "feed" && button("New key", () => rekey(node)),
    keyed && button("Revoke", () => revoke(node), "danger"),
    button("Remove", () => removeNode(node), "danger"),
  );
}

/** `action` is "exclude" or "restore". An alert's `quantities` may be several. */
export function judge(action, { node, quantities, from, to }) {
  const [verb, about] = action === "exclude"
    ? ["Exclude", "These readings stay stored, but are left out of the AQI, maps, forecasts and advice."]
    : ["Restore", "These readings are used, whatever was flagged."];
  dialog(`${verb} a period of ${node}`, [
    quiet(about),
    h(".fields", field("From", time("from", from, { required: true, max: inputTime(now()) })), field("To", time("to", to), "If empty, until further notice.")),
    quantities.length > 0 && check(`Only ${quantities.map(quantityName).join(", ")}`, "only", true),
    field("Why", text("note", { maxLength: 2000 })),
  ], verb, async ({ only, ...values }) => {
    // A local time comes twice when the clocks go back, so an end that was not edited is sent as it was.
    const exact = (typed, given) => (given && typed === inputTime(given) ? new Date(given) : typed);
    const period = { from: exact(values.from, from), to: exact(values.to, to) };
    await post(`node/${action}`, { node, note: values.note, ...period, quantities: only ? quantities : [] });
    done(`The period is ${verb.toLowerCase()}d. You can undo that on the node's page.`);
  });
}
