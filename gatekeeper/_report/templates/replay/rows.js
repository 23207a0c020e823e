// The calls that change. Rows share their outcomes, so whatever depends only on an outcome is worked out once.

const LONGEST_NAME = 200;
const shortened = (name) => (name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME / 2)}...${name.slice(-LONGEST_NAME / 4)}` : name);

/** The folder that every session's name starts with. The table says it once. */
const sharedFolder = data.sessions.reduce((folder, { id }) => {
  let length = 0;
  while (length < folder.length && folder[length] === id[length]) length += 1;
  return folder.slice(0, folder.slice(0, length).lastIndexOf("/") + 1);
}, data.rows.length > 1 ? data.sessions[0].id : "");

const outcomes = data.outcomes.map((outcome) => ({
  ...outcome,
  reason: data.verdicts[outcome[outcome.side]].reason ?? "",
  facets: {
    change: outcome.observed ? "observed only" : outcome.change,
    gate: outcome.gate ?? "-",
    tool: outcome.tool,
    baseline: data.verdicts[outcome.baseline].action,
    candidate: data.verdicts[outcome.candidate].action,
  },
}));

/** By the name that the address has: the ref, with a number after it for a call's second row. */
const rowsByLink = new Map();

const rows = data.rows.map(([at, index, step, outcome], position) => {
  const session = data.sessions[at];
  const ref = `${session.id}#${index}`;
  const row = { position, session, index, step, ref, link: ref, label: shortened(ref.slice(sharedFolder.length)), outcome: outcomes[outcome] };
  row.digest = data.review.digestOfRow[position];
  for (let count = 2; rowsByLink.has(row.link); count += 1) row.link = `${ref}.${count}`;
  rowsByLink.set(row.link, row);
  return row;
});

/** The row's entry in the accepted file. Nobody can vouch for an unknown, and an observed row counts nowhere. */
function entryOf({ session, index, outcome }) {
  if (outcome.observed || outcome.change === "unknown") return null;
  const { baseline, candidate } = outcome.facets;
  const stage = outcome.part === "its result" ? "result" : "call";
  return { ref: `${session.exact[0] ?? session.id}#${index}`, tool: outcome.exact?.[0] ?? outcome.tool, baseline, candidate, stage };
}

function keyOf(entry) {
  return entry && JSON.stringify([entry.ref, entry.tool, entry.baseline, entry.candidate, entry.stage]);
}

function moveNode({ facets }) {
  return element("span", "move", pill(facets.baseline), " \u2192 ", pill(facets.candidate));
}
