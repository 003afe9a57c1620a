// The slider over the map's hours: solid for the past, and dotted for the forecast.

import { fill, h } from "../dom.js";
import { HOUR, ms, percent, when } from "../format.js";
import { badge, button } from "../ui.js";

/** `onchange` gets a time, or null for the newest hour. `show` takes the answer of /map. */
export function timeline(onchange) {
  let span;
  const hourAt = (time) => (ms(time) - ms(span.first)) / HOUR;
  const oninput = () => {
    const at = slider.valueAsNumber;
    return onchange(at === hourAt(span.now) ? null : ms(span.first) + at * HOUR);
  };
  const slider = h("input", { type: "range", min: 0, ariaLabel: "Hour", oninput });
  const [label, back] = [h("output"), button("Latest", () => onchange(null))];
  const element = h(".timeline", label, slider, back);
  element.style.visibility = "hidden"; // Until it knows its hours.
  const show = (hour) => {
    [span, element.style.visibility] = [hour, ""];
    const ahead = hourAt(hour.time) - hourAt(hour.now);
    Object.assign(slider, { max: hourAt(hour.last), value: hourAt(hour.time), ariaValueText: when(hour.time) });
    slider.style.setProperty("--now", percent(hourAt(hour.now) / (hourAt(hour.last) || 1)));
    fill(label, `${when(hour.time)} `, ahead > 0 && badge("Forecast", "warn"));
    back.disabled = ahead === 0;
  };
  return { element, show };
}
