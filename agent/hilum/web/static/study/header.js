// Whose study it is, and what a reader must know before looking at it.

import { api, session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment, patientLine, personName } from "../lib/format.js";
import { button, priorityBadge } from "../lib/widgets.js";
import { statusTags } from "../worklist/rows.js";

const ABSENCES = {
  under_way: "This study is under way",
  declined: "This study was declined",
  failed: "The analysis failed",
};

export function header(study) {
  const item = (name, value) => value && h("div", h("dt", name), h("dd", h("bdi", value)));
  return [
    h(
      "a.back",
      { href: "#/", "aria-label": "Back to the worklist", title: "Back to the worklist. Key W" },
      "‹",
    ),
    priorityBadge(study.priority),
    h("h1", h("bdi", personName(study.patient_name))),
    h(
      "dl",
      item("Patient", patientLine(study)),
      item("Accession", study.accession_number || "None"),
      item("Scanned", moment(study.studied_at)),
      item("Series", study.description),
    ),
    statusTags(study),
  ];
}

export function warnings({ summary, reason, flag, state }) {
  // The study's reason may repeat the result's warnings.
  const rest = summary.warnings.reduce((text, each) => text.replace(each, ""), reason ?? "").trim();
  const stuck =
    ["held", "failed"].includes(flag?.state) && `Flag ${flag.state}: ${flag.reason ?? "it was not sent."}`;
  const notes = [...summary.warnings, stuck].filter(Boolean).map((text) => h("p.note.warn", text));
  return [notes, rest && h("p.note", { class: state === "failed" ? "bad" : "warn" }, rest)];
}

/** In place of the viewer. */
export const absence = ({ id, state, reason, seen_by }, refresh) =>
  h(
    ".absence",
    h("h2", ABSENCES[state] ?? "There is no result"),
    reason && h("p", reason),
    h(
      "p.quiet",
      state === "under_way"
        ? "Its result will appear here."
        : "Hilum has not assessed it. Read it in the PACS.",
    ),
    state !== "under_way" &&
      !seen_by &&
      session.may("reviewer") &&
      button("Seen: take it off the worklist", () => api.post(`/studies/${id}/seen`).then(refresh)),
  );
