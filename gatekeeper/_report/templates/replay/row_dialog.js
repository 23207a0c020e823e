// The open row: what was asked and sent, both verdicts, its session, and the controls that mark it.

class RowDialog {
  row;
  #dialog = byId("session");
  #stepper;

  constructor() {
    for (const judgement of JUDGEMENTS) byId(judgement).onclick = () => this.#judge(judgement);
    byId("note").oninput = ({ target }) => marks.set([this.row], { note: target.value });
    byId("close").onclick = () => this.#leave();
    // Esc closes it without asking.
    this.#dialog.onclose = () => this.row && !this.#dialog.open && this.#leave();
    document.addEventListener("keydown", (event) => this.row && this.#onKey(event));
  }

  /** With no `row`, it closes. Previous and Next move among the `matching` rows. */
  draw(row, step, matching) {
    const [before, stepBefore] = [this.row, this.#stepper?.current];
    this.row = row;
    if (!row) {
      this.#dialog.close();
      return;
    }
    if (row !== before) this.#open(row);
    this.#stepper.show(numberIn(step, row.session.steps.length, row.step));
    // A place with no step is the top of the row, where a link to a step was followed from.
    if (!step && (row !== before || stepBefore !== row.step)) byId("session-body").scrollTop = 0;
    else if (row !== before && this.#stepper.current !== row.step) this.#stepper.reveal();
    this.#drawControls(row, matching);
  }

  #leave() {
    address.visit({ row: "", step: "" });
  }

  #judge(judgement) {
    marks.set([this.row], { judgement: marks.of(this.row) === judgement ? null : judgement, byGroup: false });
  }

  #onKey(event) {
    const shortcut = !isForeignKey(event) && { f: "fine", w: "wrong", n: "next-row", p: "previous-row" }[event.key];
    if (shortcut) byId(shortcut).click();
    else this.#stepper.onKey(event);
  }

  #open(row) {
    const { session } = row;
    const own = Map.groupBy(rows.filter((each) => each.session === session), (each) => each.step);
    const changes = new Map([...own].map(([number, [first]]) => [number, first.outcome.change]));
    const describe = (number) => (own.get(number) ?? []).filter((each) => each !== row).map(otherRowNode);
    const stepper = (this.#stepper = new Stepper(new Run(session, { mark: session.mark, changes, inferred: true }), { describe }));
    const note = session.whole
      ? element("p", "aside", "The path is inferred from where each argument's value first appeared, and from the gate's chain.")
      : element("p", "notice", "The capture could not be read a second time, so only the calls that change are shown.");
    byId("call-name").replaceChildren(`Call #${row.index} `, element("code", "", shortened(row.outcome.tool)));
    byId("session-name").textContent = shortened(session.id.slice(sharedFolder.length));
    byId("call").replaceChildren(evidenceNode(row, stepper), ...comparisonNodes(row.outcome, stepper));
    byId("stepper").replaceChildren(stepper.root, note);
    if (!this.#dialog.open) this.#dialog.showModal();
    byId("session-body").scrollTop = 0;
  }

  #drawControls(row, matching) {
    for (const judgement of JUDGEMENTS) byId(judgement).ariaPressed = String(marks.of(row) === judgement);
    if (byId("note").value !== marks.noteOf(row)) byId("note").value = marks.noteOf(row);
    // By position, since marking a row can take it out of the filter.
    const earlier = matching.findLast((each) => each.position < row.position);
    const later = matching.find((each) => each.position > row.position);
    for (const [id, other] of [["previous-row", earlier], ["next-row", later]]) {
      const page = Math.floor(matching.indexOf(other) / PAGE_SIZE) + 1;
      const onclick = () => other && address.visit({ row: other.link, step: "", page: page > 1 && page });
      Object.assign(byId(id), { ariaDisabled: String(!other), onclick });
    }
    const remarks = [
      matching.includes(row) && `${figure(matching.indexOf(row) + 1)} of ${figure(matching.length)}`,
      marks.of(row) === "accepted" && "already accepted",
      !entryOf(row) && "the accepted file cannot list this row",
      !marks.areStored && "marks are not being saved",
    ];
    byId("row-status").textContent = remarks.filter(Boolean).join(" \u00b7 ");
  }
}

/** What the user last said and what the agent then sent, which a reviewer reads first. */
function evidenceNode({ session, step, outcome }, stepper) {
  if (!data.showsValues) return element("p", "aside", "The arguments and the user's message are left out; --show-values adds them.");
  const valueIn = (record, label) => valuesOf(record).find(([name]) => name === label)?.[1] ?? element("p", "dim", "Not recorded.");
  const part = (title, ...content) => element("section", "", element("h4", "", title), content);
  const call = stepper.run.step(step);
  const said = session.userSteps.findLast((number) => number < step);
  const question = said && stepper.run.step(said - 1);
  return element(
    "div", "evidence",
    part(
      "The user's last message",
      said ? valueIn(stepper.run.step(said), "Text") : element("p", "dim", "None is recorded before this call."),
      question?.title === "assistant message" && element("details", "", element("summary", "", "In answer to the agent"), valueIn(question, "Text")),
    ),
    part("Arguments", valueIn(outcome.values ? outcome : call, "Arguments")),
    outcome.part === "its result" && part("Result", valueIn(call, "Result")),
  );
}

function comparisonNodes(outcome, stepper) {
  const remarks = [
    outcome.part && `These verdicts are on ${outcome.part === "as edited" ? "the call as its approver edited it" : "the result"}.`,
    outcome.observed && "Only gates that observe differ: these are the verdicts that they would give.",
    outcome.after && "The session had already diverged, so the agent might never have made this call.",
    outcome.cause && `Policy edit: ${outcome.cause}`,
  ].filter(Boolean);
  const sides = element("div", "sides", verdictNode("Baseline", outcome.baseline, stepper), verdictNode("Candidate", outcome.candidate, stepper));
  return [sides, ...remarks.map((remark) => element("p", "aside", remark))];
}

function otherRowNode(row) {
  const open = button("link", "Review this change", () => address.visit({ row: row.link, step: "" }));
  return element("p", "", moveNode(row.outcome), " ", row.outcome.gate, row.outcome.part && ` (${row.outcome.part})`, " ", open);
}
