// A run's strip, with the chosen step described below it. The address says which step that is.

class Stepper {
  /** `describe(number)` gives more to show for a step. */
  constructor(run, { describe, sized = false }) {
    Object.assign(this, { run, describe });
    this.strip = new Strip(run, { sized, onChoose: (number) => this.#moveTo(number) });
    this.heading = Object.assign(element("h3"), { tabIndex: -1 });
    this.detail = element("div", "detail");
    this.back = Object.assign(button("button", "\u2190", () => this.#moveTo(this.current - 1)), { ariaLabel: "Previous step" });
    this.forward = Object.assign(button("button", "\u2192", () => this.#moveTo(this.current + 1)), { ariaLabel: "Next step" });
    const key = (name) => element("kbd", "", name);
    const keys = [key("\u2190"), " ", key("\u2192"), " step; with ", key("Shift"), " to the next marked step; ", key("Home"), " ", key("End")];
    const controls = element("div", "controls", this.heading, this.back, this.forward);
    this.root = element("div", "stepper", this.strip.legend(), this.strip.root, controls, this.detail, element("p", "keys", keys));
  }

  show(number) {
    if (number === this.current) return;
    this.current = number;
    // Not `disabled`, which would take the focus from a button that has reached the end.
    this.back.ariaDisabled = String(number === 1);
    this.forward.ariaDisabled = String(number === this.run.steps.length);
    this.strip.select(number);
    this.heading.replaceChildren(this.#title(number));
    this.detail.replaceChildren(...this.describe(number), this.#facts(number));
  }

  /** Scroll as little as shows the step's heading and the start of what follows it. */
  reveal() {
    this.heading.scrollIntoView({ block: "nearest" });
  }

  onKey(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const end = { Home: 1, End: this.run.steps.length }[event.key];
    if (isForeignKey(event) || (!direction && !end)) return;
    event.preventDefault();
    this.#moveTo(end ?? (event.shiftKey ? this.run.nextMarked(this.current, direction) : this.current + direction));
    this.reveal();
  }

  linkTo(number) {
    const { call, title, failed } = this.run.step(number);
    const label = [call ? `call #${call}` : `step ${figure(number)}`, title].filter(Boolean).join(", ");
    const follow = () => {
      address.visit({ step: number });
      this.heading.focus({ preventScroll: true });
      this.reveal();
    };
    return element("span", "", button("link", label, follow), failed && [" ", pill("failed", "error")]);
  }

  #moveTo(number) {
    if (this.run.step(number)) address.amend({ step: number });
  }

  #title(number) {
    const { run } = this;
    const step = run.step(number);
    const [role, change] = [run.roleName(number), run.changes.get(number)];
    const pills = [role && pill(role, run.roleOf(number)), change && pill(change), step.failed && pill("failed", "error")].filter(Boolean);
    const counting = step.call && step.call !== number && run.whole !== false && ", counting messages as well as calls";
    const place = element("small", "dim", `Step ${figure(number)} of ${figure(run.steps.length)}`, counting);
    return element("span", "", step.call && `Call #${step.call} `, step.title, pills.map((each) => [" ", each]), " ", place);
  }

  #facts(number) {
    const step = this.run.step(number);
    const about = [
      !this.run.inferred && step.kind,
      step.tool !== step.title && step.tool,
      step.tokens !== undefined && `${figure(step.tokens)} tokens`,
      step.ms !== undefined && `${figure(step.ms)} ms`,
    ];
    const bySource = Map.groupBy(step.uses ?? [], ([, origin, context]) => `${origin} ${context}`);
    return definitions([
      ...valuesOf(step),
      ["About", about.filter(Boolean).join(", ")],
      ["Uses", step.uses && some([...bySource.values()], (uses) => this.#source(uses))],
      ["Produces", step.produces && [this.#names(step.produces), this.run.inferred && element("span", "dim", ", which later calls send")]],
      ["Repeats", step.repeats && this.linkTo(step.repeats)],
    ]);
  }

  #source(uses) {
    const [[, origin, context]] = uses;
    const from = origin ? [this.run.inferred ? ", first seen in " : " from ", this.linkTo(origin)] : ", which no earlier step produced";
    const aside = context && element("span", "dim", " (context: from step 1 or used all over, so the path leaves it out)");
    return element("div", "", this.#names(uses.map(([fact]) => fact)), from, aside);
  }

  #names(facts) {
    const byName = [...Map.groupBy(facts, (fact) => this.run.nameOfFact(fact))];
    const show = ([name, { length }], at) => [at > 0 && ", ", element("code", "", name), length > 1 && ` (${figure(length)} values)`];
    return element("span", "", some(byName, show));
  }
}

function some(items, show) {
  const rest = items.length - MOST_FACTS_LISTED;
  return [...items.slice(0, MOST_FACTS_LISTED).map(show), rest > 0 && element("div", "dim", `and ${figure(rest)} more`)];
}
