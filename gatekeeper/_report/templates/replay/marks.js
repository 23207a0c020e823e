// What the reviewer made of each row, kept in the browser under a digest of the row's session, call and verdicts.
// Every report that has that same row shares the mark.

const UNMARKED = "unmarked";
const JUDGEMENTS = ["fine", "wrong"];

class Marks extends EventTarget {
  /** False while the browser refuses to store them. */
  areStored = true;
  #name = "gatekeeper-marks";
  /** By the row's digest: its `judgement`, its `note`, and `byGroup` if it was marked along with others. */
  #own = {};
  /** The entries that `--accept` matched, by row. */
  #accepted = new Map();

  constructor() {
    super();
    const entries = new Map(data.review.accepted.map((entry) => [keyOf(entry), entry]));
    for (const row of entries.size ? rows : []) this.#accepted.set(row, entries.get(keyOf(entryOf(row))));
    this.#load();
    addEventListener("storage", () => {
      this.#load();
      this.dispatchEvent(new Event("change"));
    });
  }

  /** "fine", "wrong", "accepted" or "unmarked". */
  of(row) {
    const judgement = this.#own[row.digest]?.judgement;
    return JUDGEMENTS.includes(judgement) ? judgement : this.#accepted.get(row) ? "accepted" : UNMARKED;
  }

  noteOf(row) {
    return String(this.#own[row.digest]?.note ?? this.#accepted.get(row)?.note ?? "");
  }

  wasJudgedAlone(row) {
    return JUDGEMENTS.includes(this.of(row)) && !this.#own[row.digest].byGroup;
  }

  /** How many of the rows have each mark, in words. */
  tally(some) {
    const byMark = Map.groupBy(some, (row) => this.of(row));
    const present = [...JUDGEMENTS, "accepted", UNMARKED].filter((mark) => byMark.has(mark));
    return present.map((mark) => `${figure(byMark.get(mark).length)} ${mark}`).join(", ");
  }

  set(some, fields) {
    // A page that comes back from the history has missed what other reports stored.
    this.#load();
    for (const { digest } of some) this.#own[digest] = { ...this.#own[digest], ...fields };
    try {
      localStorage.setItem(this.#name, JSON.stringify(this.#own));
      this.areStored = true;
    } catch {
      this.areStored = false;
    }
    this.dispatchEvent(new Event("change"));
  }

  #load() {
    // Marks that could not be stored are newer than any that were.
    if (!this.areStored) return;
    try {
      this.#own = { ...JSON.parse(localStorage.getItem(this.#name)) };
    } catch {
      this.areStored = false;
    }
  }
}

const marks = new Marks();
