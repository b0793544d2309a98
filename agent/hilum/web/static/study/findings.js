// Each plugin's finding, with its reasons and what it rests on.

import { h } from "../lib/dom.js";
import { number, percent, sentence } from "../lib/format.js";
import { facts, tag } from "../lib/widgets.js";

const COMMON = new Set(
  "label value unit flag urgent basis reasons version error code masks abstains".split(" "),
);

// result.json has only the keys of details. These are the shipped ones that a key alone would leave unclear.
const DETAILS = {
  "corads.category": null,
  "diagnosis.pattern": ["Pattern, by rule"],
  "severity.score": ["Severity score", " of 25"],
  "severity.grade": ["Extent grade"],
  "severity.risk": ["Risk from extent, if COVID-19 is confirmed", "%"],
  "severity.clinical_risk": ["Clinical risk, if COVID-19 is confirmed", "%"],
  "severity.site_risk": ["Site's model, if COVID-19 is confirmed", "%"],
  "since_prior.prior_percent": null,
  "since_prior.days": null,
  "since_prior.points": ["Change", " points"],
};

function amount(value, unit = "") {
  if (typeof value === "string") return value;
  if (Number.isInteger(value)) return number(value) + unit;
  return (Math.abs(value) >= 1 || unit === "%" ? number(value, 1) : value.toPrecision(2)) + unit;
}

function finding([plugin, found]) {
  const properties = { "data-key": plugin, class: found.error ? "failed" : found.flag && "flagged" };
  if (found.error) {
    return h("section.finding", properties, h("h3", plugin), h("p.value", "Failed"), h("p", found.error));
  }
  const details = Object.entries(found).map(([key, value]) => {
    const known = DETAILS[`${plugin}.${key}`];
    if (COMMON.has(key) || known === null) return null;
    return [known?.[0] ?? sentence(key), amount(value, known?.[1])];
  });
  const mark = found.urgent ? tag("Urgent", "bad") : found.flag && tag("Flag", "warn");
  const { value, unit } = found;
  const text = unit === "%" && typeof value === "number" ? percent(value) : `${amount(value)} ${unit}`;
  return h(
    "section.finding",
    properties,
    h("h3", found.label),
    h("p.value", h("span", text), mark, found.abstains && tag("Abstains", "odd")),
    facts(details),
    h(
      "ul",
      found.reasons.map((reason) => h("li", reason)),
    ),
    h("small", found.basis && `Basis: ${found.basis.replace(/\.$/, "")}. `, `${plugin} ${found.version}`),
  );
}

export function findings(summary) {
  const weight = ([, found]) => (found.urgent ? 2 : Number(Boolean(found.flag)));
  const unflagged = {
    routine: "No flag was raised. This does not mean that the study is normal.",
    not_assessed: "Hilum could not judge this study. The lack of a flag means nothing.",
  }[summary.priority];
  return h(
    ".findings",
    h("h2", "Findings"),
    unflagged && h("p.note", unflagged),
    Object.entries(summary.findings)
      .toSorted((a, b) => weight(b) - weight(a))
      .map(finding),
  );
}
