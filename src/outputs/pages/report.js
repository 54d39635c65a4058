"use strict";

const nameOf = (row) => (row.plan ? `${row.method} ${row.plan}` : row.method);
const measured = (key) => data.rows.some((row) => row[key] !== null);

function showTable() {
  const columns = [
    ["steps", "Steps", 0],
    ["calls", "Calls", 0],
    ["seconds", "Seconds", 3],
    ["speedup", "Speed-up", 1],
    ["rmse", "RMSE", 4],
    ["frechet_distance", "Fréchet distance", 2],
  ].filter(([key]) => measured(key));
  const cells = (row) => columns.map(([key, , decimals]) => row[key]?.toFixed(decimals) ?? "");
  const titles = columns.map(([, title]) => title);
  fillTable(byId("timing"), ["Sampler", ...titles], data.rows.map((row) => [nameOf(row), ...cells(row)]));
}

// A line for each method, in the same colour in every plot. A row that both grids have is drawn once.
function seriesOf(key) {
  const series = [...new Set(data.rows.map((row) => row.method))].map((method, index) => {
    const rows = data.rows.filter((row) => row.method === method && row[key] > 0 && row.calls > 0);
    const repeats = (row) => rows.find((other) => other.calls === row.calls && other.plan === row.plan) !== row;
    const points = rows.filter((row) => !repeats(row)).map((row) => [row.calls, row[key]]);
    return { name: method, colour: `series-${index % 6}`, dots: true, points: points.sort((a, b) => a[0] - b[0]) };
  });
  return series.filter((one) => one.points.length > 0);
}

const plots = [
  ["seconds", "Time", "seconds"],
  ["rmse", "Distance from the converged image", "RMSE"],
  ["frechet_distance", "Distance from real data", "Fréchet distance"],
]
  .map(([key, heading, title]) => ({ heading, title, series: seriesOf(key), holder: element("figure", { class: "plot" }) }))
  .filter((plot) => plot.series.length > 0);

function showPlots() {
  for (const { holder, title, series } of plots) {
    drawPlot(holder, { title: "network calls", log: true }, { title, log: true }, series);
  }
}

byId("model").textContent = data.model;
byId("method").textContent =
  `Images a row: ${data.rows[0].images}, of seed ${data.settings.seed}. Threads: ${data.threads}. ` +
  `Made by ddim ${data.made_by.version} with the ${data.made_by.engine} engine, ` +
  `in ${data.settings.precision} precision on ${data.made_by.device} (${data.made_by.instruction_set}).`;
for (const [name, picture] of Object.entries(data.grids)) byId(name).src = picture;
showTable();
byId("plots").append(...plots.map((plot) => element("section", {}, element("h2", {}, plot.heading), plot.holder)));
showPlots();
window.addEventListener("resize", showPlots);
