// A study's reviews, editions and series.

import { h } from "../lib/dom.js";
import { LABELS, count, joined, moment, sentence } from "../lib/format.js";
import { facts, tag } from "../lib/widgets.js";

const FILES = {
  "key.png": "PNG",
  "key.dcm": "Key image",
  "report.pdf": "PDF",
  "seg.dcm": "SEG",
  "sr.dcm": "SR",
  "result.json": "JSON",
};
const TONES = { failed: "bad", undeliverable: "bad", declined: "odd" };

const section = (title, items) =>
  items.length > 0 &&
  h("details", { open: true, "data-key": title }, h("summary", h("h2", title)), h("ul.records", items));

const review = ({ reader, verdict, label, corads, comment, at }) =>
  h(
    "li",
    h("b", `${sentence(verdict)} by ${reader}`),
    h("small", joined(moment(at), LABELS[label], corads && `CO-RADS ${corads}`)),
    comment && h("p.comment", comment),
  );

function edition({ result, revision, published_at: at, review, files }, standing) {
  const link = (name) =>
    h(
      "a",
      { href: `/api/results/${result}/files/${encodeURIComponent(name)}`, download: name },
      FILES[name] ?? name,
    );
  return h(
    "li",
    h("b", `Revision ${revision}, ${review ?? "automatic"}`),
    result === standing && tag("Current", "info"),
    h("small", moment(at)),
    h(".files", files.map(link)),
  );
}

const series = (each) =>
  h(
    "li",
    h("b", joined(`Series ${each.series_number}`, each.series_description)),
    tag(sentence(each.state), TONES[each.state]),
    h("small", joined(count(each.images, "image"), each.sender && `from ${each.sender}`)),
    each.reason && h("p", each.reason),
  );

function provenance({ summary, study_instance_uid: uid }) {
  const pairs = (values = {}) =>
    Object.entries(values)
      .map(([name, value]) => `${name} ${value}`)
      .join(", ");
  return h(
    "details",
    { "data-key": "Details" },
    h("summary", h("h2", "Details")),
    facts([
      ["Raised by", summary?.priority_reasons?.join(", ")],
      ["Clinical values", pairs(summary?.clinical)],
      ["Versions", pairs(summary?.versions)],
      ["Study UID", uid],
    ]),
  );
}

export const records = (study) => [
  section("Reviews", study.reviews.toSorted((a, b) => b.at - a.at).map(review)),
  section(
    "Editions and downloads",
    study.editions.toReversed().map((each) => edition(each, study.result)),
  ),
  section("Series", study.series.map(series)),
  provenance(study),
];
