// The live worklist.

import { api } from "../lib/api.js";
import { showKeys } from "../lib/dialogs.js";
import { h, render, shortcuts } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { button, empty } from "../lib/widgets.js";
import { chips, filters, isNarrowed, period, views } from "./filters.js";
import { studyTable } from "./rows.js";

const PAGE = 50;
const KEYS = [
  ["↓, J", "Next study"],
  ["↑, K", "Previous study"],
  ["Enter", "Open it"],
  ["N, P", "Next and previous page"],
  ["/", "Search"],
];

let lastOpened;

export function openWorklist(root, signal) {
  let total = 0;
  let typing;
  const [tabs, days, narrowing, list, pager] = ["", "", ".chips", ".list", ".pager"].map((each) => h(each));
  const links = () => [...list.querySelectorAll("a.patient")];
  const search = h("input.search", {
    type: "search",
    value: filters.q,
    placeholder: "Search name, ID or accession number",
    "aria-label": "Search",
    autocomplete: "off",
    maxlength: 128,
    oninput() {
      clearTimeout(typing);
      typing = setTimeout(() => change({ q: search.value.trim() }), 150);
    },
    onkeydown(event) {
      if (!["ArrowDown", "Enter"].includes(event.key)) return;
      event.preventDefault();
      links()[0]?.focus();
    },
  });
  root.className = "worklist";
  root.append(h(".heading", h("h1", "Worklist"), tabs, search, days), narrowing, list, pager);

  function change(changes) {
    Object.assign(filters, { offset: 0 }, changes);
    list.scrollTop = 0;
    refresh();
  }

  function turn(pages) {
    const offset = filters.offset + pages * PAGE;
    if (offset >= 0 && offset < total) change({ offset });
  }

  function step(by) {
    const all = links();
    const at = all.indexOf(document.activeElement);
    const next = all[at < 0 ? 0 : at + by];
    next?.focus({ preventScroll: true });
    next?.closest("tr").scrollIntoView({ block: "nearest" });
  }

  function nothing({ older }) {
    if (isNarrowed()) return "No study matches.";
    if (older) return "No study in this period.";
    return filters.view === "open"
      ? "No study is waiting. New ones appear here as they arrive."
      : "No studies.";
  }

  function show(answer) {
    const { studies, counts, now } = answer;
    total = answer.total;
    if (filters.offset && !studies.length) return change({});
    const last = filters.offset + studies.length;
    render(tabs, views(change));
    render(days, period(change));
    render(narrowing, chips(counts, change));
    render(list, studies.length ? studyTable(studies, now) : empty(nothing(counts)));
    render(
      pager,
      h(
        "span",
        total > PAGE && `${number(filters.offset + 1)} to ${number(last)} of `,
        count(total, "study", "studies"),
      ),
      total > PAGE && [
        button("Previous", () => turn(-1), { disabled: !filters.offset }),
        button("Next", () => turn(1), { disabled: last >= total }),
      ],
      h(
        "span.quiet",
        filters.view === "open" ? "By priority, then by waiting time." : "The newest first.",
        " Routine does not mean normal.",
      ),
      button("Keys", help, { class: "bare" }),
    );
    if (lastOpened)
      links()
        .find((link) => link.hash === lastOpened)
        ?.focus();
    lastOpened = null;
  }

  const help = () => showKeys({ Worklist: KEYS });
  const refresh = poll(() => api.get("/studies", { ...filters, limit: PAGE }), show, signal);
  const [down, up] = [() => step(1), () => step(-1)];
  const keys = { ArrowDown: down, j: down, ArrowUp: up, k: up, n: () => turn(1), p: () => turn(-1) };
  shortcuts({ ...keys, "/": () => search.select(), "?": help }, signal);
  signal.addEventListener("abort", () => (lastOpened = location.hash));
}
