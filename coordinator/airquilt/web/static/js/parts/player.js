// A slider over a period's hours, which can play them.

import { fill, h } from "../dom.js";
import { HOUR, when } from "../format.js";
import { button } from "../ui.js";
import { pause } from "../visit.js";

const FRAME_S = 0.25;

/** `draw(time)` resolves to whether that hour could be drawn. Only one is under way, and the newest wish follows it. */
export function player(start, end, draw) {
  const last = Math.round((end - start) / HOUR) - 1;
  let [playing, drawing] = [null, null];
  const label = h("output");
  const slider = h("input", { type: "range", min: 0, max: last, ariaLabel: "Hour", oninput: () => stop() ?? show() });
  const play = button("Play", () => (playing ? stop() : run()));
  const time = () => start + slider.valueAsNumber * HOUR;
  slider.style.setProperty("--now", "100%");

  function show(at = time()) {
    slider.value = Math.floor((at - start) / HOUR);
    fill(label, slider.ariaValueText = when(time(), "full"));
    drawing ??= (async () => {
      let [drawn, done] = [];
      while (drawn !== time()) done = await draw(drawn = time());
      return done;
    })().finally(() => { drawing = null; });
    return drawing;
  }

  function stop() {
    [playing, play.textContent] = [null, "Play"];
  }

  /** From the next hour or, at the end, from the first. */
  async function run() {
    const mine = {};
    [playing, play.textContent] = [mine, "Pause"];
    for (let at = slider.valueAsNumber === last ? start : time() + HOUR; playing === mine && at < end; at += HOUR) {
      const [drawn] = await Promise.all([show(at), pause(FRAME_S)]);
      if (!drawn) break;
    }
    if (playing === mine) stop();
  }

  return { element: h(".timeline", label, slider, play), show, run };
}
