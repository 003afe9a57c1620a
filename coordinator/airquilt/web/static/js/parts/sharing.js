// What residents see, beyond the saved settings: the logo, and the sensors that are public.

import { allNodes, get, post, remove, upload } from "../api.js";
import { fill, h } from "../dom.js";
import { check, dialog, field, file, select, suggesting, text } from "../forms.js";
import { button, nodeLink, quiet, table, toast } from "../ui.js";

const LOGO_HEIGHTS = [96, 64, 44]; // The first that fits is taken.
const MAX_LOGO_BYTES = 40e3;

/** The fields of the card for residents. `published` is what the route `public` answers. */
export function residentsFields(saved, published) {
  const extras = h(".stack");
  const renew = async () => draw(await get("public"));
  const draw = ({ sensors, logo }) => fill(
    extras,
    h(".row", quiet(logo ? "It has a logo." : "It has no logo."), button(logo ? "Change the logo" : "Add a logo", () => logoDialog(renew), "link"),
      logo && button("Remove the logo", () => remove("public/logo").then(renew), "link")),
    h(".row", quiet(sensors.length ? "These sensors are public." : "Every sensor is private."), button("Make a sensor public", () => sensorDialog(renew), "link")),
    sensors.length > 0 && table([
      ["Node", ({ node }) => nodeLink(node)],
      ["Shown as", ({ name }) => name],
      ["Action", ({ node }) => button("Make private", () => post("public/hide", { node }).then(renew), "link"), "number"],
    ], sensors),
  );
  draw(published);
  return [
    check("Open the public site, with no login", "public_view", saved.public_view),
    quiet("It shows the air in cells of 500 m or more, and only the sensors that you make public. ", h("a", { href: "public" }, "Look at it"), "."),
    h(
      ".fields.two",
      field("The network's name", text("public_name", { value: saved.public_name, maxLength: 80, placeholder: "Air quality" })),
      field("Language", select("public_language", Object.entries(published.languages), saved.public_language), "Where a browser asks for none of these."),
    ),
    field("Credit and licence of the open data", text("public_credit", { value: saved.public_credit, maxLength: 300, placeholder: "The city council, CC BY 4.0" }),
      "Name the owners of files that you imported, too. The feeds' credits are added."),
    extras,
  ];
}

async function sensorDialog(renew) {
  const nodes = (await allNodes()).filter(({ lat, indoor }) => lat != null && !indoor);
  dialog("Make a sensor public", [
    quiet("Anyone will see its exact position and its readings. Choose one on a school or a lamp post, not on a home. If it moves, it is private again."),
    field("Node", suggesting("node", nodes.map(({ name }) => name), { required: true })),
    field("Shown as", text("name", { maxLength: 200 }), "If empty, the name of its site."),
  ], "Make it public", async (values) => {
    toast(`${(await post("public/show", values)).name} is public from the next analysis on.`);
    await renew();
  });
}

function logoDialog(renew) {
  dialog("The network's logo", field("A picture", file("file", { accept: "image/*", required: true }), "It is made smaller, so that the site loads quickly."), "Save", async (values) => {
    await upload("public/logo", { file: await smallPng(values.file) });
    await renew();
  });
}

async function smallPng(picture) {
  const [reader, image] = [new FileReader(), new Image()];
  reader.readAsDataURL(picture);
  await new Promise((read) => (reader.onloadend = read));
  await Object.assign(image, { src: reader.result }).decode().catch(() => {
    throw new Error("that file is no picture; choose a PNG, a JPEG or an SVG");
  });
  let png;
  for (const height of LOGO_HEIGHTS) {
    const canvas = new OffscreenCanvas(Math.ceil((height * image.width) / image.height), height);
    Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" }).drawImage(image, 0, 0, canvas.width, height);
    if ((png = await canvas.convertToBlob()).size <= MAX_LOGO_BYTES) break;
  }
  return png;
}
