// What the worklist shows. It lives in memory only, since a search names a patient.

import { h } from "../lib/dom.js";
import { PRIORITIES, STATES, count, number } from "../lib/format.js";
import { button, group, select, toggle } from "../lib/widgets.js";

const VIEWS = { open: "To review", reviewed: "Reviewed", all: "All" };
const PERIODS = [
  ["1", "Last 24 hours"],
  ["7", "Last 7 days"],
  ["30", "Last 30 days"],
  ["", "Any time"],
];

export const filters = { view: "open", q: "", priority: [], state: [], trouble: false, days: "7", offset: 0 };

const hasChips = () => filters.priority.length > 0 || filters.state.length > 0 || filters.trouble;
export const isNarrowed = () => hasChips() || Boolean(filters.q);

export const views = (change) =>
  group(
    "View",
    Object.entries(VIEWS).map(([view, name]) => toggle(name, filters.view === view, () => change({ view }))),
  );

export function period(change) {
  const onchange = (event) => change({ days: event.target.value });
  return select({ "aria-label": "Received", onchange }, PERIODS, filters.days);
}

function chip(key, name, n, pressed, onclick) {
  const properties = { class: `chip ${key}${n ? "" : " none"}`, "data-key": key };
  return toggle([h("span", name), " ", h("b", number(n))], pressed, onclick, properties);
}

export function chips(counts, change) {
  const of = (kind, names) =>
    Object.entries(names).map(([key, name]) => {
      const chosen = filters[kind];
      const flipped = () =>
        filters[kind].includes(key) ? chosen.filter((each) => each !== key) : [...chosen, key];
      return chip(key, name, counts[kind][key] ?? 0, chosen.includes(key), () =>
        change({ [kind]: flipped() }),
      );
    });
  const older = `Show ${count(counts.older, "older study", "older studies")}`;
  return [
    h(".set", { role: "group", "aria-label": "Priority" }, of("priority", PRIORITIES)),
    h(".set", { role: "group", "aria-label": "State" }, of("state", STATES)),
    chip("trouble", "In trouble", counts.trouble, filters.trouble, () =>
      change({ trouble: !filters.trouble }),
    ),
    hasChips() &&
      button("Clear", () => change({ priority: [], state: [], trouble: false }), { class: "bare" }),
    counts.older > 0 && button(older, () => change({ days: "" }), { class: "older", "data-key": "older" }),
  ];
}
