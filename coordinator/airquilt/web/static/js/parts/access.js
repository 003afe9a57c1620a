// Who may use the network: its users, and its tokens.

import { get, post, remove, url } from "../api.js";
import { fill, h } from "../dom.js";
import { capital, when } from "../format.js";
import { dialog, field, form, select, text } from "../forms.js";
import { sentence } from "../messages.js";
import { status } from "../status.js";
import { badge, button, card, confirm, confirming, notice, quiet, refill, table, toast } from "../ui.js";
import { redraw } from "../visit.js";
import { ROLES, alertChoice, alertFields } from "./account.js";

const KINDS = { api: "API token", link: "Login link", invitation: "Invitation", session: "Browser" };
const LOOPBACK = /^\w+:\/\/(127\.0\.0\.1|localhost|\[::1\])[:/]/;

const roleSelect = (role) => select("role", Object.keys(ROLES).map((each) => [each, capital(each)]), role);

function copyable(secret) {
  const copy = button("Copy", () => navigator.clipboard.writeText(secret).then(() => toast("Copied.")));
  return [h("code.copyable", secret), navigator.clipboard && h(".row", copy)];
}

export async function accessCards() {
  const [users, tokens, invited, made] = [h("div"), h("div"), h(".stack.tight", { role: "status" }), h(".stack.tight")];

  async function draw() {
    const [people, secrets] = await Promise.all([get("users"), get("tokens")]);
    refill(users, people.length > 0 && h("ul.list", people.map((user) => userItem(user, draw, showInvitation))));
    refill(tokens, tokenTable(secrets, draw));
  }

  function showInvitation({ name, link, expires }) {
    fill(
      invited,
      notice(`Send this link to ${name}. It works once, until ${when(expires)}, and is not shown again.`),
      copyable(link),
      LOOPBACK.test(link) && quiet("This address opens only on the coordinator's machine. For others, serve the page behind an HTTPS proxy."),
    );
    return draw();
  }

  const inviting = form(h(".fields.two", field("A new user's name", text("name", { required: true, maxLength: 200 })), field("Their role", roleSelect("viewer"))), "Invite", async (values) => {
    await showInvitation(await post("users", values));
    inviting.elements.name.value = "";
  });
  const making = form(h(".fields.two", field("A new token, for", text("name", { required: true, placeholder: "Prometheus" })), field("Its role", roleSelect("viewer"))), "Make a token", async (values) => {
    const { token } = await post("tokens", values);
    fill(made, notice("Copy it now. It is not shown again."), copyable(token));
    await draw();
  });
  await draw();
  return [
    card("Users", quiet("Viewers read, and never see a key. Editors also answer alerts, exclude readings, calibrate and plan. Admins do the rest."), users, invited, inviting),
    card(
      "Access",
      quiet("Scripts use the ", h("a", { href: url("openapi.json") }, "JSON API"), " with a token. Revoking a link or token also logs out the browsers that used it."),
      tokens, made, making,
    ),
  ];
}

function userItem(user, onchange, oninvite) {
  const { name } = user;
  const action = (label, work) => Object.assign(button(label, work, "link"), { ariaLabel: `${label}: ${name}` });
  // The dialog first gives the focus back to its button, so that the new list can keep it.
  const redrawOnceClosed = () => setTimeout(name === status.user ? redraw : onchange);
  const changeRole = () => dialog(`The role of ${name}`, field("Role", roleSelect(user.role)), "Save", async ({ role }) => {
    if (name === status.user && role !== "admin") await confirm("Give up being an admin?", "Only another admin, or the coordinator's own link, can undo that.", "Give it up");
    await post("user/role", { name, role });
    redrawOnceClosed();
  });
  const changeAlerts = () => dialog(`Alerts for ${name}`, alertFields(user), "Save", async (values) => {
    await post("user/alerts", { name, ...alertChoice(values) });
    redrawOnceClosed();
  });
  const gets = [...user.topics.map((topic) => `${topic} alerts`), user.digest_hour != null && "the digest"].filter(Boolean);
  return h(
    "li",
    h(
      ".row.spread",
      h(".row", h("h3", name), badge(capital(user.role)), !user.joined && badge(user.invited_until ? "Invited" : "Invitation has lapsed", "warn")),
      h(
        ".row",
        action("Role", changeRole),
        action("Alerts", changeAlerts),
        action("New invitation", async () => oninvite(await post("user/invite", { name }))),
        action("Remove", () => confirming(`Remove ${name}?`, "Remove", (confirmed) => post("user/remove", { name, ...confirmed })).then(onchange)),
      ),
    ),
    user.destination && gets.length > 0 && quiet(`Gets ${gets.join(", ")} at ${user.destination}`),
    user.problem && quiet(sentence(user.problem)),
  );
}

function tokenTable(tokens, onchange) {
  const revoke = async ({ id }, clicks) => {
    if (clicks > 1) return; // The next token may have moved under the pointer.
    await remove(`tokens/${id}`);
    await onchange();
  };
  return table([
    ["Kind", (token) => [KINDS[token.kind], " ", token.current && badge("This one", "good")]],
    ["Whose", (token) => [token.user, token.name].filter(Boolean).join(", "), "name"],
    ["Role", (token) => capital(token.role)],
    ["Made", (token) => when(token.made), "wide-only"],
    ["Number", (token) => token.id, "wide-only"],
    ["Action", (token) => button("Revoke", ({ detail }) => revoke(token, detail), "link"), "number"],
  ], tokens);
}
