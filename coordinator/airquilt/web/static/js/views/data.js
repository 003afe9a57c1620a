// Files in and out, and the comparison of methods.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { field, file, form } from "../forms.js";
import { followUpload } from "../jobs.js";
import { forgetStreets } from "../map/network.js";
import { downloadCard } from "../parts/download.js";
import { evaluationCard } from "../parts/evaluation.js";
import { importCard } from "../parts/importer.js";
import { may, refreshStatus, status } from "../status.js";
import { card, heading, notice, quiet } from "../ui.js";
import { link } from "../visit.js";

export default async function data(root) {
  const [importing, sites] = await Promise.all([importCard(), get("sites")]);
  fill(
    root,
    heading("Data", null, h("a.button", { href: link("feeds") }, "Public sensors and weather")),
    may("admin")
      ? h(".columns.halves", h(".stack", importing), h(".stack", downloadCard(sites), streetsCard()))
      : h(".columns.halves", importing, downloadCard(sites)),
    status.nodes > 0 && await evaluationCard(),
  );
}

function streetsCard() {
  const progress = h(".stack");
  return card(
    "Streets and land use",
    quiet(`An OpenStreetMap extract of your city gives the map its streets, and improves its estimates.${status.streets ? " A new one replaces the one in use." : ""}`),
    form(field("Extract, as .osm.pbf or .osm", file("file", { required: true })), "Use it", async (values) => {
      const { result } = await followUpload(progress, "landuse", values);
      forgetStreets();
      await refreshStatus(); // It says whether maps have streets.
      fill(progress, notice(result.summary));
    }),
    progress,
  );
}
