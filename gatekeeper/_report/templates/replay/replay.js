// The replay's page: every part is drawn from the address and the marks.

function startReplay() {
  const dialog = new RowDialog();
  const groups = summaryControls();
  const listed = new GroupControls(byId("mark-listed"), []);
  let drawnFilters;

  function drawList(place) {
    drawnFilters = address.linkTo({ row: "", step: "" });
    listed.members = matchingRows(place);
    listed.draw();
    drawFilters(place);
    drawTable(listed.members, place);
  }

  function drawPlace(place) {
    const [before, row] = [dialog.row, rowsByLink.get(place.row)];
    if (drawnFilters !== address.linkTo({ row: "", step: "" })) drawList(place);
    dialog.draw(row, place.step, listed.members);
    if (before && !row) focusRow(before);
    byId("no-such-row").hidden = Boolean(row || !place.row);
  }

  function drawMarks() {
    for (const group of groups) group.draw();
    drawDownloads();
  }

  startFilters();
  startTable();
  startDownloads();
  drawMarks();
  address.follow(drawPlace);
  marks.addEventListener("change", () => {
    drawMarks();
    drawList(address.place);
    drawPlace(address.place);
  });
  // The browser restores the scroll position of a page that it has shown before, but a link has none.
  const isLink = performance.getEntriesByType("navigation")[0]?.type === "navigate" && location.hash.includes("=");
  if (isLink) byId("calls").scrollIntoView();
}

// A link to #unmatched would replace the place in the address.
byId("to-unmatched")?.addEventListener("click", () => byId("unmatched").scrollIntoView());
if (rows.length) startReplay();
