"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const figure = (number) => number.toLocaleString("en-US");
const TONES = new Set("allow mutate ask block unknown error tightened loosened rewritten path divergence".split(" "));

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

function offerThemes() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const other = () => ((root.dataset.theme ? root.dataset.theme === "dark" : system.matches) ? "light" : "dark");
  const label = () => (byId("theme").textContent = other() === "dark" ? "Dark theme" : "Light theme");
  byId("theme").onclick = () => {
    root.dataset.theme = other();
    label();
  };
  system.onchange = label;
  label();
  byId("theme").hidden = false;
}

offerThemes();
