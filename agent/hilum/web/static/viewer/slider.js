// The slice slider, head at the top, over the amount of opacity in each slice.

import { h, render, svg } from "../lib/dom.js";

export class Slider {
  #profile = svg("polygon");
  #marks = svg("g");
  #chart = svg("svg", { preserveAspectRatio: "none", "aria-hidden": true }, this.#profile, this.#marks);
  #slices = 0;

  constructor(go) {
    const oninput = () => go(this.input.valueAsNumber);
    this.input = h("input", { type: "range", min: 0, "aria-label": "Slice", oninput });
    const track = h(".track", this.#chart, this.input);
    this.element = h(
      ".slider",
      { title: "Opacity in each slice" },
      h("span", "Head"),
      track,
      h("span", "Feet"),
    );
  }

  open({ slices, opacity, rows, columns }) {
    this.#slices = slices;
    this.input.max = slices - 1;
    const full = Math.max(...opacity, 0.005 * rows * columns); // so that a speck does not look like a mass
    const points = opacity.map((pixels, z) => `${(88 * pixels) / full},${slices - 1 - z}`);
    this.#chart.setAttribute("viewBox", `0 0 100 ${slices - 1}`);
    this.#profile.setAttribute("points", `0,${slices - 1} ${points.join(" ")} 0,0`);
  }

  show(z, edited) {
    this.input.value = z;
    this.input.setAttribute("aria-valuetext", `${this.#slices - z} of ${this.#slices}`);
    const mark = (each) => svg("rect", { x: 86, width: 14, y: this.#slices - 1.5 - each, height: 1 });
    render(this.#marks, edited.map(mark));
  }
}
