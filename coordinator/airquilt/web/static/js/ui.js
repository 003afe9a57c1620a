// The small parts that pages are made of.

import { fill, h } from "./dom.js";
import { percent } from "./format.js";
import { forThePage } from "./messages.js";
import { inkOn } from "./scales.js";
import { link, onLeave } from "./visit.js";

const TOAST_MS = 5000;

export const card = (title, ...content) => h("section.card", title && h("h2", title), content);
export const quiet = (...content) => h("p.quiet", content);
export const notice = (text, tone = "") => h(`p.notice.${tone}`, { role: tone === "bad" ? "alert" : null }, text);
export const badge = (text, tone = "") => h(`span.badge.${tone}`, text);
export const button = (text, onclick, look = "") => h(`button.${look}`, { type: "button", onclick }, text);
export const nodeLink = (node, values) => h("a", { href: link("node", { node, ...values }) }, node);
export const more = (title, ...content) => h("details", h("summary", title), h(".stack", content));

export function heading(title, about, ...actions) {
  return h("header.heading", h("div", h("h1", title), about && quiet(about)), h(".row", actions));
}

export function empty(title, text, ...actions) {
  return h("section.card.empty", h("h2", title), h("p", text), actions.length > 0 && h(".row", actions));
}

export function chip(value, scale, size = "") {
  const background = scale.colour(value);
  return h(`span.chip.${size}`, { title: scale.bandOf(value).label, style: { background, color: inkOn(background) } }, value);
}

/** `pairs` are [term, value]; one with no value is left out. */
export function facts(pairs) {
  return h("dl.facts", pairs.filter(([, value]) => value).map(([term, value]) => [h("dt", term), h("dd", value)]));
}

/** `shares` are [label, share of 1]. */
export function bars(shares) {
  return h(".bars", shares.map(([label, share]) => [
    h("span", label), h("span.track", h("i", { style: { width: percent(share, 1) } })), h("span.number", percent(share)),
  ]));
}

/** Buttons of which one is pressed. `choices` are [value, content]. */
export function chooser(selector, label, choices, chosen, onchoose) {
  const buttons = choices.map(([value, content]) => h("button", {
    type: "button",
    ariaPressed: String(value === chosen),
    onclick: ({ currentTarget }) => {
      for (const each of buttons) each.ariaPressed = String(each === currentTarget);
      return onchoose(value);
    },
  }, content));
  return h(selector, { role: "group", ariaLabel: label }, buttons);
}

export const segments = (...given) => chooser(".segments", ...given);

/** `columns` are [title, cell(row), classes]. A title may be a whole `th`. */
export function table(columns, rows) {
  const head = columns.map(([title, , look = ""]) => (title.tagName ? title : h(`th.${look}`, title)));
  const body = rows.map((row) => h("tr", columns.map(([, cell, look = ""]) => h(`td.${look}`, [cell(row)]))));
  return h(".scroll", h("table", h("thead", h("tr", head)), h("tbody", body)));
}

/** Replaces an element's content, and gives the focus to what now stands where the focused control stood. */
export function refill(element, ...content) {
  const controls = () => [...element.querySelectorAll("a, button")];
  const focused = controls().indexOf(document.activeElement);
  fill(element, content);
  controls()[focused]?.focus({ preventScroll: true });
}

/** With `undo`, it has a button that calls that. */
export function toast(text, tone = "", undo = null) {
  const element = h(`p.${tone}`, forThePage(text), undo && button("Undo", () => element.remove() ?? undo(), "link"));
  fill(document.querySelector("#toasts"), element);
  setTimeout(() => element.remove(), tone || undo ? 2 * TOAST_MS : TOAST_MS);
}

/** Says what is at stake. Unless the user presses `action`, it throws an AbortError, which nothing shows. */
export async function confirm(title, atStake, action) {
  const unconfirmed = new DOMException("It was not confirmed.", "AbortError");
  if (document.querySelector("[role=alertdialog]")) throw unconfirmed; // A double click asks once.
  const [go, back] = [button(action, () => element.close("yes"), "danger"), button("Cancel", () => element.close())];
  const element = h("dialog", { role: "alertdialog", ariaLabel: title }, h(".stack", h("h2", title), h("p", forThePage(atStake)), h(".row", go, back)));
  back.autofocus = true; // So that a second Enter destroys nothing.
  document.body.append(element);
  element.showModal();
  onLeave(() => element.close());
  await new Promise((closed) => element.addEventListener("close", closed));
  element.remove();
  if (!element.returnValue) throw unconfirmed;
}

/** Calls `send({})`. If the coordinator asks for confirmation and the user gives it, calls `send({confirm: true})`. */
export async function confirming(title, action, send) {
  try {
    return await send({});
  } catch (error) {
    if (!error.confirm) throw error;
    await confirm(title, error.message, action);
  }
  return send({ confirm: true });
}
