// The network's settings, and who may use it.

import { call, get, patch, post, remove, url } from "../api.js";
import { fill, h } from "../dom.js";
import { when } from "../format.js";
import { check, dialog, field, form, numeric, select, suggesting, text } from "../forms.js";
import { status } from "../status.js";
import { badge, button, card, heading, notice, quiet, table, toast } from "../ui.js";
import { redraw } from "../visit.js";

const KINDS = { api: "API token", link: "Login link", session: "Browser" };

export default async function settings(root) {
  const [{ values, choices }, tokens] = await Promise.all([get("settings"), get("tokens")]);
  root.classList.add("narrow");
  fill(
    root,
    heading("Settings", `airquilt ${status.version}`, button("Log out", logOut)),
    section("The network", values, {}, [h(
      ".fields.two",
      field("Time zone", suggesting("timezone", ["UTC", ...Intl.supportedValuesOf("timeZone")], { value: values.timezone, required: true })),
      field("AQI standard", select("standard", choices.standard.map(({ name, title }) => [name, title]), values.standard)),
      field("Map method", select("map_method", choices.map_method.map((name) => [name, name]), values.map_method), "Evaluate, under Data, compares them."),
      field("Keep readings for, days", numeric("retention_days", { value: values.retention_days, min: 0, step: 1, required: true }), "0 keeps all. Older readings are deleted for good."),
    )]),
    section("Alerts", values, { aqi_alert: "" }, [
      h(
        ".fields.two",
        field("When the AQI is worse than", select("aqi_alert", aqiChoices(), values.aqi_alert)),
        field("When a node is silent for, minutes", numeric("silent_minutes", { value: values.silent_minutes, min: 2, required: true })),
      ),
      h(".row", quiet(`Alerts go out on MQTT${values.notify.length ? `, and to ${values.notify.join(", ")}` : " only"}.`), button("Change", changeNotify, "link")),
    ]),
    section("Map and sharing", values, { tile_url: "", tile_credit: "" }, [
      h(
        ".fields.two",
        field("Map tiles", text("tile_url", { value: values.tile_url, placeholder: "https://HOST/{z}/{x}/{y}.png" }), "Optional. That host sees which area you look at."),
        field("Credit for the tiles", text("tile_credit", { value: values.tile_credit })),
      ),
      check("Announce nodes to Home Assistant", "home_assistant", values.home_assistant),
      check("Show a public map, with no login", "public_view", values.public_view),
      quiet("The public map has only the AQI, in cells of 500 m or more, and no names or positions. ", values.public_view && h("a", { href: "public" }, "Open it")),
    ]),
    accessCard(tokens),
  );
}

function aqiChoices() {
  const names = status.standard.categories.map(({ name }) => name);
  return [["", `${names[2]} (default)`], ...names.slice(0, -1).map((name) => [name, name]), ["off", "Never"]];
}

/** Only what changed is sent, so that the rest follows the defaults. `blanks` stand for emptied fields. */
function section(title, before, blanks, fields) {
  return card(title, form(fields, "Save", async (values) => {
    const changes = Object.fromEntries(Object.entries({ ...blanks, ...values }).filter(([name, value]) => value !== before[name]));
    if (changes.standard && before.aqi_alert !== "off") changes.aqi_alert = ""; // Its categories have other names.
    await patch("settings", changes);
    if ("tile_url" in changes) return location.reload(); // The page may only load from the host that it came with.
    toast("Saved.");
    return redraw();
  }));
}

function changeNotify() {
  dialog("Where alerts are sent", field(
    "Apprise URLs, one a line", h("textarea", { name: "urls", rows: 4, placeholder: "mailtos://USER:PASSWORD@example.org" }),
    "These replace the present ones, which are not shown because they hold passwords.",
  ), "Save", async ({ urls = "" }) => {
    await patch("settings", { notify: urls.split("\n") });
    redraw();
  });
}

function accessCard(tokens) {
  const [made, list] = [h(".stack.tight"), h("div")];
  const draw = (rows) => fill(list, table([
    ["Kind", (token) => [KINDS[token.kind], " ", token.current && badge("This one", "good")], "nowrap"],
    ["Name", (token) => token.name],
    ["Made", (token) => when(token.made), "wide-only"],
    ["Number", (token) => token.id, "wide-only"],
    ["Action", ({ id }) => button("Revoke", () => remove(`tokens/${id}`).then(redraw), "link"), "number"],
  ], rows));
  draw(tokens);
  return card(
    "Access",
    quiet("Scripts use the ", h("a", { href: url("openapi.json") }, "JSON API"), " with a token. Revoking a link or token also logs out the browsers that used it."),
    list,
    made,
    form(field("A new token, for", text("name", { required: true, placeholder: "Prometheus" })), "Make a token", async (values) => {
      const { token } = await post("tokens", values);
      fill(made, notice("Copy it now. It is not shown again."), h("code.copyable", token));
      draw(await get("tokens"));
    }),
  );
}

async function logOut() {
  await call("POST", "logout");
  location.assign("login");
}
