// Which rows a place selects, and the controls that show and change that.

const FACETS = ["change", "gate", "tool", "baseline", "candidate"];
const NO_FILTERS = Object.fromEntries([...FACETS, "text", "mark", "first", "page"].map((name) => [name, ""]));
const AFTER_DIVERGENCE = "after the first divergence";
const ANY_ACTION = "allow|mutate|ask|block|unknown";
/** An arrow with an action on either side. The last word may still be being typed. */
const MOVE = new RegExp(`(?<=^|\\s)(?:(${ANY_ACTION})\\s*)?(?:\u2192|->)\\s*(${ANY_ACTION}|[a-z]+$)?(?=\\s|$)`, "gi");
const filterForm = byId("filters");

const namesOf = (session) => [session, session.slice(sharedFolder.length)];
const sessionNames = new Set([...data.sessions.map(({ id }) => id), ...data.shorterNames].flatMap(namesOf));

/** All that a row shows of its outcome, so that whatever is copied from a row finds it. */
const searchedTexts = new Map(outcomes.map((outcome) => {
  const { facets, side, gate = "", tool, part, after, reason } = outcome;
  const shown = [shortened(tool), part, after && AFTER_DIVERGENCE, side === "baseline" && "was", `${shortened(gate)}:`, reason];
  return [outcome, [...Object.values(facets), ...shown].filter(Boolean).join(" ").toLowerCase()];
}));

function matchingRows(place) {
  const isFirst = (outcome) => !outcome.after && !outcome.observed && outcome.change !== "unknown";
  const fits = (outcome) => FACETS.every((name) => !place[name] || outcome.facets[name] === place[name]);
  const fitting = new Set(outcomes.filter((outcome) => fits(outcome) && (!place.first || isFirst(outcome))));
  const hasText = textTest((place.text ?? "").trim());
  return rows.filter((row) => fitting.has(row.outcome) && (!place.mark || marks.of(row) === place.mark) && hasText(row));
}

/** Every word must be in the row. The whole name of a session or a call means that one, and no longer one. */
function textTest(text) {
  if (!text) return () => true;
  const words = text.replace(MOVE, " ").split(/\s+/).filter(Boolean);
  const tests = [...[...text.matchAll(MOVE)].map(moveTest), ...words.map(wordTest)];
  return nameTest(text) ?? ((row) => tests.every((test) => test(row)));
}

function detailsOf(row) {
  return `${searchedTexts.get(row.outcome)} ${marks.of(row)} ${marks.noteOf(row).toLowerCase()}`;
}

function wordTest(word) {
  const [isNamed, lower] = [nameTest(word), word.toLowerCase()];
  if (isNamed) return (row) => isNamed(row) || detailsOf(row).split(" ").includes(lower);
  return (row) => detailsOf(row).includes(lower) || `${row.ref} ${row.label}`.toLowerCase().includes(lower);
}

/** A move has a direction. A reason or a note may hold an arrow too. */
function moveTest(match) {
  const [whole, from, to] = [...match].map((part) => (part ?? "").toLowerCase());
  const fits = ({ baseline, candidate }) => baseline.startsWith(from) && candidate.startsWith(to);
  return (row) => fits(row.outcome.facets) || detailsOf(row).includes(whole.trim());
}

function nameTest(text) {
  if (sessionNames.has(text)) return (row) => namesOf(row.session.id).includes(text);
  if (sessionNames.has(text.replace(/#\d+$/, ""))) return (row) => namesOf(row.ref).includes(text);
  return null;
}

function drawFilters(place) {
  for (const select of filterForm.querySelectorAll("select")) {
    const value = place[select.name] ?? "";
    select.value = value;
    // A link from another report may ask for a value that no row has here.
    if (select.value !== value) select.add(new Option(shortened(value), value, false, true));
  }
  const { text, first } = filterForm.elements;
  if (text.value !== (place.text ?? "")) text.value = place.text ?? "";
  first.checked = Boolean(place.first);
}

function startFilters() {
  for (const name of FACETS) {
    for (const value of [...new Set(outcomes.map((outcome) => outcome.facets[name]))].sort()) {
      filterForm.elements[name].add(new Option(shortened(value), value));
    }
  }
  // Typing makes one step in the history, and not one for each letter.
  let typedTo;
  filterForm.oninput = ({ target }) => {
    const changes = { [target.name]: target.type === "checkbox" ? target.checked && "1" : target.value, page: "" };
    const isTyping = target.name === "text";
    if (isTyping && typedTo === address.place) address.amend(changes);
    else address.visit(changes);
    typedTo = isTyping && address.place;
  };
  filterForm.onsubmit = (event) => event.preventDefault();
  byId("clear").onclick = () => address.visit(NO_FILTERS);
}
