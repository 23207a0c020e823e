
const PAGE_SIZE = 50;
const LONG_REF = 28;
const LONGEST_NAME = 200;
const shortened = (name) => (name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME / 2)}...${name.slice(-LONGEST_NAME / 4)}` : name);
const form = byId("filters");
const dialog = byId("session");

// Rows share their outcomes, so a filter judges each outcome once.
const outcomes = data.outcomes.map((outcome) => {
  const reason = data.verdicts[outcome[outcome.side]].reason ?? "";
  const facets = {
    change: outcome.observed ? "observed only" : outcome.change,
    gate: outcome.gate ?? "-",
    tool: outcome.tool,
    baseline: data.verdicts[outcome.baseline].action,
    candidate: data.verdicts[outcome.candidate].action,
  };
  return { ...outcome, reason, facets, text: [...Object.values(facets), reason].join(" ").toLowerCase() };
});
const rows = data.rows.map(([at, index, step, outcome]) => {
  const session = data.sessions[at];
  return { session, step, ref: `${session.id}#${index}`, outcome: outcomes[outcome] };
});
const FACETS = Object.keys(outcomes[0]?.facets ?? {});
let matching = rows;
let page = 0;
let stepper;

function filter() {
  const { text, exact } = form.elements;
  const chosen = FACETS.map((name) => [name, form.elements[name].value]).filter(([, value]) => value);
  const isExact = (outcome) => !outcome.after && !outcome.observed && outcome.change !== "unknown";
  const fits = (outcome) => chosen.every(([name, value]) => outcome.facets[name] === value) && (!exact.checked || isExact(outcome));
  const fitting = new Set(outcomes.filter(fits));
  const words = text.value.toLowerCase().split(/\s+/).filter(Boolean);
  const has = (row, word) => row.outcome.text.includes(word) || row.ref.toLowerCase().includes(word);
  matching = rows.filter((row) => fitting.has(row.outcome) && words.every((word) => has(row, word)));
  showPage(0);
}

function showPage(number) {
  page = number;
  const first = page * PAGE_SIZE;
  const shown = matching.slice(first, first + PAGE_SIZE);
  byId("rows").replaceChildren(...shown.map(rowNode));
  const range = `${figure(first + 1)} to ${figure(first + shown.length)} of ${figure(matching.length)}`;
  byId("shown").textContent = shown.length ? range : "No call matches these filters.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + PAGE_SIZE >= matching.length;
}

function turnPage(by) {
  showPage(page + by);
  showTable();
}

function showTable() {
  const heading = byId("calls").querySelector("h2");
  heading.focus({ preventScroll: true });
  heading.scrollIntoView();
}

function rowNode(row) {
  const { outcome } = row;
  // Sessions named after a file share its folder, which would drown out what tells them apart.
  const ref = shortened(row.ref);
  const split = ref.length > LONG_REF ? ref.lastIndexOf("/") + 1 : 0;
  const opener = button("open", [split > 0 && element("span", "dim", ref.slice(0, split)), ref.slice(split)], null);
  const node = element(
    "tr", "",
    element("td", "", opener, outcome.after && element("small", "", "after the first divergence")),
    element("td", "", element("code", "", shortened(outcome.tool)), outcome.part && element("small", "", outcome.part)),
    element("td", "move", pill(outcome.facets.baseline), " \u2192 ", pill(outcome.facets.candidate), outcome.observed && element("small", "", "observed only")),
    element("td", "", outcome.side === "baseline" && element("span", "dim", "was "), outcome.gate && [element("b", "", shortened(outcome.gate)), ": "], outcome.reason),
  );
  node.onclick = () => {
    opener.focus(); // The dialog gives the focus back to it.
    openSession(row);
  };
  return node;
}

function openSession({ session, step }) {
  const own = Map.groupBy(rows.filter((row) => row.session === session), (row) => row.step);
  const changes = new Map([...own].map(([number, [row]]) => [number, row.outcome.change]));
  const describe = (number) => (own.get(number) ?? []).flatMap((row) => comparisonNodes(row.outcome));
  stepper = new Stepper(session, { mark: session.mark, changes, describe });
  byId("session-name").textContent = shortened(session.id);
  const note = session.whole
    ? element("p", "aside", "The path is inferred from where each argument's value first appeared, and from the gate's chain.")
    : element("p", "notice", "The capture could not be read a second time, so only the calls that change are shown.");
  stepper.root.append(note);
  byId("stepper").replaceChildren(stepper.root);
  dialog.showModal();
  stepper.go(step);
}

function comparisonNodes(outcome) {
  const remarks = [
    outcome.part && `These verdicts are on ${outcome.part === "as edited" ? "the call as its approver edited it" : "the result"}.`,
    outcome.observed && "Only gates that observe differ: these are the verdicts that they would give.",
    outcome.after && "The session had already diverged, so the agent might never have made this call.",
    outcome.cause && `Policy edit: ${outcome.cause}`,
  ].filter(Boolean);
  const sides = element("div", "sides", stepper.verdictNode("Baseline", outcome.baseline), stepper.verdictNode("Candidate", outcome.candidate));
  return [sides, ...remarks.map((remark) => element("p", "aside", remark))];
}

/** Up and down move between rows; Enter, on the row's button, opens it. */
function onRowKey(event) {
  const row = event.target.closest("tr");
  const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.querySelector("button").focus();
}

function start() {
  for (const name of FACETS) {
    for (const value of [...new Set(outcomes.map((outcome) => outcome.facets[name]))].sort()) {
      form.elements[name].add(new Option(shortened(value), value));
    }
  }
  for (const shortcut of document.querySelectorAll("[data-change]")) {
    shortcut.onclick = () => {
      form.reset();
      for (const [name, value] of Object.entries(shortcut.dataset)) form.elements[name].value = value;
      filter();
      showTable();
    };
  }
  form.oninput = filter;
  form.onsubmit = (event) => event.preventDefault();
  byId("clear").onclick = () => {
    form.reset();
    filter();
  };
  byId("previous").onclick = () => turnPage(-1);
  byId("next").onclick = () => turnPage(1);
  byId("rows").onkeydown = onRowKey;
  byId("close").onclick = () => dialog.close();
  document.addEventListener("keydown", (event) => dialog.open && stepper.onKey(event));
  byId("calls").hidden = false;
  filter();
}

if (rows.length) start();
