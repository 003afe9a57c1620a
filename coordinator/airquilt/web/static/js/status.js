// How the network stands. The frame shows it, and pages redraw when a new cycle has ended.

import { call, url } from "./api.js";
import { fill, h } from "./dom.js";
import { ago, setClock, when, zone } from "./format.js";
import { sentence } from "./messages.js";
import { visitSignal } from "./visit.js";

export let status;

const ROLES = ["viewer", "editor", "admin"];

/** It only decides which controls are shown. The coordinator checks every request itself. */
export const may = (role) => ROLES.indexOf(status.role) >= ROLES.indexOf(role);

export const onNewCycle = (work) => addEventListener("cycle", work, { signal: visitSignal() });

export function waitingFor(part) {
  // The last cycle's reason may be one that an import has since removed.
  if (status.cycle?.outdated && !status.cycle.error) return "The data has changed, and the analysis follows by itself.";
  return sentence(status.cycle?.waiting[part] ?? "waiting for the analysis, which runs by itself");
}

export async function refreshStatus() {
  const before = status;
  try {
    status = await call("GET", url("status"));
  } catch (error) {
    return showTrouble(`${sentence(error.message)} What you see may be out of date.`);
  }
  setClock(status.timezone, status.time);
  const { cycle, open_alerts: open } = status;
  Object.assign(document.querySelector("#alert-count"), { textContent: open, hidden: !open });
  document.querySelector("#freshness").textContent = [freshness(cycle), zone, (status.user || !may("admin")) && [status.user, status.role].filter(Boolean).join(",\u00a0")].filter(Boolean).join(" · ");
  showTrouble([
    cycle?.error && `The last analysis failed, so some results are older. ${sentence(cycle.error)}`,
    zone !== status.timezone && `This browser does not know the zone ${status.timezone}, so it shows times in UTC, though those that you type are in that zone. Update the browser, or choose another zone under Settings.`,
  ].filter(Boolean).join(" "));
  if (before && before.cycle?.made !== cycle?.made) dispatchEvent(new Event("cycle"));
}

function freshness(cycle) {
  if (!cycle?.hour) return cycle?.outdated ? "Analysis due" : "Waiting for readings";
  return cycle.outdated ? `Results of ${when(cycle.made, "clock")}, update due` : `Analysed ${ago(cycle.made)}`;
}

function showTrouble(text) {
  const banner = document.querySelector("#trouble");
  if (banner.textContent !== (text || "")) fill(banner, text && h("p.notice.bad", text));
}
