// Daily means as months of coloured days. Each day opens its map.

import { h } from "../dom.js";
import { DAY, amount } from "../format.js";
import { inkOn } from "../scales.js";
import { link } from "../visit.js";

const say = (date, style) => new Date(date).toLocaleDateString("en-GB", { ...style, timeZone: "UTC" });

export function calendar({ calendar: days, quantity, unit }, scale) {
  const day = ({ date, mean }, at) => {
    const background = mean == null ? "" : scale.colour(mean);
    const title = `${say(date, { dateStyle: "full" })}: ${mean == null ? "too few hours" : amount(mean, unit)}`;
    const style = { background, color: background && inkOn(background), gridColumnStart: at ? "" : ((new Date(date).getUTCDay() + 6) % 7) + 1 };
    const to = new Date(Date.parse(date) + DAY).toISOString().slice(0, 10);
    return h("a", { title, ariaLabel: title, style, tabIndex: -1, href: link("", { quantity, from: date, to }) }, Number(date.slice(8)));
  };
  const months = [...Map.groupBy(days, ({ date }) => date.slice(0, 7)).values()];
  return h(".calendar", months.map((month) => h("div", h("h3", say(month[0].date, { month: "long", year: "numeric" })), h(".month", month.map(day)))));
}
