// The node's queue, workers, destinations, troubles and speed.

import { api } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { count, joined, moment, number, sentence } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { button, card, empty, facts, reporting, table, tag, toast } from "../lib/widgets.js";

function stages(rows) {
  if (!rows.length) return empty("Nothing has been analysed yet.");
  const longest = Math.max(...rows.map((stage) => stage.median)) || 1;
  const row = ({ name, median, p95, n }) => [
    sentence(name),
    h(".meter", h("i", { style: { width: `${(100 * median) / longest}%` } })),
    `${number(median, 2)} s`,
    `${number(p95, 2)} s`,
    number(n),
  ];
  return table(["Stage", "", "#Median", "#95th centile", "#Results"], rows.map(row));
}

export function openStatus(root, signal) {
  const echoes = new Map();
  let status;

  async function echo(destination) {
    echoes.set(destination, tag("Testing…"));
    show(status);
    const { ok, detail } = await api
      .post("/echo", { destination })
      .catch(({ message }) => ({ detail: message }));
    echoes.set(destination, [tag(ok ? "Answers" : "Fails", ok ? "info" : "bad"), h("small", detail)]);
    show(status);
  }

  const retry = (series) =>
    reporting(async () => {
      const { analyses, deliveries } = await api.post("/retry", { series });
      toast(
        `Trying ${count(analyses, "analysis", "analyses")} and ${count(deliveries, "delivery", "deliveries")} again.`,
      );
      refresh();
    });

  const destination = (each) => [
    [
      h("b", each.name),
      h("small", joined(each.kind, each.delivered_at && `last reached ${moment(each.delivered_at)}`)),
      each.error && h("p.fault", each.error),
    ],
    number(each.pending),
    number(each.held),
    number(each.failed),
    h(
      ".echo",
      button("Echo", () => echo(each.name), { "aria-label": `Echo ${each.name}` }),
      [echoes.get(each.name)].flat().map((part) => part?.cloneNode(true)),
    ),
  ];

  const troubled = (each) => [
    String(each.id),
    [h("bdi", each.patient_id), h("small", joined(each.accession_number, each.series_description))],
    tag(sentence(each.state), "bad"),
    each.reason,
    button("Retry", retry([each.id]), { "aria-label": `Retry series ${each.id}` }),
  ];

  function show(latest) {
    status = latest;
    const { queue, workers, destinations } = status;
    const tile = (name, value, alarming) => h(".tile", { class: alarming && "bad" }, h("b", value), name);
    render(
      root,
      h(
        ".tiles",
        Object.entries(queue).map(([state, n]) => tile(sentence(state), number(n))),
        tile("Workers ready", number(workers.length), !workers.length),
        tile("GB free", number(status.free_gb), status.free_gb < 5),
      ),
      card(
        "Destinations",
        destinations.length
          ? table(["Destination", "#Pending", "#Held", "#Failed", "Test"], destinations.map(destination))
          : empty("None is configured, so results stay on this node."),
      ),
      card(
        "In trouble",
        status.troubled.length
          ? [
              table(["Series", "Patient", "State", "Reason", ""], status.troubled.map(troubled)),
              h(".actions", button("Retry all", retry([]))),
            ]
          : empty("Nothing has failed, and nothing is undelivered."),
      ),
      h(
        ".columns",
        card("Time per stage", stages(status.stages)),
        card(
          "This node",
          facts([
            ["Address", status.address],
            ["Version", status.version],
            ["Workers", workers.join(", ") || "None is ready"],
          ]),
        ),
      ),
    );
  }

  const refresh = poll(() => api.get("/status"), show, signal);
}
