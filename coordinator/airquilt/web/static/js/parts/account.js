// What each user sets for themselves: the alerts that reach them, and their password.

import { call, get, post, url } from "../api.js";
import { fill, h } from "../dom.js";
import { zone } from "../format.js";
import { check, dialog, field, form, select, text } from "../forms.js";
import { sentence } from "../messages.js";
import { may, status } from "../status.js";
import { button, card, notice, quiet, toast } from "../ui.js";
import { every } from "../visit.js";

const REFRESH_S = 10;
const TOPICS = {
  air: "Bad air, today and tomorrow", sensors: "Sensor faults", nodes: "Nodes that are silent or in trouble", coordinator: "The coordinator and its feeds",
};
const HOURS = Array.from({ length: 24 }, (_, hour) => [String(hour), `${String(hour).padStart(2, "0")}:00`]);

export const ROLES = {
  viewer: "can see everything but keys, and change nothing",
  editor: "can see everything but keys, answer alerts, exclude readings, calibrate and plan",
  admin: "can do everything",
};

export const alertFields = (chosen) => [
  h(
    ".fields.two",
    field(
      may("admin") ? "Email address or Apprise URL" : "Email address", text("destination", { value: chosen.destination, maxLength: 2000 }),
      may("admin") ? "Once saved, only a URL's service is shown." : "For chat or push instead, ask an admin.",
    ),
    field("A digest each day at", select("digest_hour", [["", "No digest"], ...HOURS], String(chosen.digest_hour ?? "")), `In ${zone}.`),
  ),
  h(".stack.tight", { role: "group", ariaLabel: "Alerts as they happen" },
    h("h3", "Alerts as they happen"), Object.entries(TOPICS).map(([topic, label]) => check(label, topic, chosen.topics.includes(topic)))),
];

/** From the values of `alertFields` to the API's. */
export const alertChoice = (values) => ({
  destination: values.destination ?? "",
  topics: Object.keys(TOPICS).filter((topic) => values[topic]),
  digest_hour: values.digest_hour ? Number(values.digest_hour) : null,
});

export async function myAlertsCard() {
  const [chosen, state] = [await get("me/alerts"), h(".stack")];
  const show = ({ problem }) => fill(state, problem && notice(sentence(problem), "warn"));
  const save = async (values) => {
    const saved = await post("me/alerts", alertChoice(values));
    element.elements.destination.value = saved.destination;
    show(saved);
    toast("Saved.");
  };
  const element = form([alertFields(chosen), state], "Save", save, button("Send my digest now", async () => {
    await post("me/digest");
    toast("It is on its way to the saved address.");
  }));
  show(chosen);
  every(REFRESH_S, async () => show(await get("me/alerts")));
  return card("Your alerts", element);
}

const changePassword = () => dialog("Change your password", [
  quiet("This logs you out of every other browser."),
  field("The present one", text("old", { type: "password", autocomplete: "current-password", required: true })),
  field("The new one", text("new", { type: "password", autocomplete: "new-password", required: true }), "At least 12 characters. A few unrelated words do well."),
  field("The new one again", text("again", { type: "password", autocomplete: "new-password", required: true })),
], "Change it", async ({ again, ...values }) => {
  if (again !== values.new) throw new Error("the two new passwords differ; type them again");
  await call("POST", url("me/password"), values);
  toast("Your password is changed.");
  setTimeout(() => location.reload(), 1500); // The new session has another CSRF token.
});

export const youCard = () => card(
  "You",
  h(".row.spread",
    h("p", `You are logged in ${status.user ? `as ${status.user}` : "by a link or a token"}. Your role is ${status.role}, so you ${ROLES[status.role]}.`),
    status.user && button("Change your password", changePassword)),
  !status.user && may("admin") && quiet("To have alerts of your own, and your name on your changes, invite yourself under Users."),
);
