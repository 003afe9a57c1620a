// One's own account and, for an admin, the network's settings and who may use it.

import { call, get, patch, post } from "../api.js";
import { fill, h } from "../dom.js";
import { LIMITS, knowsZone } from "../format.js";
import { check, dialog, field, form, numeric, select, suggesting, text } from "../forms.js";
import { sentence } from "../messages.js";
import { accessCards } from "../parts/access.js";
import { myAlertsCard, youCard } from "../parts/account.js";
import { residentsFields } from "../parts/sharing.js";
import { may, status } from "../status.js";
import { button, card, confirming, heading, notice, quiet, toast } from "../ui.js";
import { every } from "../visit.js";

const LINK_EVERY_S = 3;

/** A card redraws only its own parts, so that what is typed in the others stays. */
export default async function settings(root) {
  const [mine, network] = await Promise.all([status.user && myAlertsCard(), may("admin") && networkCards()]);
  root.classList.add("narrow");
  fill(root, heading("Settings", `airquilt ${status.version}`, h("a.button", { href: "#/changes" }, "Changes"), button("Log out", logOut)), youCard(), mine, network);
}

async function networkCards() {
  const [{ values, choices, home_assistant_link: link }, access, published] = await Promise.all([get("settings"), accessCards(), get("public")]);
  const aqiAlert = select("aqi_alert", aqiChoices(), values.aqi_alert);
  const afterStandard = (changes) => "standard" in changes
    && aqiAlert.replaceChildren(...select("", aqiChoices(), aqiAlert.value === "off" ? "off" : "").children);
  return [
    section("The network", values, h(
      ".fields.two",
      field("Time zone", suggesting("timezone", ["UTC", ...Intl.supportedValuesOf("timeZone")], { value: values.timezone, required: true })),
      field("AQI standard", select("standard", choices.standard.map(({ name, title }) => [name, title]), values.standard)),
      field("Map method", select("map_method", choices.map_method.map((name) => [name, name]), values.map_method), "Evaluate, under Data, compares them."),
    ), afterStandard),
    section("Alerts", values, [
      h(
        ".fields.two",
        field("When the AQI is worse than", aqiAlert),
        field("When tomorrow will probably be over a daily limit of", select("warning_limits", [...LIMITS, ["off", "Never"]], values.warning_limits)),
        field("When a node is silent for, minutes", numeric("silent_minutes", { value: values.silent_minutes, min: 2, required: true })),
      ),
      field("When a site is past a threshold", text("thresholds", { value: values.thresholds, placeholder: "noise above 70, temperature below 0" }),
        "Any quantity, or heat_index. For a mean of several hours: pm10 above 50 over 24 h."),
      destinations(values),
    ]),
    section("Old readings", values, [
      h(".fields.two", field("Keep readings for, days", numeric("retention_days", { value: values.retention_days, min: 0, step: 1, required: true }), "0 keeps all. Older readings are deleted for good.")),
      check("Keep their hourly values", "keep_hourly_values", values.keep_hourly_values),
    ]),
    tilesCard(values),
    section("The site for residents", values, residentsFields(values, published)),
    assistantCard(values, link),
    access,
  ];
}

function aqiChoices() {
  const names = status.standard.categories.map(({ name }) => name);
  return [["", `${names[2]} (default)`], ...names.slice(0, -1).map((name) => [name, name]), ["off", "Never"]];
}

/** Only what changed is sent, so that the rest follows the defaults. `saved` is kept as the coordinator has it. */
function section(title, saved, fields, after = () => {}) {
  const element = form(fields, "Save", async (values) => {
    const typed = [...element.elements].filter(({ name }) => name).map(({ name }) => [name, values[name] ?? ""]);
    const changes = Object.fromEntries(typed.filter(([name, value]) => value !== saved[name]));
    if (changes.timezone && !knowsZone(changes.timezone)) throw new Error(`this browser knows no time zone '${changes.timezone}'; choose one from the list`);
    if (changes.standard && saved.aqi_alert !== "off") changes.aqi_alert = ""; // Its categories have other names.
    await confirming("Delete old readings?", "Delete", (confirmed) => patch("settings", { ...changes, ...confirmed }));
    Object.assign(saved, changes);
    toast("Saved.");
    after(changes);
  });
  return card(title, element);
}

