// uPlot with the page's look: it fits its element, and has a tip under the pointer and a key.

import { fill, h } from "../dom.js";
import { DAY, HOUR, number, when, zone } from "../format.js";

export const INK = { main: "#14706b", other: "#a9b4b7", second: "#c77700", dark: "#1d2a2e", bad: "#b3261e" };
export const WASH = { main: "#14706b22", flagged: "#e8952f30", unconfirmed: "#2f7fe826", excluded: "#5b6a6f2b" };

const WHOLE_STEPS = Array.from({ length: 12 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();
const FONT = `12px ${getComputedStyle(document.body).fontFamily}`;
const AXIS = { stroke: "#5b6a6f", font: FONT, labelFont: FONT, ticks: { show: false }, grid: { stroke: "#edf0ef", width: 1 } };

/**
 * `lines` have {values, label, colour} and may have `width`, `dashed`, `dots`, `keyed: false`,
 * and `low` and `high` for a band. Times in `x` are milliseconds; with `xLabel`, x is a plain number, or a place in `xNames`.
 * `yWidth` is the least room for y labels, in characters, to line charts up.
 * `shades` have {from, to, colour, label}. `onselect(from, to)` lets the user drag over a period,
 * and returns the one that is then selected. `selected` is one from the start.
 */
export function plot({ x, lines, label, height = 260, shades = [], selected, onselect, xLabel, xNames, yWidth = 3, format = number }) {
  const [tip, canvas] = [h(".tip", { hidden: true }), h("div", { role: "img", ariaLabel: label, style: { height: `${height}px` } })];
  const element = h(".chart", canvas, tip, keyOf(lines, shades));
  const { data, series, bands } = laidOut(x, lines);
  const options = {
    height, series, bands, ms: 1, padding: [10, 20, 0, 0], legend: { show: false },
    tzDate: (time) => uPlot.tzDate(new Date(time), zone),
    scales: { x: xLabel ? { time: false } : { time: true, ...(x.length === 1 && { range: [x[0] - HOUR / 2, x[0] + HOUR / 2] }) } },
    cursor: { y: false, points: { show: false }, drag: { x: Boolean(onselect), setScale: false, dist: 4 } },
    axes: [
      xLabel
        ? { ...AXIS, size: 28, label: xLabel, labelSize: 18, ...(xNames && { space: 34, values: (_, ticks) => ticks.map((tick) => xNames[tick]) }), incrs: x.every(Number.isInteger) ? WHOLE_STEPS : undefined }
        : { ...AXIS, size: 28, space: 64, values: timeTicks },
      { ...AXIS, size: (_, labels) => 10 + 7 * Math.max(yWidth, ...(labels ?? []).map(({ length }) => length)), gap: 4, values: (_, ticks) => ticks.map((tick) => format(tick)) },
    ],
    hooks: {
      drawClear: [(chart) => shade(chart, shades)],
      setCursor: [(chart) => showTip(chart, tip, x, lines, shades, xLabel, xNames, format)],
      setSelect: [(chart) => {
        const { left, width } = chart.select;
        if (width) showSelection(chart, selected = onselect(chart.posToVal(left, "x"), chart.posToVal(left + width, "x")));
      }],
      draw: [(chart) => selected && showSelection(chart, selected)],
    },
  };
  let chart;
  const resizing = new ResizeObserver(([{ contentRect: { width } }]) => {
    if (chart && !element.isConnected) {
      resizing.disconnect();
      chart.destroy();
    } else if (chart) chart.setSize({ width, height });
    else if (width) chart = new uPlot({ ...options, width }, data, canvas);
  });
  resizing.observe(canvas);
  return element;
}

function showSelection(chart, { from, to } = { from: 0, to: 0 }) {
  const [left, right] = [from, to].map((time) => Math.min(Math.max(chart.valToPos(time, "x"), 0), chart.over.clientWidth));
  chart.setSelect({ left, top: 0, width: right - left, height: chart.over.clientHeight }, false);
}

function laidOut(x, lines) {
  const [data, series, bands] = [[x], [{}], []];
  for (const { values, colour, width = 2, dashed, dots, low, high } of lines.toReversed()) {
    if (low) {
      bands.push({ series: [data.length, data.length + 1], fill: WASH.main });
      data.push(high, low);
      series.push(...[0, 1].map(() => ({ stroke: "transparent", points: { show: false } })));
    }
    // A value with a gap on either side would draw no line, so it gets a dot.
    const alone = values.flatMap((value, at) => (value != null && values[at - 1] == null && values[at + 1] == null ? [at] : []));
    const points = { show: Boolean(dots), size: dots || 2 + width, width: 0, fill: colour, filter: dots ? null : () => alone };
    data.push(values);
    series.push({ stroke: colour, width, dash: dashed ? [5 * devicePixelRatio, 4 * devicePixelRatio] : [], points, ...(!width && { paths: () => null }) });
  }
  return { data, series, bands };
}

function timeTicks(_chart, ticks, _axis, _space, step) {
  const style = (tick) => (step >= 300 * DAY ? "date" : step >= DAY || when(tick, "clock") === "00:00" ? "day" : "clock");
  return ticks.map((tick) => when(tick, style(tick)));
}

function shade(chart, shades) {
  const { ctx, bbox } = chart;
  const place = (time) => Math.min(Math.max(chart.valToPos(time, "x", true), bbox.left), bbox.left + bbox.width);
  ctx.save();
  for (const { from, to, colour } of shades) {
    ctx.fillStyle = colour;
    ctx.fillRect(place(from), bbox.top, place(to) - place(from), bbox.height);
  }
  ctx.restore();
}

function showTip(chart, tip, x, lines, shades, xLabel, xNames, format) {
  const { idx: at, left } = chart.cursor;
  tip.hidden = at == null;
  if (tip.hidden) return;
  const rows = lines.filter(({ values }) => values[at] != null).map(({ label, name = label, values, low, high }) => (
    h("div", h("b", format(values[at]), low?.[at] != null && ` (${format(low[at])} to ${format(high[at])})`), name)
  ));
  const over = shades.find(({ from, to }) => from <= x[at] && x[at] < to);
  fill(tip, h(".quiet", xNames?.[at] ?? (xLabel ? `${xLabel}: ${number(x[at])}` : when(x[at])), over && ` · ${over.detail ?? over.label}`), rows);
  const [here, room] = [left + chart.over.offsetLeft, chart.width];
  tip.style.left = `${Math.max(0, here > room / 2 ? here - tip.offsetWidth - 12 : here + 12)}px`;
}

function keyOf(lines, shades) {
  const signs = new Map();
  for (const { label, colour, dashed, keyed = true, width } of lines) {
    if (keyed) signs.set(label, width === 0 ? h("i.area", { style: { background: colour } }) : h(`i.line.${dashed ? "dashed" : ""}`, { style: { color: colour } }));
  }
  if (lines.some(({ low }) => low)) signs.set("90% interval", h("i.area", { style: { background: WASH.main } }));
  for (const { label, colour } of shades) signs.set(label, h("i.area", { style: { background: colour } }));
  return signs.size > 1 && h(".key", [...signs].map(([label, sign]) => h("span", sign, label)));
}
