// Builds elements. Text only ever becomes text nodes, so a name can never turn into markup.

/** `h("a.button.primary", {href, onclick}, "text", child)`. Null, false and empty children are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  fill(element, rest);
  for (const [name, value] of Object.entries(properties)) {
    if (value == null) continue;
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("aria-") || name === "list") element.setAttribute(name, value);
    else element[name] = value;
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}
