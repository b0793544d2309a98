// Who saw or changed what.

import { api } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { button, card, empty, field, form, reporting, table } from "../lib/widgets.js";

const LIMIT = 100;

const row = ({ at, who, address, action, study, detail }) => [
  h("time", `${moment(at)}:${String(new Date(at * 1000).getSeconds()).padStart(2, "0")}`),
  who,
  address,
  action,
  study != null && h("a", { href: `#/studies/${study}` }, String(study)),
  detail,
];

export function openAudit(root) {
  const list = h(".stack");

  async function load(filter, earlier = []) {
    const page = await api.get("/audit", { ...filter, before: earlier.at(-1)?.id, limit: LIMIT });
    const events = [...earlier, ...page];
    render(
      list,
      events.length
        ? table(["Time", "Who", "From", "Action", "Study", "Detail"], events.map(row))
        : empty("No event matches."),
      page.length === LIMIT &&
        h(
          ".actions",
          button(
            "Show older events",
            reporting(() => load(filter, events)),
          ),
        ),
    );
  }

  const filters = form(
    "form.inline",
    (filter) => load(filter),
    field("Who", h("input", { name: "who", autocomplete: "off" })),
    field("Study number", h("input", { name: "study", type: "number", min: 1 })),
    h("button", "Show"),
  );
  root.append(card("Audit trail", filters, list));
  filters.requestSubmit();
}
