// Marking many rows at once: a group of the summary, or all that the filters select.

class GroupControls {
  /** `root` has a button for each judgement and a `.tally`, and may have a field for a note. */
  constructor(root, members) {
    Object.assign(this, { root, members });
    this.buttons = root.querySelectorAll("button[value]");
    for (const each of this.buttons) each.onclick = () => this.#judge(each.value);
    root.hidden = false;
  }

  draw() {
    const open = this.#open();
    const alone = this.members.length - open.length;
    for (const each of this.buttons) {
      each.ariaPressed = String(this.#allAre(each.value));
      each.disabled = open.length === 0;
    }
    const kept = alone > 0 && open.length > 0 ? ` (${figure(alone)} marked one by one, which these buttons leave)` : "";
    this.root.querySelector(".tally").textContent = marks.tally(this.members) + kept;
  }

  /** A row that was judged by itself keeps its mark, so that one click cannot accept what was found wrong. */
  #open() {
    return this.members.filter((row) => !marks.wasJudgedAlone(row));
  }

  #allAre(judgement) {
    const open = this.#open();
    return open.length > 0 && open.every((row) => marks.of(row) === judgement);
  }

  /** Pressing a button again takes the mark away, unless there is a note to add. */
  #judge(judgement) {
    const field = this.root.querySelector("input");
    const note = field?.value;
    if (field) field.value = "";
    marks.set(this.#open(), { judgement: this.#allAre(judgement) && !note ? null : judgement, byGroup: true, ...(note && { note }) });
  }
}

function summaryControls() {
  const groupOf = (facets) => JSON.stringify(FACETS.map((name) => facets[name]));
  const groups = new Map(outcomes.map((outcome) => [outcome, groupOf(outcome.facets)]));
  const members = Map.groupBy(rows, (row) => groups.get(row.outcome));
  return [...document.querySelectorAll(".groups li")].map(
    (item) => new GroupControls(item.querySelector(".marking"), members.get(groupOf(item.querySelector(".group").dataset)) ?? []),
  );
}
