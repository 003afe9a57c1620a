import { h } from "../dom.js";

export function legend(scale, title) {
  const bands = scale.bands.map(({ label, detail, from, to }) => h(
    "div",
    { title: label },
    h("i", { style: { background: `linear-gradient(to right, ${from}, ${to})` } }),
    detail && h("span", detail),
    h("span", label),
  ));
  return h(".legend", { role: "group", ariaLabel: "Legend" }, title && h("div", title), h(`.bands.${scale.bands.some(({ detail }) => detail) ? "named" : ""}`, bands));
}

/** `items` are [class of the sign, meaning]. */
export const key = (items) => h(".key", items.map(([sign, meaning]) => h("span", h(`i.${sign}`), meaning)));
