// What a value rests on.

import { h } from "../dom.js";
import { capital } from "../format.js";
import { link } from "../visit.js";

const MEANINGS = {
  reference: "From a reference station.",
  calibrated: "By this node's own calibration.",
  "network-corrected": "Corrected against the network's reference stations.",
  formula: "Corrected by a published formula, or by the sensor's maker.",
  uncorrected: "As the sensor gave it. It may be far from what a reference station would read.",
};

export const basisBadge = (basis) => basis && h(`span.badge.${basis === "uncorrected" ? "warn" : ""}`, { title: MEANINGS[basis] }, capital(basis));

/** For a map, from how many of its stations have each basis. */
export function basisLine(counts) {
  const parts = Object.keys(MEANINGS).filter((basis) => counts?.[basis]).map((basis) => `${counts[basis].toLocaleString("en")} ${basis}`);
  return parts.length > 0 && h("p.quiet", `Stations: ${parts.join(", ")}. `, h("a", { href: link("calibrate") }, counts.uncorrected ? "How to correct them" : "How they are corrected"));
}
