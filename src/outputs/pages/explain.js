"use strict";

const hasPictures = "model" in data;
const state = { schedule: 0, eta: data.eta, stochasticEta: data.eta || 1, taken: 0 };

const fixed = (value, decimals) => value.toFixed(decimals).replace(/^-(?=[0.]+$)/, "");
const runAt = (eta) => data.schedules[state.schedule].runs[data.etas.indexOf(eta)];

// The axes hold every run, so that they stay still while the controls move.
const everyRun = data.schedules.flatMap((schedule) => schedule.runs);
const everyValue = everyRun.flatMap((run) => run.steps.flatMap((step) => [step.x, step.x0, step.next]));
const endTime = Math.min(everyRun[0].steps.at(-1).t - 1, 0);
const times = [everyRun[0].steps[0].t, endTime];

function showPlot(run) {
  const path = (one) => [...one.steps.map((step) => [step.t, step.x]), [endTime, one.end]];
  const estimates = run.steps.map((step) => [step.t, step.x0]);
  const target = times.map((t) => [t, data.target]);
  drawPlot(
    byId("plot"),
    { title: "timestep", reversed: true, whole: true, span: times },
    { title: hasPictures ? "distance" : "value", span: [...everyValue, data.target] },
    [
      { name: hasPictures ? "converged image" : "clean value", points: target, colour: "faint", style: "dashed" },
      ...(state.eta > 0 ? [{ name: "x at eta 0", points: path(runAt(0)), colour: "series-2", style: "dashed" }] : []),
      { points: estimates, colour: "series-1", style: "pale" },
      { points: path(run), colour: "series-0", style: "pale" },
      { name: "x0 estimate", points: estimates.slice(0, state.taken + 1), colour: "series-1", dots: true },
      { name: "x", points: path(run).slice(0, state.taken + 1), colour: "series-0", dots: true },
    ],
  );
}

function showTable(run) {
  const text = (step, key) => (step[key] === null ? "-" : fixed(step[key], key === "t" ? 0 : 4));
  const rows = run.steps.map((step) => data.columns.map(([key]) => text(step, key)));
  fillTable(byId("steps"), data.columns.map(([, title]) => title), rows).forEach((row, index) => {
    if (index === state.taken) row.setAttribute("aria-current", "step");
    if (index > state.taken) row.className = "ahead";
  });
}

function show() {
  const run = runAt(state.eta);
  state.taken = Math.max(0, Math.min(state.taken, run.steps.length));
  const step = run.steps[state.taken];
  byId(state.eta > 0 ? "stochastic" : "deterministic").checked = true;
  byId("eta").value = byId("eta-value").value = state.eta;
  byId("back").ariaDisabled = state.taken === 0;
  byId("forward").ariaDisabled = byId("finish").ariaDisabled = !step;
  byId("position").textContent = `After ${state.taken} of ${run.steps.length} steps${step ? `, at t = ${step.t}` : ""}`;
  byId("x").value = fixed(step ? step.x : run.end, 4);
  byId("end").value = fixed(run.end, 3);
  byId("error").value = fixed(run.error, 3);
  if (hasPictures) {
    byId("state").src = (step ?? run).picture;
    byId("estimate").src = step ? step.x0_picture : run.picture;
  }
  showPlot(run);
  showTable(run);
}

function change(values) {
  Object.assign(state, values);
  if (state.eta > 0) state.stochasticEta = state.eta;
  show();
}

// The slider rests only on the etas that were computed, which need not be evenly spaced.
function connectSlider(slider) {
  slider.addEventListener("input", () => {
    const away = (eta) => Math.abs(eta - slider.value);
    change({ eta: data.etas.reduce((best, eta) => (away(eta) < away(best) ? eta : best)) });
  });
  slider.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowDown: -1, PageDown: -1, ArrowRight: 1, ArrowUp: 1, PageUp: 1 }[event.key];
    if (!move) return;
    event.preventDefault();
    change({ eta: data.etas[data.etas.indexOf(state.eta) + move] ?? state.eta });
  });
}

data.schedules.forEach((schedule, index) => {
  const button = element("input", { type: "radio", name: "schedule" });
  button.checked = index === 0;
  button.addEventListener("change", () => {
    const finished = state.taken === runAt(0).steps.length;
    change({ schedule: index, taken: finished ? Infinity : 0 });
  });
  byId("schedules").append(element("label", {}, button, `${schedule.name} (${schedule.runs[0].steps.length})`));
});
connectSlider(byId("eta"));
byId("deterministic").addEventListener("change", () => change({ eta: 0 }));
byId("stochastic").addEventListener("change", () => change({ eta: state.stochasticEta }));
byId("back").addEventListener("click", () => change({ taken: state.taken - 1 }));
byId("forward").addEventListener("click", () => change({ taken: state.taken + 1 }));
byId("finish").addEventListener("click", () => change({ taken: Infinity }));
byId("controls").addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("keydown", (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (move && !event.altKey && !event.target.matches("input, .scrolls")) change({ taken: state.taken + move });
});
window.addEventListener("resize", () => showPlot(runAt(state.eta)));

byId("about-number").hidden = byId("end-part").hidden = hasPictures;
byId("about-model").hidden = byId("pictures").hidden = !hasPictures;
byId("variance").textContent = data.variance;
if (hasPictures) {
  byId("model").value = data.model;
  byId("x-name").textContent = "x is at a distance of";
  for (const id of ["state", "estimate"]) byId(id).style.width = `min(100%, ${12 * data.count}rem)`;
} else {
  byId("target").value = data.target;
  byId("eps").value = data.eps;
}
show();
