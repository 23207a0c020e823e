// The table of rows, a page at a time.

const PAGE_SIZE = 50;

function drawTable(matching, place) {
  const page = numberIn(place.page, Math.ceil(matching.length / PAGE_SIZE));
  const first = (page - 1) * PAGE_SIZE;
  const shown = matching.slice(first, first + PAGE_SIZE);
  byId("rows").replaceChildren(...shown.map(rowNode));
  const range = `${figure(first + 1)} to ${figure(first + shown.length)} of ${figure(matching.length)}`;
  byId("shown").textContent = shown.length ? range : "No call matches these filters.";
  Object.assign(byId("previous"), { disabled: page === 1, onclick: () => visitTable({ page: page - 1 }) });
  Object.assign(byId("next"), { disabled: first + PAGE_SIZE >= matching.length, onclick: () => visitTable({ page: page + 1 }) });
}

function visitTable(changes) {
  address.visit(changes);
  revealTable();
}

function revealTable() {
  const heading = byId("calls").querySelector("h2");
  heading.focus({ preventScroll: true });
  heading.scrollIntoView();
}

function focusRow(row) {
  byId(`row-${row.position}`)?.focus();
}

function rowNode(row) {
  const { outcome } = row;
  const [opening, mark, note] = [{ row: row.link, step: "" }, marks.of(row), marks.noteOf(row)];
  const opener = Object.assign(element("a", "open", row.label), { id: `row-${row.position}`, href: address.linkTo(opening), draggable: false });
  const remark = (text) => text && element("small", "", text);
  const node = element(
    "tr", "",
    element("td", "", opener, remark(outcome.after && AFTER_DIVERGENCE)),
    element("td", "", element("code", "", shortened(outcome.tool)), remark(outcome.part)),
    element("td", "", moveNode(outcome), remark(outcome.observed && "observed only")),
    element("td", "", outcome.side === "baseline" && element("span", "dim", "was "), outcome.gate && [element("b", "", shortened(outcome.gate)), ": "], outcome.reason),
    element("td", "", mark !== UNMARKED && pill(mark), remark(note)),
  );
  node.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    // A drag that selects text ends in a click too. A click by the keyboard has no count.
    const selection = getSelection();
    if (!event.detail || selection.isCollapsed || !selection.containsNode(node, true)) address.visit(opening);
  };
  return node;
}

/** Up and down move between rows; Enter, on the row's link, opens it. */
function onRowKey(event) {
  const row = event.target.closest("tr");
  const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.querySelector("a").focus();
}

function startTable() {
  for (const shortcut of document.querySelectorAll("[data-change]")) {
    shortcut.onclick = () => visitTable({ ...NO_FILTERS, ...shortcut.dataset });
  }
  if (sharedFolder) byId("folder").append("Sessions are in ", element("code", "", shortened(sharedFolder)));
  byId("rows").onkeydown = onRowKey;
  byId("calls").hidden = false;
}
