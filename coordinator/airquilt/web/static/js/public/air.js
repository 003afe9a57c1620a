// Keeps the newest measurements loaded, and says what a resident must know before reading them.

import { h } from "../dom.js";
import { airScale } from "./scales.js";
import { ago, dayName, HOUR_MS, listed, moment, notice, say, symbol, t } from "./words.js";

const EVERY_MS = 300e3;
const PATIENCE_MS = 30e3;
const STALE_MS = 2 * HOUR_MS; // The next hour is due one hour after this one's end.

export async function load(name, cache = "default") {
  const response = await fetch(new URL(`../../../${name}`, import.meta.url), { cache, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(`${name} answered ${response.status}`);
  return response.json();
}

/** Calls `draw(air, notices)` at once, and again whenever either may have changed. `air` is null while there is none. */
export function follow(name, draw) {
  let found, drawn;
  const renew = async () => {
    const failed = await load(name).then((given) => void (found = given), () => true);
    const air = found?.time ? described(found) : null;
    const state = JSON.stringify([found, failed, air?.stale && ago(air.ends), new Date().getHours()]);
    if (state === drawn) return;
    drawn = state;
    const again = h("button", { type: "button", onclick: renew }, t.problem.again);
    draw(air, [
      air?.stale && h("p.notice.stale", h("strong", t.stale.title), " ", say(t.stale.text, { time: moment(air.ends), ago: ago(air.ends) })),
      failed ? notice(air ? t.problem.not_renewed : t.problem.unavailable, " ", again) : !air && notice(t.problem.waiting),
      !failed && found.warnings.toReversed().map(warning),
    ]);
  };
  setInterval(() => document.hidden || renew(), EVERY_MS);
  document.addEventListener("visibilitychange", () => document.hidden || renew());
  return renew();
}

function described(found) {
  const ends = Date.parse(found.time) + HOUR_MS;
  return { ...found, ends, stale: Date.now() - ends > STALE_MS, scale: airScale(found.categories) };
}

function warning({ day, pollutants, limits, uncorrected }) {
  const text = say(t.warning.text, { limits, pollutants: listed(pollutants.map(symbol)) });
  return notice(h("strong", say(t.warning.title, { day: dayName(day, "long") }), "."), " ", h("span.detail", text, uncorrected && ` ${t.headline.uncorrected}`));
}
