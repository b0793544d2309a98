// One result's slices and masks: fetched ahead of the reader, and kept within a budget.

import { api } from "../lib/api.js";

const BUDGET_BYTES = 144 << 20;
const [AHEAD, BEHIND] = [12, 4];
const IN_FLIGHT = 2; // slices of two requests each: that leaves connections for a jump and for polling

export const lobeOf = (byte) => byte & 7;
export const opacityOf = (byte) => byte >> 3;

/** Drops what was used longest ago. */
class Cache extends Map {
  constructor(limit) {
    super();
    this.limit = limit;
  }

  use(key) {
    const value = this.get(key);
    if (value && this.delete(key)) this.set(key, value);
    return value;
  }

  keep(key, value) {
    this.set(key, value);
    if (this.size > this.limit) this.delete(this.keys().next().value);
    return value;
  }
}

export class Stack {
  #images;
  #masks;
  #loading = new Set();
  #wanted = [];

  /** Called with a slice's index when it has come, or with an error too when it has not. */
  onload = () => {};

  static async open(result) {
    return new Stack(result, await api.get(`/results/${result}/geometry`));
  }

  constructor(result, geometry) {
    Object.assign(this, { result, geometry });
    const limit = Math.max(
      2 * (AHEAD + BEHIND),
      Math.floor(BUDGET_BYTES / (3 * geometry.rows * geometry.columns)),
    );
    this.#images = new Cache(limit);
    this.#masks = new Cache(limit);
  }

  /** A slice's `hu` and `mask`, if they are here. */
  slice(z) {
    const [hu, mask] = [this.#images.use(z), this.#masks.use(z)];
    return hu && mask ? { z, hu, mask } : null;
  }

  async mask(z) {
    return this.#masks.use(z) ?? this.#masks.keep(z, new Uint8Array(await this.#fetch("masks", z)));
  }

  /** Fetches `z` first, and then its neighbours, mostly those in the `direction` of travel. */
  want(z, direction) {
    this.#wanted = [z];
    for (let distance = 1; distance <= AHEAD; distance++) {
      this.#wanted.push(z + direction * distance);
      if (distance <= BEHIND) this.#wanted.push(z - direction * distance);
    }
    this.#wanted = this.#wanted.filter((each) => each >= 0 && each < this.geometry.slices);
    if (this.#loading.size <= IN_FLIGHT) this.#load(this.#wanted.shift());
    this.#fill();
  }

  close() {
    this.#wanted = [];
    this.onload = () => {};
  }

  #fetch(kind, z) {
    return api.get(`/results/${this.result}/${kind}/${z}`);
  }

  async #image(z) {
    return this.#images.use(z) ?? this.#images.keep(z, new Int16Array(await this.#fetch("slices", z)));
  }

  #fill() {
    while (this.#loading.size < IN_FLIGHT && this.#wanted.length) this.#load(this.#wanted.shift());
  }

  async #load(z) {
    if (this.#loading.has(z) || this.slice(z)) return;
    this.#loading.add(z);
    const error = await Promise.all([this.#image(z), this.mask(z)]).then(
      () => null,
      (error) => error,
    );
    this.#loading.delete(z);
    this.onload(z, error);
    this.#fill();
  }
}
