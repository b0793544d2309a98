// The worklist's table.

import { h } from "../lib/dom.js";
import {
  STATES,
  duration,
  joined,
  moment,
  patientLine,
  percent,
  personName,
  sentence,
} from "../lib/format.js";
import { priorityBadge, tag } from "../lib/widgets.js";

const COLUMNS = ["Priority", "Image", "Patient", "Waiting", "Opacity", "Findings", "Status"];
const FLAG_TONES = { held: "warn", failed: "bad", pending: "info" };
const STATE_TONES = { under_way: "info", declined: "odd", failed: "bad" };

export function statusTags({ state, trouble, flag, fetched, review, seen_by }) {
  return h(
    ".tags",
    state !== "analysed" && tag(STATES[state], STATE_TONES[state]),
    trouble && state !== "failed" && tag("In trouble", "bad"),
    flag && flag.state !== "none" && tag(`Flag ${flag.state}`, FLAG_TONES[flag.state]),
    fetched && tag("Fetched as a prior"),
    seen_by && tag(`Seen by ${seen_by}`, "info"),
    review &&
      tag(`${sentence(review.verdict)} by ${review.reader}`, review.verdict === "rejected" ? "odd" : "info"),
  );
}

function thumbnail({ result, opacity_percent: opacity }) {
  if (result == null || opacity == null) return h(".thumbnail");
  const src = `/api/results/${result}/thumbnail`;
  return h(".thumbnail", h("img", { alt: "", loading: "lazy", fetchpriority: "low", src }));
}

function opacity({ opacity_percent: share, change }) {
  if (share == null) return h("span.quiet", "–");
  return [
    h(".share", h("b", percent(share)), h(".meter", h("i", { style: { width: `${share}%` } }))),
    change && h("small.change", change),
  ];
}

function findings(study) {
  const finding = ({ label, text, flag, failed }) =>
    h("li", { class: failed ? "failed" : flag && "flagged" }, h("span", label), " ", h("b", text));
  return [
    study.findings.length > 0 && h("ul.found", study.findings.map(finding)),
    study.reason && h("p.reason", { class: study.state }, study.reason),
  ];
}

function status(study) {
  const { review, flag } = study;
  return [
    statusTags(study),
    flag?.reason && h("small", flag.reason),
    study.state === "analysed" && !review && !study.fetched && h("small", "Not reviewed"),
  ];
}

function row(study, now) {
  const href = `#/studies/${study.id}`;
  const onclick = (event) => {
    if (!event.target.closest("a") && getSelection().isCollapsed) location.hash = href;
  };
  const waits = !study.review && !study.seen_by && !study.fetched;
  return h(
    "tr",
    { "data-key": study.id, class: study.priority, onclick },
    h("td", priorityBadge(study.priority)),
    h("td", thumbnail(study)),
    h(
      "td",
      h("a.patient", { href }, h("bdi", personName(study.patient_name))),
      h("small", patientLine(study)),
      h("small", joined(study.accession_number, study.description)),
    ),
    h(
      "td",
      { title: `Received ${moment(study.received_at)}` },
      h("span", waits ? duration(now - study.received_at) : "–"),
      study.studied_at != null && h("small", `Scan of ${moment(study.studied_at).split(",")[0]}`),
    ),
    h("td", opacity(study)),
    h("td", findings(study)),
    h("td", status(study)),
  );
}

export function studyTable(studies, now) {
  const heading = (name) => h("th", { scope: "col", class: `of-${name.toLowerCase()}` }, name);
  return h(
    "table",
    h("thead", h("tr", COLUMNS.map(heading))),
    h(
      "tbody",
      studies.map((each) => row(each, now)),
    ),
  );
}
