// Plots in SVG. Positions across are percentages, so that text keeps its size at every width.

import { shape } from "./dom.js";

const [TOP, BOTTOM, LABELS, ROW] = [10, 150, 22, 44];

const across = (share) => `${100 * share}%`;
const text = (x, y, words, more = {}) => shape("text", { x, y, ...more }, words);
const line = (x1, y1, x2, y2, kind) => shape("line", { x1, y1, x2, y2, class: kind });
const tip = (words) => shape("title", {}, words);

const plot = (kind, label, height, marks) =>
  shape("svg", { class: kind, role: "img", "aria-label": label, height: height + LABELS }, ...marks.filter(Boolean));

const ends = (y, first, last) => [
  text(0, y + LABELS - 4, first),
  last !== first && text("100%", y + LABELS - 4, last, { "text-anchor": "end" }),
];

// Half of the result is a round whole number too.
function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return unit * [2, 4, 6, 8, 10].find((step) => step * unit >= value);
}

// A point has a `time` and a `text` in words, and a `value` that is null where there is none.
function overTime(label, points, most, format, draw) {
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * value) / most;
  const grid = [0, most / 2, most].flatMap((value) => [
    line(0, y(value), "100%", y(value), "grid"),
    text(-6, y(value) + 4, format(value), { "text-anchor": "end" }),
  ]);
  const marks = points.flatMap((point, at) => (point.value === null ? [] : draw(point, at, y)));
  return plot("series", label, BOTTOM, [...grid, ...marks, ...ends(BOTTOM, points[0].time, points.at(-1).time)]);
}

export function countPlot(label, points) {
  const [most, slot] = [roundedUp(Math.max(...points.map(({ value }) => value))), 1 / points.length];
  const width = Math.min(0.8 * slot, 0.1);
  const format = (value) => value.toLocaleString("en", { notation: "compact" });
  return overTime(label, points, most, format, ({ time, text: words, value }, at, y) => {
    const x = across((at + 0.5) * slot - width / 2);
    const box = { x, y: y(value), width: across(width), height: y(0) - y(value) };
    return shape("rect", box, tip(`${time}: ${words}`));
  });
}

export function sharePlot(label, points) {
  const x = (at) => across((at + 0.5) / points.length);
  return overTime(label, points, 1, across, ({ time, text: words, value }, at, y) => {
    const next = points[at + 1]?.value ?? null;
    const dot = shape("circle", { cx: x(at), cy: y(value), r: points.length > 40 ? 2 : 4 }, tip(`${time}: ${words}`));
    return [next !== null && line(x(at), y(value), x(at + 1), y(next), "trend"), dot];
  });
}

// Each row has its name above a rule, on which `draw` puts its marks.
function inRows(label, rows, draw, below) {
  const marks = rows.flatMap((row, at) => {
    const y = ROW * at + 28;
    return [text(0, y - 14, row.name, { class: "name" }), line(0, y, "100%", y, "grid"), ...draw(row, y)];
  });
  return plot("rows", label, ROW * rows.length - 8, [...marks, ...below(ROW * rows.length - 8)]);
}

// A row has a `name`, a `text`, and a `value`, a `low` and a `high` that may be null. None is below -1.
export function intervalPlot(label, rows, format) {
  const sizes = rows.flatMap(({ value, low, high }) => [value, low, high].map(Math.abs));
  const reach = roundedUp(100 * Math.max(0.1, ...sizes)) / 100;
  const least = -Math.min(reach, 1);
  const x = (value) => across((value - least) / (reach - least));
  const draw = ({ value, low, high, text: words }, y) => [
    text("100%", y - 14, words, { "text-anchor": "end" }),
    line(x(0), y - 9, x(0), y + 9, "zero"),
    low !== null && line(x(low), y, x(high), y, "interval"),
    value !== null && shape("circle", { cx: x(value), cy: y, r: 5, class: low === null ? "hollow" : "" }),
  ];
  const zero = (y) => text(x(0), y + LABELS - 4, "0", { "text-anchor": "middle" });
  // On a long axis, the label of the left end would run into that of zero.
  return inRows(label, rows, draw, (y) => [...ends(y, reach > 4 ? "" : format(least), format(reach)), zero(y)]);
}

// An event has a `kind`, which gives its row, a `time` in milliseconds, and a `text`.
export function eventPlot(label, events, format) {
  const times = events.map(({ time }) => time);
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const x = (time) => across(last > first ? 0.02 + (0.96 * (time - first)) / (last - first) : 0.02);
  const rows = [...new Set(events.map(({ kind }) => kind))].map((name) => ({ name }));
  const draw = ({ name }, cy) =>
    events
      .filter(({ kind }) => kind === name)
      .map((each) => shape("circle", { cx: x(each.time), cy, r: 5 }, tip(each.text)));
  return inRows(label, rows, draw, (y) => ends(y, format(first), format(last)));
}
