// Downloads a table, in a format that suits it.

import { download, downloadOnceMade, post } from "../api.js";
import { fill, h } from "../dom.js";
import { check, field, form, select, suggesting, text, time } from "../forms.js";
import { follow } from "../jobs.js";
import { status } from "../status.js";
import { card, quiet } from "../ui.js";

const TABLES = [
  ["hourly", "Hourly values"], ["readings", "Readings, as stored"], ["map", "Maps"],
  ["forecast", "Forecasts"], ["advice", "Advice"], ["alerts", "Alerts"],
];
const STREAMED = [["csv", "CSV"], ["json", "JSON"], ["geojson", "GeoJSON"]];
const WRITTEN = [["xlsx", "Excel, for spreadsheets"], ["parquet", "Parquet"], ["netcdf", "NetCDF", ["hourly", "map"]], ["geotiff", "GeoTIFF", ["map"]]];

export function downloadCard(sites) {
  const [progress, formats] = [h(".stack"), h("div")];
  const leftOut = check("Also the values that are faulty or excluded", "left_out", false);
  const offer = (table) => {
    const choices = [...STREAMED, ...WRITTEN.filter(([, , tables]) => tables?.includes(table) ?? true)];
    const chosen = choices.find(([name]) => name === formats.querySelector("select")?.value) ?? choices[0];
    fill(formats, field("Format", select("format", choices, chosen[0])));
    leftOut.hidden = !["hourly", "readings"].includes(table);
  };
  const fields = h(
    ".fields.two",
    field("What", select("table", TABLES, "hourly", { onchange: ({ target }) => offer(target.value) })),
    formats,
    field("From", time("from")),
    field("To", time("to")),
    field("Site", suggesting("site", sites.map(({ name }) => name), { placeholder: "All" })),
    field("Quantity", text("quantity", { placeholder: "All" })),
  );
  offer("hourly");
  return card("Download", form([fields, leftOut], "Download", async ({ table, left_out: all, ...chosen }) => {
    const [path, values] = [`export/${table}`, { ...chosen, in_use: !all }];
    await follow(progress, post(path, {}, values));
    if (STREAMED.some(([name]) => name === values.format)) return download(path, { ...values, as_is: true });
    fill(progress, h(".working", h("span", { role: "status" }, "Writing the file.")));
    return downloadOnceMade(path, { ...values, as_is: true }).finally(() => fill(progress));
  }), progress, status.credits?.length > 0 && quiet(`If you pass it on, credit: ${status.credits.map(({ text }) => text).join("; ")}.`));
}
