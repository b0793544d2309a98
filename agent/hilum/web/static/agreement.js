// How well automatic results agree with reviewed ones, and readers with each other.

import { api, session } from "./lib/api.js";
import { h, render, svg } from "./lib/dom.js";
import { number, percent, sentence } from "./lib/format.js";
import { poll } from "./lib/poll.js";
import { card, empty, table } from "./lib/widgets.js";

const [SIZE, MARGIN] = [300, 44];

function scatter(points) {
  if (!points.length) return empty("No study has been accepted or corrected yet.");
  const most = points.reduce((top, point) => Math.max(top, ...point), 0);
  const limit = [10, 25, 50].find((each) => most <= each) ?? 100;
  const x = (value) => MARGIN + (SIZE * value) / limit;
  const y = (value) => 10 + SIZE - (SIZE * value) / limit;
  const tick = (value) => [
    svg("path.grid", { d: `M${x(value)} ${y(0)}V${y(limit)}M${x(0)} ${y(value)}H${x(limit)}` }),
    svg("text", { x: x(value), y: y(0) + 15, "text-anchor": "middle" }, String(value)),
    svg("text", { x: x(0) - 7, y: y(value) + 3, "text-anchor": "end" }, String(value)),
  ];
  const dot = ([automatic, reviewed]) =>
    svg(
      "circle",
      { cx: x(automatic), cy: y(reviewed), r: 3.5 },
      svg("title", `${percent(automatic)} to ${percent(reviewed)}`),
    );
  const box = `0 0 ${SIZE + MARGIN + 14} ${SIZE + MARGIN + 6}`;
  return [
    svg(
      "svg.scatter",
      {
        viewBox: box,
        role: "img",
        "aria-label": `Reviewed against automatic involvement in ${points.length} studies`,
      },
      [0, 1, 2, 3, 4, 5].map((step) => tick((step * limit) / 5)),
      svg("path.identity", { d: `M${x(0)} ${y(0)}L${x(limit)} ${y(limit)}` }),
      points.map(dot),
      svg("text", { x: x(limit / 2), y: y(0) + 34, "text-anchor": "middle" }, "Automatic, %"),
      svg(
        "text",
        { transform: `translate(11 ${y(limit / 2)}) rotate(-90)`, "text-anchor": "middle" },
        "Reviewed, %",
      ),
    ),
    h("small", "Above the line, the reader found more opacity than Hilum."),
  ];
}

function statistics(title, meaning, measure, rows) {
  const row = ({ name, value, n }) => [sentence(name), number(value, 2), number(n)];
  return card(title, h("small", meaning), table(["Of", `#${measure}`, "#Studies"], rows.map(row)));
}

export function openAgreement(root, signal) {
  root.className = "sheet";
  const show = ({ verdicts, icc, dice, kappa, points }) => {
    const tile = (verdict) => h(".tile", h("b", number(verdicts[verdict] ?? 0)), sentence(verdict));
    const cohort = {
      href: "/api/cohort.zip",
      download: "cohort.zip",
      title: "Reviewed masks and labels, as a zip",
    };
    render(
      root,
      h(
        ".heading",
        h("h1", "Agreement"),
        session.may("admin") && h("a.button", cohort, "Export the reviewed cohort"),
      ),
      h(".tiles", ["accepted", "corrected", "rejected"].map(tile)),
      h(
        ".columns",
        card("Lung involvement", scatter(points)),
        h(
          ".stack",
          statistics("Measurements", "Automatic against reviewed values.", "ICC(2,1)", icc),
          statistics("Masks", "Overlap of automatic and reviewed opacities.", "Mean Dice", dice),
          statistics("Between readers", "On studies with two readers or more.", "Fleiss' kappa", kappa),
        ),
      ),
      h(
        "p.quiet",
        "A dash is a figure that is undefined, as with too few studies. " +
          "Readers start from the automatic result, so these figures are higher than a blind reading would give.",
      ),
    );
  };
  poll(
    () => api.get("/agreement"),
    show,
    signal,
    () => 30_000,
  );
}
