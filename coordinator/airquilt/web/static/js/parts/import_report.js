// What an import would do or has done, and how its columns are read.

import { h } from "../dom.js";
import { capital, count, number, period, quantityName, unit, when } from "../format.js";
import { select } from "../forms.js";
import { forThePage } from "../messages.js";
import { notice, quiet, table } from "../ui.js";

const ROLES = {
  ignore: "Left out", time: "Time", end: "End time", timezone: "Time zone", year: "Year", month: "Month", day: "Day", hour: "Hour", minute: "Minute",
  station: "Station", channel: "Instrument", lat: "Latitude", lon: "Longitude", quantity: "Quantity's name", value: "Value",
  unit: "Unit", period: "Period", quality: "Quality mark", validity: "Valid or not",
};
const GASES = ["no2", "o3", "so2", "co"];
const UNITS = {
  pm1: ["ug/m3"], pm25: ["ug/m3"], pm10: ["ug/m3"], ...Object.fromEntries(GASES.map((gas) => [gas, ["ug/m3", "mg/m3", "ppb", "ppm"]])),
  temperature: ["°C", "°F", "K"], humidity: ["%", "fraction"], pressure: ["hPa", "Pa", "kPa", "mmHg"], light: ["lx"], noise: ["dBA"],
  wind_speed: ["m/s", "km/h", "mph", "kn"], wind_direction: ["degrees"],
};
const CHOICES = [
  ...Object.entries(ROLES),
  ...Object.entries(UNITS).flatMap(([name, units]) => units.map((each) => [`${name} (${each})`, `${quantityName(name)}, ${unit(each)}`])),
];

/** The controls that settle each kind of question. */
export const CONTROLS = {
  timezone: "Time zone", units: "Units", station: "The station's name", quantity: "What every column measures", dates: "Dates",
  decimal: "Decimal mark", stamps: "A time marks its period's", period_s: "A reading covers, seconds", invalid: "Marks that mean invalid",
  short_rows: "Rows that lack cells", encoding: "Text encoding", revise: "Replace earlier values",
};

function asked({ problem: said, option, hint }) {
  const problem = forThePage(said);
  if (option === "columns") return `${problem.replace(/\. If [^.]*$/, "")}. Correct the columns below.`;
  return option ? `${problem}${/\. If [^.]*$/.test(problem) ? ", use" : ". Use"} “${CONTROLS[option]}” ${hint.replace(/^(?!with |in |to |only )/, "with ")}.` : `${problem}.`;
}

function outcome(found) {
  const would = found.preview ? "would be " : "";
  const stations = `${count(found.stations.length, "station")}${found.new_stations.length ? `, ${found.new_stations.length} of them new` : ""}`;
  return [
    `${found.file}:`,
    found.first && `${count(found.added, "value")} ${would}added, and ${number(found.known)} known already. ${period(found.first, found.last)}, from ${stations}.`,
    found.revised + found.withdrawn > 0 && `${count(found.revised, "value")} ${would}revised, and ${number(found.withdrawn)} withdrawn.`,
    (found.described_sites > 0 || !found.first) && `${count(found.described_sites, "stored site")} ${would}given a position or features.`,
  ].filter(Boolean).join(" ");
}

export function described(found) {
  if (found.questions.length) return found.questions.map((question) => notice(asked(question), "bad"));
  return [
    notice(outcome(found)),
    found.quantities.length > 0 && table([["Quantity", (row) => quantityName(row.quantity)], ["Unit", (row) => unit(row.unit)], ["Values", (row) => number(row.values), "number"]], found.quantities),
    found.largest_changes.length > 0 && table([
      ["Largest changes", (row) => `${quantityName(row.quantity)} at ${row.station}, ${when(row.time)}`],
      ["Was", (row) => row.old, "number"], [found.preview ? "Would be" : "Is", (row) => row.new, "number"],
    ], found.largest_changes),
    found.notes.map((note) => quiet(forThePage(note))),
  ];
}

/** Each column with its first cells and its role. `correct` is given a column's key and its new role. */
export function columnRoles(shown, correct) {
  const role = (column) => {
    const own = GASES.includes(column.role) ? `${quantityName(column.role)}, which unit?` : capital(column.role);
    const choices = CHOICES.some(([value]) => value === column.role) ? CHOICES : [[column.role, own], ...CHOICES];
    const onchange = ({ target }) => correct(column.key, target.value);
    return select("", choices, column.role, { ariaLabel: `Role of ${column.heading || column.key}`, onchange, style: { width: "9.5em" } });
  };
  return [
    quiet(`The headings of ${shown.name} are on line ${shown.heading_line}${shown.publisher && `, and it is read as ${shown.publisher}`}.`),
    table([["Column", (column) => column.heading || column.key], ["Is read as", role], ["First rows", (column) => h("span.quiet", column.cells.map((cell) => cell || "–").join(" · "))]], shown.columns),
    shown.more_columns > 0 && quiet(`There are ${count(shown.more_columns, "more column")}.`),
  ];
}