function destinations(saved) {
  const summary = quiet();
  const draw = () => fill(summary, `Alerts go out on MQTT${saved.notify.length ? `, and to ${saved.notify.join(", ")}` : " only"}.`);
  const change = async () => {
    const { notify } = (await get("settings")).values;
    dialog("Where alerts are sent", [
      notify.map((service, place) => check(`Remove number ${place + 1}, ${service}`, `remove${place}`, false)),
      field(
        "Apprise URLs to add, one a line", h("textarea", { name: "urls", rows: 4, placeholder: "mailtos://USER:PASSWORD@example.org" }),
        "Once saved, only their service is shown, because they hold passwords.",
      ),
    ], "Save", async ({ urls = "", ...ticked }) => {
      const gone = [...notify.keys()].filter((place) => ticked[`remove${place}`]);
      saved.notify = (await post("settings/notify", { add: urls.split("\n"), remove: gone })).notify;
      draw();
    });
  };
  return h(".row", draw(), button("Change", change, "link"));
}

function tilesCard(saved) {
  const [address, credit] = [text("tile_url", { value: saved.tile_url, placeholder: "https://HOST/{z}/{x}/{y}.png" }), text("tile_credit", { value: saved.tile_credit })];
  const share = check("Anyone may see the key in this address", "share_tile_key", saved.share_tile_key);
  const afterAddress = (shared = false) => {
    share.querySelector("input").checked = saved.share_tile_key = shared;
    addEventListener("hashchange", () => location.reload()); // The page may only load tiles from the host that it came with.
  };
  const useOpenStreetMap = async () => {
    Object.assign(saved, await post("tiles/openstreetmap"));
    [address.value, credit.value] = [saved.tile_url, saved.tile_credit];
    toast("Saved.");
    afterAddress();
  };
  return section("Map tiles", saved, [
    quiet("The tiles' host learns the internet address of each browser that shows a map, this site's address, and the areas looked at. That holds for residents too."),
    h(".fields.two", field("Address of the tiles", address, "If empty, maps have only the streets that you add under Data."), field("Credit for the tiles", credit)),
    share,
    quiet("Browsers fetch the tiles themselves. Until you tick this, an address with a key is used only by admins. Have the host restrict the key to this site first."),
    h(".row", button("Use OpenStreetMap's", useOpenStreetMap, "link")),
  ], (changes) => "tile_url" in changes && afterAddress(changes.share_tile_key));
}

function assistantCard(saved, firstLink) {
  const [announce, summary, state] = [check("Announce nodes to Home Assistant", "home_assistant", saved.home_assistant), quiet(), h("div")];
  const draw = (link) => {
    fill(summary, saved.home_assistant_broker ? `Its broker is ${saved.home_assistant_broker}.` : "It must use airquilt's broker, unless you name its own.");
    fill(state, link && notice(sentence(link.problem || "connected to its broker"), link.problem ? "warn" : ""));
  };
  const name = async (address) => {
    const now = await patch("settings", { home_assistant_broker: address });
    saved.home_assistant_broker = now.home_assistant_broker;
    if (address) announce.control.checked = saved.home_assistant = now.home_assistant;
    draw();
  };
  const change = () => brokerDialog(saved.home_assistant_broker, name);
  draw(firstLink);
  every(LINK_EVERY_S, async () => saved.home_assistant_broker && draw((await get("settings")).home_assistant_link));
  return section("Home Assistant", saved, [announce, h(".row", summary, button("Name its broker", change, "link")), state]);
}

/** `shown` is the present URL, without its password. */
function brokerDialog(shown, save) {
  const before = { address: shown.replace(/\/\/.*@/, "//"), user: decodeURIComponent(shown.match(/\/\/(.*):…@/)?.[1] ?? "") };
  dialog("Home Assistant's broker", [
    field("Address", text("address", { value: before.address, placeholder: "mqtt://homeassistant.local" }), "Empty it to use airquilt's broker again."),
    h(".fields.two", field("User", text("user", { value: before.user })), field("Password", text("password", { type: "password", autocomplete: "new-password" }))),
  ], "Save", async ({ address = "", user = "", password = "" }) => {
    if (address === before.address && user === before.user && !password) return;
    if (address && !user !== !password) throw new Error("give both the user and the password, or neither");
    const login = user && `${encodeURIComponent(user)}:${encodeURIComponent(password)}@`;
    await save(address && address.replace(/^(\w+:\/\/)?/, (scheme) => (scheme || "mqtt://") + login));
  });
}

async function logOut() {
  await call("POST", "logout");
  location.assign("login");
}
