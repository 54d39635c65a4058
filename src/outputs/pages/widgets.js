"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

/** Strings among the children become text, never markup. */
function element(name, attributes = {}, ...children) {
  const drawn = ["svg", "g", "line", "polyline", "circle", "text"].includes(name);
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children);
  return node;
}

/** Returns the rows of the body. */
function fillTable(table, titles, rows) {
  const head = element("tr", {}, ...titles.map((title) => element("th", { scope: "col" }, title)));
  const body = rows.map((cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell))));
  table.replaceChildren(element("thead", {}, head), element("tbody", {}, ...body));
  return body;
}

function roundTicks(low, high, whole) {
  const rough = Math.max((high - low) / 6, whole ? 1 : 0);
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function logTicks(low, high) {
  const ticks = [];
  for (let power = Math.floor(low); power <= high; power++) {
    for (const n of high - low > 2.5 ? [1] : [1, 2, 5]) ticks.push(n * 10 ** power);
  }
  const inside = ticks.filter((tick) => Math.log10(tick) >= low && Math.log10(tick) <= high);
  return inside.length > 1 ? inside : roundTicks(10 ** low, 10 ** high);
}

/** Maps an axis's values, with a margin, to the pixels from `start` to `end`. */
function scale(axis, values, start, end) {
  const warp = axis.log ? Math.log10 : (value) => value;
  const least = warp(values.reduce((a, b) => Math.min(a, b)));
  const most = warp(values.reduce((a, b) => Math.max(a, b)));
  const margin = most - least > 1e-6 * Math.abs(most) ? (most - least) / 20 : Math.max(Math.abs(most) / 10, 0.5);
  const [low, high] = [least - margin, most + margin];
  if (axis.reversed) [start, end] = [end, start];
  return {
    place: (value) => start + ((warp(value) - low) / (high - low)) * (end - start),
    ticks: (axis.log ? logTicks(low, high) : roundTicks(low, high, axis.whole)).map((tick) => +tick.toPrecision(6)),
  };
}

/**
 * An axis has a `title`, and may be `log`, `whole` or `reversed`, or have the `span` of values to make room for.
 * A series has `points` and a `colour`, and may have a `name`, a `style` and `dots`.
 */
function drawPlot(holder, xAxis, yAxis, series) {
  const [width, height, left, bottom] = [holder.clientWidth, 270, 58, 228];
  const points = series.flatMap((one) => one.points);
  const x = scale(xAxis, xAxis.span ?? points.map((point) => point[0]), left, width - 12);
  const y = scale(yAxis, yAxis.span ?? points.map((point) => point[1]), bottom, 6);
  const svg = element("svg", { width, height, role: "img", "aria-label": `${yAxis.title} against ${xAxis.title}` });
  const label = (text, attributes) => element("text", { "text-anchor": "middle", ...attributes }, String(text));
  for (const tick of x.ticks) {
    const at = x.place(tick);
    svg.append(element("line", { x1: at, x2: at, y1: 6, y2: bottom }), label(tick, { x: at, y: bottom + 16 }));
  }
  for (const tick of y.ticks) {
    const at = y.place(tick);
    svg.append(element("line", { x1: left, x2: width - 12, y1: at, y2: at }));
    svg.append(label(tick, { x: left - 5, y: at + 4, "text-anchor": "end" }));
  }
  svg.append(label(xAxis.title, { x: (left + width) / 2, y: height - 5 }));
  svg.append(label(yAxis.title, { transform: `translate(12 ${bottom / 2}) rotate(-90)` }));

  const key = element("div", { class: "key" });
  for (const one of series) {
    const placed = one.points.map(([a, b]) => [x.place(a), y.place(b)]);
    const dots = (one.dots ? placed : []).map(([cx, cy]) => element("circle", { cx, cy, r: placed.length > 25 ? 2 : 4 }));
    const style = `color: var(--${one.colour})`;
    svg.append(element("g", { class: one.style ?? "", style }, element("polyline", { points: placed.join(" ") }), ...dots));
    if (one.name) key.append(element("span", { style }, `${one.style === "dashed" ? "- -" : "●"} ${one.name}`));
  }
  holder.replaceChildren(svg, key);
}
