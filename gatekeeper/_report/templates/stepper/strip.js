// A run as a row of bars, with arcs to the steps that each draws on.

// A long run is drawn one stretch at a time.
const MOST_STEPS_DRAWN = 200;
const MOST_STEPS_TITLED = 14;
const SVG = "http://www.w3.org/2000/svg";
const SPEAKERS = { "user message": "user", "assistant message": "agent", "system message": "sys" };

class Strip {
  #drawn = new Map();

  /** With `sized`, a bar's height is its tokens. */
  constructor(run, { sized, onChoose }) {
    Object.assign(this, { run, onChoose });
    this.mostTokens = sized ? run.steps.reduce((most, step) => Math.max(most, step.tokens ?? 0), 0) : 0;
    this.titled = run.steps.length <= MOST_STEPS_TITLED;
    this.arcs = document.createElementNS(SVG, "svg");
    this.arcs.classList.add("arcs");
    this.arcs.setAttribute("preserveAspectRatio", "none");
    this.arcs.ariaHidden = "true";
    this.list = Object.assign(element("div", "steps"), { role: "listbox", ariaLabel: "Steps", ariaOrientation: "horizontal" });
    this.track = element("div", "track-of-steps", this.arcs, this.list);
    this.track.classList.toggle("sized", this.mostTokens > 0);
    this.track.classList.toggle("titled", this.titled);
    this.root = element("div", "strip", this.track);
  }

  select(number) {
    const hadFocus = this.root.contains(document.activeElement);
    const neighbours = [Math.max(number - 1, 1), Math.min(number + 1, this.run.steps.length)];
    if (!neighbours.every((each) => this.#drawn.has(each))) this.#drawAround(number);
    for (const [each, node] of this.#drawn) {
      node.ariaSelected = String(each === number);
      node.tabIndex = each === number ? 0 : -1;
    }
    this.#drawArcs(number);
    const node = this.#drawn.get(number);
    this.root.scrollLeft = node.offsetLeft + (node.offsetWidth - this.root.clientWidth) / 2;
    if (hadFocus) node.focus({ preventScroll: true });
  }

  legend() {
    const entry = (className, name, meaning) => element("li", "", element("span", className), element("span", "", element("b", "", name), meaning && `: ${meaning}`));
    const [first, last] = this.run.window ?? [];
    return element(
      "ul", "legend",
      first && [
        entry("swatch divergence", this.run.mark),
        entry("swatch path", "path", "leads to it"),
        entry("swatch bystander", "bystander", "in between, and plays no part"),
        entry("swatch window", "window", first === last ? `step ${figure(last)}` : `steps ${figure(first)} to ${figure(last)}`),
      ],
      [...new Set(this.run.changes.values())].map((change) => entry(`dot ${change}`, change)),
      this.mostTokens > 0 && element("li", "", `bar height: tokens, up to ${figure(this.mostTokens)}`),
    );
  }

  #drawAround(number) {
    const count = Math.min(this.run.steps.length, MOST_STEPS_DRAWN);
    const first = Math.min(Math.max(number - MOST_STEPS_DRAWN / 2, 1), this.run.steps.length - count + 1);
    this.#drawn = new Map(Array.from({ length: count }, (_, at) => [first + at, this.#stepNode(first + at)]));
    this.list.replaceChildren(...this.#drawn.values());
    this.track.style.setProperty("--steps", count);
    this.track.style.setProperty("--digits", String(first + count - 1).length);
    this.arcs.setAttribute("viewBox", `${first - 0.5} 0 ${count} 1`);
  }

  #stepNode(number) {
    const step = this.run.step(number);
    const change = this.run.changes.get(number);
    const well = element("div", "well", change && element("span", `dot ${change}`), element("span", "bar"));
    well.style.setProperty("--size", this.mostTokens ? (step.tokens ?? 0) / this.mostTokens : step.kind === "message" ? 0.4 : 1);
    const node = element("div", `step ${this.run.roleOf(number)}`, well, element("span", "number", String(number)), this.#nameNode(step));
    node.classList.toggle("opens", number === this.run.window?.[0]);
    const label = [`Step ${number}`, step.call && `call #${step.call}`, step.title, this.run.roleName(number), change].filter(Boolean).join(", ");
    return Object.assign(node, { role: "option", title: label, ariaLabel: label, onclick: () => this.onChoose(number) });
  }

  #nameNode(step) {
    const call = step.call && `#${step.call}`;
    if (!this.titled) return element("span", "name", call || (step.kind === "message" && Object.hasOwn(SPEAKERS, step.title) && SPEAKERS[step.title]));
    // Tool names may wrap after an underscore.
    const words = (step.title ?? "").slice(0, 80).split(/(?<=_)/);
    return element("span", "name", call && `${call} `, words.map((word) => [word, element("wbr")]));
  }

  #drawArcs(selected) {
    this.arcs.replaceChildren();
    for (const number of this.#drawn.keys()) {
      const current = number === selected;
      if (!current && !this.run.isTraced(number)) continue;
      for (const [origin, context] of this.run.inputsOf(number)) {
        if (context && !current) continue;
        const top = 0.6 - 0.85 * Math.min(1, Math.sqrt((number - origin) / this.#drawn.size));
        const arc = document.createElementNS(SVG, "path");
        arc.setAttribute("d", `M${origin} 1C${origin} ${top} ${number} ${top} ${number} 1`);
        arc.classList.toggle("current", current);
        arc.classList.toggle("context", context);
        this.arcs.append(arc);
      }
    }
  }
}
