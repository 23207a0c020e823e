
// A long run is drawn one stretch at a time.
const MOST_STEPS_DRAWN = 200;
const MOST_STEPS_TITLED = 14;
const MOST_FACTS_LISTED = 30;
const SVG = "http://www.w3.org/2000/svg";

/** A run as a strip of steps, with the chosen step described below it. */
class Stepper {
  /**
   * `mark` names the divergence. `changes` maps steps to the kind of change that they have.
   * `describe(number, stepper)` gives more to show for a step. With `sized`, a bar's height is its tokens.
   */
  constructor(run, { mark, changes = new Map(), describe, sized = false }) {
    Object.assign(this, { run, mark, changes, describe });
    this.steps = run.steps.map((position) => data.steps[position]);
    this.path = new Set(run.path);
    this.mostTokens = sized ? this.steps.reduce((most, step) => Math.max(most, step.tokens ?? 0), 0) : 0;
    this.drawn = new Map();
    this.arcs = document.createElementNS(SVG, "svg");
    this.arcs.classList.add("arcs");
    this.arcs.setAttribute("preserveAspectRatio", "none");
    this.arcs.ariaHidden = "true";
    this.list = Object.assign(element("div", "steps"), { role: "listbox", ariaLabel: "Steps", ariaOrientation: "horizontal" });
    this.track = element("div", "track-of-steps", this.arcs, this.list);
    this.track.classList.toggle("sized", this.mostTokens > 0);
    this.track.classList.toggle("titled", this.steps.length <= MOST_STEPS_TITLED);
    this.strip = element("div", "strip", this.track);
    this.heading = element("h3");
    this.detail = element("div", "detail");
    this.back = Object.assign(button("button", "\u2190", () => this.go(this.current - 1)), { ariaLabel: "Previous step" });
    this.forward = Object.assign(button("button", "\u2192", () => this.go(this.current + 1)), { ariaLabel: "Next step" });
    const key = (name) => element("kbd", "", name);
    const keys = [key("\u2190"), " ", key("\u2192"), " step; with ", key("Shift"), " to the next marked step; ", key("Home"), " ", key("End")];
    const controls = element("div", "controls", this.heading, this.back, this.forward);
    this.root = element("div", "stepper", this.legend(), this.strip, controls, this.detail, element("p", "keys", keys));
  }

  go(wanted, focus = true) {
    const number = (this.current = Math.min(Math.max(wanted, 1), this.steps.length));
    const neighbours = [Math.max(number - 1, 1), Math.min(number + 1, this.steps.length)];
    if (!neighbours.every((each) => this.drawn.has(each))) this.drawAround(number);
    for (const [each, node] of this.drawn) {
      node.ariaSelected = String(each === number);
      node.tabIndex = each === number ? 0 : -1;
    }
    this.back.disabled = number === 1;
    this.forward.disabled = number === this.steps.length;
    this.drawArcs();
    this.describeStep(number);
    const node = this.drawn.get(number);
    this.strip.scrollLeft = node.offsetLeft + (node.offsetWidth - this.strip.clientWidth) / 2;
    if (focus) node.focus({ preventScroll: true });
  }

  onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const end = { Home: 1, End: this.steps.length }[event.key];
    if (!direction && !end) return;
    event.preventDefault();
    this.go(end ?? (event.shiftKey ? this.nextMarked(direction) : this.current + direction));
  }

  nextMarked(direction) {
    for (let number = this.current + direction; this.steps[number - 1]; number += direction) {
      if (["path", "divergence"].includes(this.roleOf(number)) || this.changes.has(number)) return number;
    }
    return this.current;
  }

  roleOf(number) {
    if (number === this.run.divergence) return "divergence";
    if (this.path.has(number)) return "path";
    return this.run.window && number > this.run.window[0] && number < this.run.window[1] ? "bystander" : "outside";
  }

  roleName(number) {
    return { divergence: this.mark, path: "on the path", bystander: "bystander" }[this.roleOf(number)];
  }

  legend() {
    const entry = (className, text) => element("li", "", element("span", className), text);
    const [first, last] = this.run.window ?? [];
    return element(
      "ul", "legend",
      first && [entry("swatch divergence", this.mark), entry("swatch path", "path"), entry("swatch bystander", "bystander")],
      first && entry("swatch window", first === last ? `window: step ${figure(last)}` : `window: steps ${figure(first)} to ${figure(last)}`),
      [...new Set(this.changes.values())].map((change) => entry(`dot ${change}`, change)),
      this.mostTokens > 0 && element("li", "", `bar height: tokens, up to ${figure(this.mostTokens)}`),
    );
  }

  drawAround(number) {
    const count = Math.min(this.steps.length, MOST_STEPS_DRAWN);
    const first = Math.min(Math.max(number - MOST_STEPS_DRAWN / 2, 1), this.steps.length - count + 1);
    this.drawn = new Map(Array.from({ length: count }, (_, at) => [first + at, this.stepNode(first + at)]));
    this.list.replaceChildren(...this.drawn.values());
    this.track.style.setProperty("--steps", count * Math.max(1, String(first + count).length / 3));
    this.arcs.setAttribute("viewBox", `${first - 0.5} 0 ${count} 1`);
  }

  stepNode(number) {
    const step = this.steps[number - 1];
    const change = this.changes.get(number);
    const well = element("div", "well", change && element("span", `dot ${change}`), element("span", "bar"));
    well.style.setProperty("--size", this.mostTokens ? (step.tokens ?? 0) / this.mostTokens : step.kind === "message" ? 0.4 : 1);
    // Tool names may wrap after an underscore.
    const words = this.steps.length <= MOST_STEPS_TITLED && (step.title ?? "").slice(0, 80).split(/(?<=_)/);
    const name = words && element("span", "name", words.map((word) => [word, element("wbr")]));
    const node = element("div", `step ${this.roleOf(number)}`, well, element("span", "number", String(number)), name);
    node.classList.toggle("opens", number === this.run.window?.[0]);
    const label = [`Step ${number}`, step.title, this.roleName(number), change].filter(Boolean).join(", ");
    return Object.assign(node, { role: "option", title: label, ariaLabel: label, onclick: () => this.go(number) });
  }

  /** The steps that one draws on, each with whether it gives only context. */
  inputsOf(number) {
    const inputs = new Map();
    for (const [, origin, context] of this.steps[number - 1].uses ?? []) {
      if (origin) inputs.set(origin, context && inputs.get(origin) !== false);
    }
    for (const origin of number === this.run.divergence ? this.run.reliedOn : []) inputs.set(origin, false);
    return [...inputs].slice(-MOST_FACTS_LISTED);
  }

  drawArcs() {
    this.arcs.replaceChildren();
    for (const number of this.drawn.keys()) {
      const current = number === this.current;
      if (!current && !["path", "divergence"].includes(this.roleOf(number))) continue;
      for (const [origin, context] of this.inputsOf(number)) {
        if (context && !current) continue;
        const top = 0.6 - 0.85 * Math.min(1, Math.sqrt((number - origin) / this.drawn.size));
        const arc = document.createElementNS(SVG, "path");
        arc.setAttribute("d", `M${origin} 1C${origin} ${top} ${number} ${top} ${number} 1`);
        arc.classList.toggle("current", current);
        arc.classList.toggle("context", context);
        this.arcs.append(arc);
      }
    }
  }

  describeStep(number) {
    const step = this.steps[number - 1];
    const role = this.roleName(number);
    const change = this.changes.get(number);
    const pills = [role && pill(role, this.roleOf(number)), change && pill(change), step.failed && pill("failed", "error")].filter(Boolean);
    const place = element("span", "dim", `Step ${figure(number)} of ${figure(this.steps.length)}`);
    this.heading.replaceChildren(place, " ", step.title ?? "", ...pills.flatMap((each) => [" ", each]));
    const about = [
      step.call ? `call #${step.call}` : step.kind,
      step.tool !== step.title && step.tool,
      step.tokens !== undefined && `${figure(step.tokens)} tokens`,
      step.ms !== undefined && `${figure(step.ms)} ms`,
    ];
    const names = (facts) => some(facts, (fact, at) => [at > 0 && ", ", element("code", "", fact)]).flat();
    const bySource = Map.groupBy(step.uses ?? [], ([, origin, context]) => `${origin} ${context}`);
    const source = (uses) => {
      const [[, origin, context]] = uses;
      const from = origin ? [" from ", this.linkTo(origin)] : ", which no earlier step produced";
      return element("div", "", names(uses.map(([fact]) => fact)), from, context && element("span", "dim", " (context, not followed)"));
    };
    const facts = definitions([
      ["Kind", about.filter(Boolean).join(", ")],
      ["Uses", step.uses && some([...bySource.values()], source)],
      ["Produces", step.produces && names(step.produces)],
      ["Repeats", step.repeats && this.linkTo(step.repeats)],
      ...valuesOf(step),
    ]);
    this.detail.replaceChildren(...this.describe(number, this), facts);
  }

  linkTo(number, label = `step ${figure(number)}`) {
    const title = this.steps[number - 1].title;
    return button("link", title ? `${label}, ${title}` : label, () => this.go(number));
  }

  /** One policy's verdict, with a link for each gate that it consulted. */
  verdictNode(title, position) {
    const verdict = data.verdicts[position];
    const top = data.links[verdict.chain];
    const links = (top.inner ?? []).map((inner) => data.links[inner]);
    const deciding = links.find((link) => link.gate === top.gate && link.rule === top.rule && link.outcome === top.outcome);
    const chain = links.map((link) => this.linkNode(link, link === deciding));
    return element(
      "section", `side ${verdict.action}`,
      element("h4", "", title, element("span", "", verdict.error && [pill("gate crashed", "error"), " "], pill(verdict.action))),
      element("p", "", verdict.gate && [element("b", "", verdict.gate), ": "], verdict.reason),
      definitions([["Rewrites", verdict.changed], ...valuesOf(verdict)]),
      chain.length > 0 && element("ul", "chain", chain),
    );
  }

  linkNode(link, decides) {
    if (link.ref) return element("li", "", "relies on ", link.ref);
    if (link.call) {
      this.stepOfCall ??= new Map(this.steps.map((step, at) => [step.call, at + 1]));
      const number = this.stepOfCall.get(link.call);
      return element("li", "", "relies on ", number ? this.linkTo(number) : `call #${link.call}`);
    }
    const quiet = link.gate && ["allow", "skipped"].includes(link.outcome);
    const details = [!quiet && link.gate && link.rule, !quiet && !decides && link.reason, link.evidence, link.numbers].filter(Boolean);
    return element(
      "li", decides && "decides",
      link.gate ? element("b", "", link.gate) : element("code", "", link.rule), " ",
      link.outcome && pill(link.outcome),
      link.source && element("code", "source dim", link.source),
      details.length > 0 && element("div", "dim", details.join(" \u00b7 ")),
      link.inner && element("ul", "chain", link.inner.map((inner) => this.linkNode(data.links[inner]))),
    );
  }
}

function some(items, show) {
  const rest = items.length - MOST_FACTS_LISTED;
  return [...items.slice(0, MOST_FACTS_LISTED).map(show), rest > 0 && element("div", "dim", `and ${figure(rest)} more`)];
}

function valuesOf(record) {
  return (record.values ?? []).map(([label, text]) => [label, element("pre", "", text)]);
}

function definitions(entries) {
  const filled = entries.filter(([, content]) => content);
  return element("dl", "facts", filled.map(([term, content]) => [element("dt", "", term), element("dd", "", content)]));
}
