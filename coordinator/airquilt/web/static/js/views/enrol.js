// Enrol a node by clicking where it hangs. Its own page then waits for its first reading.

import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { field, form, text, time } from "../forms.js";
import { kindFields, offersCard } from "../parts/device_kind.js";
import { placeFields, referenceCheck } from "../parts/place.js";
import { may } from "../status.js";
import { card, confirming, heading, more } from "../ui.js";
import { go, link } from "../visit.js";

export default async function enrol(root, asked) {
  if (!may("admin")) throw new Error("only an admin can enrol a node");
  const [sites, kinds] = await Promise.all([get("sites"), get("devices/kinds")]);
  const [mapElement, name, boardInput] = [h(".map"), text("name", { required: true, maxLength: 200 }), text("board", { placeholder: "json:/dev/ttyUSB0" })];
  const boardField = field("Board", boardInput, "Its driver and port. You can also add it to the file later.");
  const kind = kindFields(kinds, asked.kind, (isAgent) => {
    boardField.hidden = !isAgent;
    if (!isAgent) boardInput.value = "";
  });
  const offers = await offersCard(kinds, (offer) => {
    kind.choose(offer);
    name.value = offer.title;
    name.focus();
  });
  const place = placeFields(mapElement, { lat: asked.lat, lon: asked.lon });
  const submit = async ({ board, ...values }) => {
    const send = (confirmed) => post("nodes", { ...values, boards: board ? [board] : [], ...confirmed });
    go("node", { node: (await confirming("Is that right?", "Enrol it anyway", send)).name });
  };
  const fields = [
    field("Name", name),
    kind.fields,
    place.fields,
    referenceCheck(false),
    more(
      "Board, site and start",
      boardField,
      field("Site", place.siteField(sites), "If empty, the site is named like the node."),
      field("There since", time("since"), "If empty, from now."),
    ),
  ];
  fill(
    root,
    heading("Enrol a node", "Click the map where it hangs, or type its position."),
    h(".with-side", h("section.card.flush", mapElement), card(null, form(fields, "Enrol", submit, h("a.button", { href: link("nodes") }, "Cancel")))),
    offers,
  );
  await place.start();
}
