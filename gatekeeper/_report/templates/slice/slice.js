// The slice's page.

function startSlice() {
  const run = new Run(data.run, { mark: "divergence", inferred: data.run.inferred });
  const describe = (number) => (number === run.divergence && data.verdict !== null ? [verdictNode("Verdict", data.verdict, stepper)] : []);
  const stepper = new Stepper(run, { describe, sized: true });
  byId("stepper").append(stepper.root);
  byId("stepper").hidden = false;
  address.follow((place) => stepper.show(numberIn(place.step, run.steps.length, run.divergence ?? 1)));
  document.addEventListener("keydown", (event) => stepper.onKey(event));
}

if (data.run.steps.length) startSlice();
