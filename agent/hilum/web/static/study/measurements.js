// How much is opaque: in all, since the prior scan, and by lobe.

import { h } from "../lib/dom.js";
import { count, joined, number, percent, sentence } from "../lib/format.js";

// Each with its label in the masks.
const LOBES = { right: { upper: 3, middle: 4, lower: 5 }, left: { upper: 1, lower: 2 } };

function change({ change, prior, prior_note: note }) {
  const link = prior != null && h("a", { href: `#/studies/${prior}` }, "Open the prior");
  return [
    change && h(".since", h("div", h("small", "Since the prior scan"), h("b", change)), link),
    note && h("p.prior-note", note),
  ];
}

function lobeTable({ lungs, lobes }, segments) {
  const widest = Math.max(25, ...Object.values(lobes).map((lobe) => lobe.opacity_percent ?? 0));
  function row(name, extent, label) {
    const colour = segments.find((each) => each.kind === "lobe" && each.label === label)?.colour;
    const seen = extent.opacity_percent != null;
    const part = (kind, ml) =>
      h("i", { class: kind, style: { width: `${(1e4 * ml) / extent.ml / widest}%` } });
    const title = `${number(extent.ground_glass_ml)} ml ground glass, ${number(extent.consolidation_ml)} ml consolidation`;
    const bar = seen && [
      part("ground-glass", extent.ground_glass_ml),
      part("consolidation", extent.consolidation_ml),
    ];
    return h(
      "tr",
      { class: label ? "lobe" : "lung" },
      h(
        "th",
        { scope: "row" },
        label && h("i.dot", { style: colour && { background: `rgb(${colour})` } }),
        name,
      ),
      h("td.number", number(extent.ml)),
      h("td.bar", seen && h(".meter", { role: "img", title }, bar)),
      h("td.number", seen ? percent(extent.opacity_percent) : "not seen"),
    );
  }
  const rows = Object.entries(LOBES).map(([side, parts]) => [
    row(`${sentence(side)} lung`, lungs[side]),
    Object.entries(parts).map(([part, label]) => row(sentence(part), lobes[`${side}_${part}`], label)),
  ]);
  const headings = [
    h("th", "Lobes, estimated"),
    h("th.number", "ml"),
    h("th.number", { colspan: 2 }, "Opacity"),
  ];
  return h("table.lobes", h("thead", h("tr", headings)), h("tbody", rows));
}

function densities({ hu_bands: bands, opacity_ml: ml }) {
  if (!ml) return null;
  const most = Math.max(...Object.values(bands)) || 1;
  const column = ([band, share], index) =>
    h(
      "li",
      { title: `${band} HU: ${number(share, 2)}% of the lungs` },
      h("i", { style: { height: `${(100 * share) / most}%` } }),
      index > 0 && h("span", band.split(" ")[0].replace("-", "−")),
    );
  return h(".densities", h("small", "Opacity by density, HU"), h("ul", Object.entries(bands).map(column)));
}

export function measurements(study, segments) {
  const { summary } = study;
  const kind = (name, text, ml) => h("li", h("i.dot", { class: name }), text, h("b", `${number(ml)} ml`));
  return [
    h(
      ".total",
      h(
        "div",
        h("b.big", percent(summary.opacity_percent)),
        h("small", `of the ${summary.incomplete ? "visible lung" : "lungs"}`),
      ),
      h(
        "ul",
        kind("ground-glass", "Ground glass", summary.ground_glass_ml),
        kind("consolidation", "Consolidation", summary.consolidation_ml),
      ),
    ),
    change(study),
    lobeTable(summary, segments),
    h(
      "small",
      joined(count(summary.lesion_count, "lesion"), `mean lung density ${number(summary.mean_hu)} HU`),
    ),
    densities(summary),
  ];
}
