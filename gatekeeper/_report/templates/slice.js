
if (data.run.steps.length) {
  const judged = (number) => number === data.run.divergence && data.verdict !== null;
  const describe = (number, stepper) => (judged(number) ? [stepper.verdictNode("Verdict", data.verdict)] : []);
  const stepper = new Stepper(data.run, { mark: "divergence", describe, sized: true });
  byId("stepper").append(stepper.root);
  byId("stepper").hidden = false;
  stepper.go(data.run.divergence ?? 1, false);
  document.addEventListener("keydown", (event) => stepper.onKey(event));
}
