// Forms and dialogs. A refusal shows beside the form, which keeps what was typed.

import { fill, h } from "./dom.js";
import { inOrder, inputTime, quantityName } from "./format.js";
import { sentence } from "./messages.js";
import { button, notice } from "./ui.js";
import { onLeave } from "./visit.js";

const MAX_SUGGESTIONS = 50;
let lists = 0;

export const field = (label, control, hint) => h("label", label, control, hint && h("span.quiet", hint));
export const text = (name, more = {}) => h("input", { name, autocomplete: "off", ...more });
export const numeric = (name, more = {}) => text(name, { type: "number", step: "any", ...more });
export const time = (name, value, more) => text(name, { type: "datetime-local", value: value ? inputTime(value) : "", ...more });
export const file = (name, more) => text(name, { type: "file", ...more });
export const check = (label, name, checked) => h("label.check", text(name, { type: "checkbox", checked }), label);

/** `choices` are [value, label]. */
export function select(name, choices, value, more = {}) {
  return h("select", { name, value, ...more }, choices.map(([value, label]) => h("option", { value }, label)));
}

export function quantitySelect(quantities, chosen, onchoose) {
  const choices = inOrder(quantities).map((name) => [name, quantityName(name)]);
  return select("quantity", choices, chosen, { ariaLabel: "Quantity", onchange: ({ target }) => onchoose(target.value) });
}

/** A text field that suggests from `names`, of which there may be thousands. */
export function suggesting(name, names, more = {}) {
  const list = h("datalist", { id: `list-${++lists}` });
  const input = text(name, { list: list.id, ...more });
  const suggest = () => {
    const matches = names.filter((each) => each.toLowerCase().includes(input.value.toLowerCase()));
    fill(list, matches.slice(0, MAX_SUGGESTIONS).map((value) => h("option", { value })));
  };
  input.addEventListener("input", suggest);
  suggest();
  return [input, list];
}

/** By name, typed as the API takes them. Empty fields are left out. */
export function valuesOf(element) {
  const read = (control) => {
    if (control.type === "checkbox") return control.checked;
    if (control.type === "file") return control.files[0];
    return control.type === "number" && control.value ? control.valueAsNumber : control.value || undefined;
  };
  const entries = [...element.elements].filter(({ name }) => name).map((control) => [control.name, read(control)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export function form(content, action, submit, ...otherButtons) {
  const [problem, go] = [h(".stack"), h("button.primary", action)];
  const onsubmit = async (event) => {
    event.preventDefault();
    fill(problem);
    go.disabled = true;
    try {
      await submit(valuesOf(element));
    } catch (error) {
      if (error.name !== "Error") throw error;
      fill(problem, notice(sentence(error.message), "bad"));
    } finally {
      go.disabled = false;
    }
  };
  const element = h("form.stack", { onsubmit }, content, problem, h(".row", go, otherButtons));
  return element;
}

/** It closes once `submit` has succeeded. What has been sent cannot be called back, so meanwhile there is no Cancel. */
export function dialog(title, content, action, submit) {
  const back = button("Cancel", () => element.close());
  const finish = async (values) => {
    back.disabled = true;
    try {
      await submit(values);
    } finally {
      back.disabled = false;
    }
    element.close();
  };
  const oncancel = () => !back.disabled; // A handler that returns false keeps Escape from closing it.
  const element = h("dialog", { ariaLabel: title, onclose: () => element.remove(), oncancel }, form([h("h2", title), content], action, finish, back));
  document.body.append(element);
  element.showModal();
  onLeave(() => element.close());
}
