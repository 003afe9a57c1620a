// How a year was: each site against the limits, who breathed what, and the report.

import { answerOrWhyNot } from "../answers.js";
import { download } from "../api.js";
import { fill, h } from "../dom.js";
import { LIMITS } from "../format.js";
import { select, text } from "../forms.js";
import { areasPart } from "../parts/areas.js";
import { sitesPart } from "../parts/site_statistics.js";
import { askedPeriod, periodControl } from "../period.js";
import { onNewCycle, status, waitingFor } from "../status.js";
import { button, empty, heading, segments, toast } from "../ui.js";
import { go, redraw, remember } from "../visit.js";

const PARTS = { sites: ["Sites", sitesPart], areas: ["Districts and places", areasPart] };

export default async function statistics(root, asked) {
  const part = Object.hasOwn(PARTS, asked.part) ? asked.part : "sites";
  const limits = LIMITS.some(([name]) => name === asked.limits) ? asked.limits : LIMITS[0][0];
  const choices = { part, limits, quantity: asked.quantity, site: asked.site, rural: asked.rural, place: asked.place };
  const choose = (changes) => go("statistics", { ...choices, ...changes });
  const about = "How a year was, by the limits' own rules.";
  if (!status.record) onNewCycle(redraw);
  // A network of daily samplers has no hourly record, yet it has statistics.
  if (!status.nodes) return fill(root, heading("Statistics", about), empty("No statistics yet", waitingFor("statistics")));
  const [place, writing] = [h(".stack"), h(".stack")];
  const city = text("place", {
    value: asked.place ?? "", placeholder: "City, for the report's title", ariaLabel: "City, for the report's title", maxLength: 200,
    oninput: () => remember("statistics", Object.assign(choices, { place: city.value.trim() })),
  });
  const report = button("Download the report", async () => {
    const values = { ...askedPeriod(), limits, rural: choices.rural, place: choices.place };
    report.disabled = true;
    const written = await answerOrWhyNot(writing, "report", { ...values, format: "json" }).finally(() => { report.disabled = false; });
    if (!written) return;
    fill(writing);
    download("report", { ...values, as_is: true });
    toast(["The report is in your downloads.", ...written.notes].join(" "));
  }, "primary");
  fill(
    root,
    heading(
      "Statistics", about,
      select("limits", LIMITS, limits, { ariaLabel: "Limits", onchange: ({ target }) => choose({ limits: target.value }) }),
      periodControl({ usual: "Latest year" }),
    ),
    h(
      ".row.spread",
      segments("Part", Object.entries(PARTS).map(([name, [title]]) => [name, title]), part, (name) => choose({ part: name, site: null, quantity: null })),
      h(".row", city, report),
    ),
    writing,
    place,
  );
  return PARTS[part][1](place, choices, choose);
}
