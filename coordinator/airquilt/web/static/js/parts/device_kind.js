// The enrolment page's part for devices: which kind it is, and those that have shown themselves on a broker.

import { get, post, remove } from "../api.js";
import { fill, h } from "../dom.js";
import { capital, quantityName } from "../format.js";
import { dialog, field, select, text } from "../forms.js";
import { button, card, more, quiet, refill, table } from "../ui.js";
import { every } from "../visit.js";

const AGENT = "agent";
const REFRESH_S = 3;
const MOST_OFFERS = 100;

const brokerField = (options) => field("Broker", text("broker", { placeholder: "mqtt://USER:PASSWORD@HOST", ...options }));
const caField = () => field("Its CA", h("textarea", { name: "broker_ca", rows: 2 }), "For mqtts://, if the system does not know it.");

/** The kind, and the fields that it needs. `choose` fills them from an offer. */
export function kindFields(kinds, chosen, onkind) {
  const own = h(".stack");
  const choices = [[AGENT, "airquilt's agent, on a Pi"], ...kinds.map(({ kind, title }) => [kind, title])];
  const kindSelect = select("kind", choices, AGENT, { onchange: () => choose({ kind: kindSelect.value }) });

  function choose({ kind: name, device_id = "", broker }) {
    const kind = kinds.find((each) => each.kind === name);
    kindSelect.value = kind ? name : AGENT;
    const id = (label, hint, required) => field(label, text("device_id", { value: device_id, maxLength: 200, required }), hint);
    const hint = kind?.posts && "If empty, it is the first device of the application that is heard.";
    const elsewhere = kind?.publishes && more(
      "It publishes on a broker of mine",
      brokerField({ value: broker ?? "" }),
      !kind.device_id && id("Its topic or id there", "If empty, you get one to type into it."),
      field("Its whole topic", text("topic", { maxLength: 200 }), "Only if that is not the usual one."),
      caField(),
    );
    if (elsewhere) elsewhere.open = Boolean(broker || (device_id && !kind.device_id));
    fill(own, kind?.device_id && id(capital(kind.device_id), hint, !kind.posts), elsewhere).hidden = !elsewhere;
    onkind(!kind);
  }

  choose({ kind: chosen });
  return { fields: [field("Kind", kindSelect), own], choose };
}

export async function offersCard(kinds, onchoose) {
  const content = h(".stack");
  let shown;

  const addBroker = () => dialog("Look for devices on your broker", [
    quiet("airquilt listens there for Home Assistant's discovery and for the usual topics. It publishes nothing."),
    brokerField({ required: true }),
    caField(),
  ], "Look there", async (values) => {
    await post("devices/brokers", values);
    await draw();
  });

  const brokerRow = ({ id, broker, problem, devices }) => h(
    ".row.spread",
    quiet(`${broker}: ${problem || "connected"}`),
    !devices && button("Leave it", () => remove(`devices/brokers/${id}`).then(draw), "link"),
  );

  async function draw() {
    const [offers, brokers] = await Promise.all([get("devices/offers"), get("devices/brokers")]);
    if (shown === (shown = JSON.stringify([offers, brokers]))) return;
    refill(
      content,
      offers.length ? table([
        ["Device", (offer) => offer.title, "name"],
        ["Kind", (offer) => kinds.find(({ kind }) => kind === offer.kind).title, "wide-only"],
        ["Measures", (offer) => offer.measures.map(quantityName).join(", ")],
        ["", (offer) => button("Choose", () => onchoose(offer)), "number"],
      ], offers.slice(0, MOST_OFFERS)) : quiet("Devices that announce themselves, as they do to Home Assistant, appear here."),
      offers.length > MOST_OFFERS && quiet("There are more; ", h("code", "airquilt device offers"), " lists them all."),
      brokers.map(brokerRow),
      h(".row", button("Look on a broker of mine", addBroker)),
    );
  }

  await draw();
  every(REFRESH_S, draw);
  return card("Devices that were heard", content);
}
