// The two files that a review ends in.

/** A TOML string, on one line, in which a reader can see every character. */
function quoted(text) {
  const escaped = (mark) => `\\U${mark.codePointAt(0).toString(16).padStart(8, "0")}`;
  return `"${text.toWellFormed().replace(/["\\]/g, "\\$&").replace(/[\p{C}\p{Zl}\p{Zp}]/gu, escaped)}"`;
}

function comment(text) {
  return `# ${text.toWellFormed().replace(/[\p{C}\p{Zl}\p{Zp}]/gu, " ")}\n`;
}

function rowsMarked(mark) {
  return rows.filter((row) => marks.of(row) === mark);
}

/** The earlier entries and the rows marked fine, less any marked wrong. */
function acceptedEntries() {
  const entries = new Map(data.review.accepted.map((entry) => [keyOf(entry), entry]));
  for (const row of [...rowsMarked("accepted"), ...rowsMarked("fine")]) {
    const entry = entryOf(row);
    if (entry) entries.set(keyOf(entry), { ...entry, note: marks.noteOf(row) });
  }
  for (const row of rowsMarked("wrong")) entries.delete(keyOf(entryOf(row)));
  return [...entries.values()];
}

function acceptedFile() {
  const table = (name) => (entry) => {
    const pairs = Object.entries(entry).filter(([key, value]) => (key === "note" ? value : key !== "stage" || value !== "call"));
    return `[[${name}]]\n${pairs.map(([key, value]) => `${key} = ${quoted(value)}\n`).join("")}`;
  };
  const header = comment("Divergences that `gatekeeper replay --accept` does not count.");
  return [header, ...data.review.acceptedEdits.map(table("accepted_edit")), ...acceptedEntries().map(table("accepted"))].join("\n");
}

function examplesFile() {
  const header = [
    "Paste this at the end of the candidate policy, and run `gatekeeper test` on it.",
    "Each example expects what the baseline did, so it fails until the policy is corrected.",
    "An example runs under the whole policy, whichever gate holds it.",
  ];
  const holder = [
    comment("The policy does not end in a gate that these tables can join. This one holds them, and never applies."),
    `[[gate]]\nid = "reviewed-calls-${data.review.id.slice(0, 6)}"\ntype = "forbidden_tool"\ntools = ["*"]\nwhen = "false"\n`,
  ];
  const start = data.review.lastGateTakesExamples ? [] : [holder.join("")];
  return [`\n${header.map(comment).join("")}`, ...start, ...rowsMarked("wrong").map(exampleText)].join("\n");
}

function exampleText(row) {
  const { remark, lines } = data.review.examples[data.review.exampleOfRow[row.position]];
  const { facets, gate, reason } = row.outcome;
  const about = [`${row.ref}: ${facets.baseline} -> ${facets.candidate}. ${gate ? `${gate}: ` : ""}${reason}`, marks.noteOf(row) && `Note: ${marks.noteOf(row)}`, remark];
  const comments = about.filter(Boolean).map(comment).join("");
  if (!lines) return comments;
  const calls = lines.map((line) => `  ${data.review.exampleLines[line]},\n`).join("");
  return `${comments}[[gate.examples]]\nname = ${quoted(row.ref)}\ncalls = [\n${calls}]\n`;
}

function download(name, text) {
  const file = new Blob([text], { type: "application/toml" });
  byId("too-large").hidden = file.size <= data.review.mostBytes;
  if (file.size > data.review.mostBytes) return;
  Object.assign(element("a"), { href: URL.createObjectURL(file), download: name }).click();
}

function drawDownloads() {
  const unlisted = rowsMarked("fine").filter((row) => !entryOf(row)).length;
  byId("progress").textContent = `${marks.tally(rows)}.`;
  byId("unlisted").textContent = unlisted ? `The accepted file leaves out ${counted(unlisted, "unknown or observed row")} marked fine.` : "";
  byId("download-examples").disabled = rowsMarked("wrong").length === 0;
  byId("not-stored").hidden = marks.areStored;
}

function startDownloads() {
  byId("download-accepted").onclick = () => download("accepted.toml", acceptedFile());
  byId("download-examples").onclick = () => download("examples.toml", examplesFile());
  byId("review").hidden = false;
}
