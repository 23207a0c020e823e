// A run's steps, and the part that each plays in its divergence.

const MOST_FACTS_LISTED = 30;

class Run {
  /** `mark` names the divergence. `changes` maps steps to the kind of change that they have. */
  constructor(record, { mark, changes = new Map(), inferred }) {
    Object.assign(this, record, { mark, changes, inferred });
    this.steps = record.steps.map((position) => data.steps[position]);
    this.path = new Set(record.path);
    this.stepOfCall = new Map(this.steps.map((step, at) => [step.call, at + 1]));
  }

  step(number) {
    return this.steps[number - 1];
  }

  roleOf(number) {
    if (number === this.divergence) return "divergence";
    if (this.path.has(number)) return "path";
    return this.window && number > this.window[0] && number < this.window[1] ? "bystander" : "outside";
  }

  roleName(number) {
    return { divergence: this.mark, path: "on the path", bystander: "bystander" }[this.roleOf(number)];
  }

  isTraced(number) {
    return number === this.divergence || this.path.has(number);
  }

  /** The nearest step in that direction that is on the path or changes. */
  nextMarked(from, direction) {
    for (let number = from + direction; this.step(number); number += direction) {
      if (this.isTraced(number) || this.changes.has(number)) return number;
    }
    return from;
  }

  /** The steps that one draws on, each with whether it gives only context. */
  inputsOf(number) {
    const inputs = new Map();
    for (const [, origin, context] of this.step(number).uses ?? []) {
      if (origin) inputs.set(origin, context && inputs.get(origin) !== false);
    }
    for (const origin of number === this.divergence ? this.reliedOn : []) inputs.set(origin, false);
    return [...inputs].slice(-MOST_FACTS_LISTED);
  }

  /** An inferred fact is PARAMETER@STEP, or PARAMETER@STEP.2 for a second one. A reader needs only the parameter. */
  nameOfFact(fact) {
    return this.inferred ? fact.replace(/@[\d.]+$/, "") : fact;
  }
}
