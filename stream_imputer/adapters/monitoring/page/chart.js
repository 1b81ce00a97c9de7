// One gauge's rain per interval, with its fills and their ranges.

import { duration, fill, mm, moment, number, roundUp, svg, words } from "./elements.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [36, 8, 24, 32];
const HOUR_MS = 3_600_000;
const TICK_HOURS = [1, 2, 3, 6, 12, 24, 48, 96, 168];

function describe(day, row) {
  const parts = [`${moment(day.time_ms[row])} UTC`, day.status[row]];
  if (day.rain_mm[row] !== null) parts.push(mm(day.rain_mm[row]));
  if (day.estimate_mm[row] !== null) parts.push(`estimate ${mm(day.estimate_mm[row])}`);
  if (day.high_mm[row] !== null) parts.push(`range ${number(day.low_mm[row], 2)} to ${mm(day.high_mm[row])}`);
  if (day.raw_mm[row] !== null) parts.push(`reported ${mm(day.raw_mm[row])}`);
  return [...parts, ...day.flags[row].map(words)].join(", ");
}

export function summarise(day) {
  const rowsOf = (status) => [...day.status.keys()].filter((row) => day.status[row] === status);
  const total = (rows) => mm(rows.reduce((sum, row) => sum + day.rain_mm[row], 0));
  const [observed, imputed, suspect, missing] = ["observed", "imputed", "suspect", "missing"].map(rowsOf);
  return (
    `In ${duration((day.end_ms - day.start_ms) / 1000)}: ${total(observed)} measured, ${total(imputed)} filled. ` +
    `Intervals: ${observed.length} measured, ${imputed.length} filled, ${suspect.length} suspect, ` +
    `${missing.length} missing.`
  );
}

export function drawChart(canvas, day) {
  const { width, height } = canvas.getBoundingClientRect();
  const [floor, spanMs] = [height - BOTTOM, day.end_ms - day.start_ms];
  const highest = Math.max(0.8, ...day.rain_mm, ...day.high_mm, ...day.estimate_mm);
  const tickMm = roundUp(highest / 5);
  const ticks = Math.ceil(highest / tickMm);
  const x = (ms) => LEFT + ((ms - day.start_ms) / spanMs) * (width - LEFT - RIGHT);
  const y = (depth) => floor - (depth / (ticks * tickMm)) * (floor - TOP);
  const box = (name, left, right, top, bottom, ...children) =>
    svg("rect", { class: name, x: left, y: top, width: Math.max(right - left, 0), height: bottom - top }, ...children);

  const parts = [
    box("provisional", x(Math.max(day.published_ms, day.start_ms)), x(day.end_ms), TOP, floor),
    svg("text", { x: 0, y: 12 }, `mm in ${duration(day.step_ms / 1000)}; times in UTC`),
  ];
  for (let tick = 0; tick <= ticks; tick++) {
    const level = y(tick * tickMm);
    parts.push(svg("line", { x1: LEFT, x2: width - RIGHT, y1: level, y2: level }));
    parts.push(svg("text", { x: LEFT - 6, y: level + 4, "text-anchor": "end" }, number(tick * tickMm, 1)));
  }
  const tickMs = HOUR_MS * (TICK_HOURS.find((hours) => spanMs / (hours * HOUR_MS) < width / 70) ?? 168);
  for (let ms = Math.ceil(day.start_ms / tickMs) * tickMs; ms <= day.end_ms && x(ms) < width - 18; ms += tickMs) {
    const [date, time] = moment(ms).split(" ");
    parts.push(svg("text", { x: x(ms), y: height - 4, "text-anchor": "middle" }, time === "00:00" ? date : time));
  }

  day.time_ms.forEach((ms, row) => {
    const [left, edge] = [x(ms - day.step_ms), x(ms)];
    const right = edge - (edge - left > 4 ? 1 : 0);
    const [status, rain, estimate] = [day.status[row], day.rain_mm[row], day.estimate_mm[row]];
    if (day.high_mm[row] > 0) parts.push(box("range", left, right, y(day.high_mm[row]), y(day.low_mm[row])));
    // A narrower bar leaves the range in view on both sides of a fill.
    const inset = day.high_mm[row] > 0 ? (right - left) / 5 : 0;
    if (rain > 0) parts.push(box(status, left + inset, right - inset, y(rain), floor));
    if (estimate !== null) parts.push(box("estimate", left, right, y(estimate) - 1, y(estimate) + 1));
    // The strip under the axis shows the status of dry intervals too.
    parts.push(box(status, left, edge + 0.3, floor + 4, floor + 10));
    parts.push(box("hover", left, edge, TOP, floor + 10, svg("title", {}, describe(day, row))));
  });
  fill(canvas, parts);
}
