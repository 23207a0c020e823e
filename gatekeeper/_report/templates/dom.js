// The page's data, and how elements are made from it.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const figure = (number) => number.toLocaleString("en-US");
const TONES = new Set("allow mutate ask block unknown error tightened loosened rewritten path divergence fine wrong accepted".split(" "));

/** An element. Children that are strings become text nodes, so nothing captured is ever parsed as markup. */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat(2)) if (child) node.append(child);
  return node;
}

function button(className, label, onClick) {
  return Object.assign(element("button", className, label), { type: "button", onclick: onClick });
}

function pill(word, tone = word) {
  return element("span", `pill ${TONES.has(tone) ? tone : "neutral"}`, word);
}

function counted(number, noun) {
  return `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** Terms with their contents. One with no content is left out. */
function definitions(entries) {
  const filled = entries.filter(([, content]) => content);
  return element("dl", "facts", filled.map(([term, content]) => [element("dt", "", term), element("dd", "", content)]));
}

/** A record's captured values, as entries for `definitions`. */
function valuesOf(record) {
  return (record.values ?? []).map(([label, text]) => [label, element("pre", "", text)]);
}

/** Whether a key belongs to the browser or to a field, and not to the page's shortcuts. */
function isForeignKey(event) {
  return event.altKey || event.ctrlKey || event.metaKey || event.target.matches?.("input, select");
}
