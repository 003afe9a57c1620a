// Finds a street or a place by name, in the browser. An entry is {name, kind, lat, lon}.

import { fill, h } from "../dom.js";

const MOST = 6;
const SAME_DEGREES = 0.03; // Within about 3 km, one name is one street.
const AREAS = ["town", "district"];
const STROKED = { ł: "l", ø: "o", đ: "d", ı: "i", ß: "ss" }; // Letters that lose no accent when decomposed.

const plain = (text) => text.toLowerCase().normalize("NFD").replace(/\p{M}/gu, "").replace(/[łøđıß]/g, (letter) => STROKED[letter]);
const apart = (a, b) => Math.hypot(a.lat - b.lat, (a.lon - b.lon) * Math.cos((a.lat * Math.PI) / 180));

export const entriesOf = (names = []) => names.map(([name, kind, lat, lon]) => (
  { name, kind: [...AREAS, "landmark"].includes(kind) ? kind : "street", lat, lon }
));

/** The whole name first, then names with a word that starts so. A house number is passed over if it finds nothing. */
function matches(entries, typed) {
  const words = plain(typed).split(/[\s,.]+/).filter(Boolean);
  const having = (wanted) => entries.filter((entry) => wanted.length && wanted.every((word) => (entry.key ??= plain(entry.name)).includes(word)));
  const rank = ({ key }) => (key === words.join(" ") ? 0 : 2 - ` ${key}`.includes(` ${words[0]}`));
  const all = [words, words.filter((word) => !/^\d/.test(word))].map(having).find(({ length }) => length) ?? [];
  const found = [];
  for (const entry of all.sort((a, b) => rank(a) - rank(b))) {
    if (!found.some((other) => other.name === entry.name && other.kind === entry.kind && apart(other, entry) < SAME_DEGREES)) found.push(entry);
    if (found.length === MOST) break;
  }
  return found;
}

/** `entries` gives a promise of them. `words` has `label`, `none`, `found(count)` and `kinds`. */
export function placeSearch(words, entries, onchoose) {
  const [list, said] = [h("ul"), h("p", { role: "status" })];
  const close = () => [list, said].forEach((element) => fill(element));
  const choose = (entry) => {
    input.value = entry.name;
    input.focus();
    close();
    onchoose(entry);
  };
  const look = async () => {
    const all = await entries();
    const [found, areas] = [matches(all, input.value), all.filter(({ kind }) => AREAS.includes(kind))];
    const around = (entry) => (AREAS.includes(entry.kind) || !areas.length ? "" : `, ${areas.reduce((a, b) => (apart(a, entry) <= apart(b, entry) ? a : b)).name}`);
    fill(list, found.map((entry) => h("li", h("button", { type: "button", onclick: () => choose(entry) }, entry.name, " ", h("small", words.kinds[entry.kind], around(entry))))));
    said.className = found.length ? "unseen" : "";
    fill(said, input.value.trim() && (found.length ? words.found(found.length) : words.none));
    return found;
  };
  const input = h("input", { type: "search", autocomplete: "off", spellcheck: false, placeholder: words.label, ariaLabel: words.label, oninput: look });
  const onkeydown = (event) => {
    const stops = [input, ...list.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) stops[stops.indexOf(event.target) + step]?.focus();
    else if (event.key === "Enter" && event.target === input) look().then(([first]) => first && choose(first));
    else if (event.key === "Escape" && stops.length > 1) [input.focus(), close()];
    else return;
    event.preventDefault();
  };
  return h(".search", { role: "search", onkeydown }, input, list, said);
}
