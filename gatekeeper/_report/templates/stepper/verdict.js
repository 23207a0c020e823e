// One policy's verdict, with a link for each gate that it consulted. `stepper` has the calls that they rely on.

function verdictNode(title, position, stepper) {
  const verdict = data.verdicts[position];
  const top = data.links[verdict.chain];
  const links = (top.inner ?? []).map((inner) => data.links[inner]);
  const deciding = links.find((link) => link.gate === top.gate && link.rule === top.rule && link.outcome === top.outcome);
  const chain = links.map((link) => chainLinkNode(link, stepper, link === deciding));
  return element(
    "section", `side ${verdict.action}`,
    element("h4", "", title, element("span", "", verdict.error && [pill("not evaluated", "error"), " "], pill(verdict.action))),
    element("p", "", verdict.gate && [element("b", "", verdict.gate), ": "], verdict.reason),
    definitions([["Rewrites", verdict.changed], ...valuesOf(verdict)]),
    chain.length > 0 && element("ul", "chain", chain),
  );
}

function chainLinkNode(link, stepper, decides = false) {
  if (link.ref) return element("li", "", "relies on ", link.ref);
  if (link.call) {
    const number = stepper.run.stepOfCall.get(link.call);
    return element("li", "", "relies on ", number ? stepper.linkTo(number) : `call #${link.call}`);
  }
  const quiet = link.gate && ["allow", "skipped"].includes(link.outcome);
  const details = [!quiet && link.gate && link.rule, !quiet && !decides && link.reason, link.evidence, link.numbers].filter(Boolean);
  return element(
    "li", decides && "decides",
    link.gate ? element("b", "", link.gate) : element("code", "", link.rule), " ",
    link.outcome && pill(link.outcome),
    link.source && element("code", "source dim", link.source),
    details.length > 0 && element("div", "dim", details.join(" \u00b7 ")),
    link.inner && element("ul", "chain", link.inner.map((inner) => chainLinkNode(data.links[inner], stepper))),
    link.more && element("div", "dim", `and ${link.more.toLocaleString("en")} more`),
  );
}
