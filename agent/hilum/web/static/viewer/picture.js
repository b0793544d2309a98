// A slice as pixels and outlines, in the image's own coordinates.

import { lobeOf, opacityOf } from "./stack.js";

const TINT = 0.22;

// Marching squares: for each set of corners that are inside (1, 2 above; 4, 8 below), the edges to join.
const [N, E, S, W] = [
  [0.5, 0],
  [1, 0.5],
  [0.5, 1],
  [0, 0.5],
];
const HALF = [
  [],
  [[W, N]],
  [[N, E]],
  [[W, E]],
  [[W, S]],
  [[N, S]],
  [
    [W, N],
    [S, E],
  ],
  [[S, E]],
];
const CROSSINGS = [...HALF, ...HALF.toReversed()];

/** A path for each label from 1 to `last`. With `nested`, a label's outline takes in the higher ones. */
function outlines(labels, columns, last, nested) {
  const paths = Array.from({ length: last }, () => new Path2D());
  for (let row = 0, rows = labels.length / columns; row < rows - 1; row++) {
    for (let column = 0, at = row * columns; column < columns - 1; column++, at++) {
      const a = labels[at],
        b = labels[at + 1],
        c = labels[at + columns],
        d = labels[at + columns + 1];
      if (a === b && a === c && a === d) continue;
      for (let label = 1; label <= last; label++) {
        const inside = (value) => (nested ? value >= label : value === label);
        for (const [from, to] of CROSSINGS[
          inside(a) | (inside(b) << 1) | (inside(c) << 2) | (inside(d) << 3)
        ]) {
          paths[label - 1].moveTo(column + 0.5 + from[0], row + 0.5 + from[1]);
          paths[label - 1].lineTo(column + 0.5 + to[0], row + 0.5 + to[1]);
        }
      }
    }
  }
  return paths;
}

const pack = (red, green, blue) => 0xff000000 | (blue << 16) | (green << 8) | red;

export class Picture {
  #pixels;
  #labels;
  #palette = new Uint32Array(3 * 256); // by opacity, then by grey
  #greys = new Uint8ClampedArray(1 << 16); // by HU, read as unsigned
  #window;

  /** Each has a `path`, a `colour` and a `width`. */
  lines = [];

  constructor({ rows, columns, segments }) {
    this.canvas = new OffscreenCanvas(columns, rows);
    this.#pixels = new ImageData(columns, rows);
    this.#labels = new Uint8Array(rows * columns);
    this.segment = (kind, label) => segments.find((each) => each.kind === kind && each.label === label);
    for (let label = 0; label < 3; label++) {
      const colour = this.segment("opacity", label)?.colour;
      for (let grey = 0; grey < 256; grey++) {
        const tinted = colour?.map((part) => grey + TINT * (part - grey)) ?? [grey, grey, grey];
        this.#palette[label * 256 + grey] = pack(...tinted);
      }
    }
  }

  /** `strokes` is the slice's layer of edits, if it has one. */
  update({ hu, mask }, strokes, { window, opacities, lobes, fill }) {
    const [labels, greys, palette] = [this.#labels, this.#greys, this.#palette];
    if (window !== this.#window) {
      this.#window = window;
      for (let value = -32768; value < 32768; value++) {
        greys[value & 0xffff] = ((value - window.level) / window.width + 0.5) * 255;
      }
    }
    this.lines = [];
    if (lobes) {
      for (let at = 0; at < labels.length; at++) labels[at] = lobeOf(mask[at]);
      this.#trace("lobe", 5, 1);
    }
    if (opacities) {
      for (let at = 0; at < labels.length; at++)
        labels[at] = strokes?.[at] ? strokes[at] - 1 : opacityOf(mask[at]);
      this.#trace("opacity", 2, 1.25);
    }
    const out = new Uint32Array(this.#pixels.data.buffer);
    const stride = opacities && fill ? 256 : 0;
    for (let at = 0; at < out.length; at++) out[at] = palette[labels[at] * stride + greys[hu[at] & 0xffff]];
    this.canvas.getContext("2d").putImageData(this.#pixels, 0, 0);
  }

  #trace(kind, last, width) {
    outlines(this.#labels, this.canvas.width, last, kind === "opacity").forEach((path, index) => {
      const colour = this.segment(kind, index + 1)?.colour;
      if (colour)
        this.lines.push({ path, width, colour: `rgb(${colour.join(" ")} / ${kind === "lobe" ? 0.75 : 1})` });
    });
  }
}
