// A reader's strokes. They are kept apart from the masks, so that they can be laid over other masks.

export class Edits extends EventTarget {
  /** By slice: 0 where a pixel is untouched, or else its new label plus 1. */
  #layers = new Map();
  /** A step maps each of its slices to the `pixels` that it touched and the `values` that they do not have now. */
  #done = [];
  #undone = [];

  get canUndo() {
    return this.#done.length > 0;
  }

  get canRedo() {
    return this.#undone.length > 0;
  }

  layer(z) {
    return this.#layers.get(z);
  }

  /** The label drawn at a pixel, or undefined. */
  labelAt(z, pixel) {
    const value = this.#layers.get(z)?.[pixel];
    return value ? value - 1 : undefined;
  }

  slices() {
    return [...new Set(this.#done.flatMap((step) => [...step.keys()]))].sort((a, b) => a - b);
  }

  /** Starts a step of the history. Returns `set(z, pixel, label)`; call `changed` after a batch of those. */
  begin(pixelsInSlice) {
    let step = new Map();
    return (z, pixel, label) => {
      if (!this.#layers.has(z)) this.#layers.set(z, new Uint8Array(pixelsInSlice));
      const layer = this.#layers.get(z);
      if (layer[pixel] === label + 1) return;
      if (this.#done.at(-1) !== step) {
        step = new Map(); // its first pixel, or its first since an undo in mid-stroke
        this.#done.push(step);
        this.#undone = [];
      }
      if (!step.has(z)) step.set(z, { pixels: [], values: [] });
      step.get(z).pixels.push(pixel);
      step.get(z).values.push(layer[pixel]);
      layer[pixel] = label + 1;
    };
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }

  /** Both return the slices that they touched. */
  undo() {
    return this.#swap(this.#done, this.#undone);
  }

  redo() {
    return this.#swap(this.#undone, this.#done);
  }

  clear() {
    this.#layers.clear();
    [this.#done, this.#undone] = [[], []];
    this.changed();
  }

  /** Gives every slice the index `place(z)`. */
  move(place) {
    const moved = (map) => new Map([...map].map(([z, value]) => [place(z), value]));
    this.#layers = moved(this.#layers);
    [this.#done, this.#undone] = [this.#done.map(moved), []];
  }

  /** As the API takes them. */
  encode() {
    return this.slices().map((slice) => {
      const layer = this.#layers.get(slice);
      const runs = [];
      for (let start = 0, end = 1; start < layer.length; start = end++) {
        while (end < layer.length && layer[end] === layer[start]) end++;
        if (layer[start]) runs.push(start, end - start, layer[start] - 1);
      }
      return { slice, runs };
    });
  }

  #swap(from, to) {
    const step = from.pop();
    if (!step) return [];
    for (const [z, { pixels, values }] of step) {
      const layer = this.#layers.get(z);
      pixels.reverse(); // a pixel may have been set twice
      values.reverse();
      pixels.forEach((pixel, index) => ([layer[pixel], values[index]] = [values[index], layer[pixel]]));
    }
    to.push(step);
    this.changed();
    return [...step.keys()];
  }
}
