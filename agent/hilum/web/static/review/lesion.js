// Deleting a lesion: every opaque voxel that is 26-connected to the one that was clicked.

import { opacityOf } from "../viewer/stack.js";

const [OPAQUE, TAKEN] = [1, 2];

/** The lesion's pixels by slice, with the strokes so far counted in. Masks are fetched as it reaches them. */
export async function findLesion(stack, edits, start, pixel) {
  const { slices, rows, columns } = stack.geometry;
  const planes = new Map();
  const found = new Map();

  async function load(z) {
    if (z < 0 || z >= slices || planes.has(z)) return;
    const mask = await stack.mask(z);
    const layer = edits.layer(z);
    const plane = new Uint8Array(mask.length);
    for (let at = 0; at < plane.length; at++)
      plane[at] = layer?.[at] ? layer[at] > 1 : opacityOf(mask[at]) > 0;
    planes.set(z, plane);
  }

  /** Takes the opaque ones among a pixel and its eight neighbours. */
  function takeAround(plane, at, taken) {
    const row = Math.floor(at / columns);
    const column = at % columns;
    for (let y = Math.max(0, row - 1); y <= Math.min(rows - 1, row + 1); y++) {
      for (let x = Math.max(0, column - 1); x <= Math.min(columns - 1, column + 1); x++) {
        if (plane[y * columns + x] !== OPAQUE) continue;
        plane[y * columns + x] = TAKEN;
        taken.push(y * columns + x);
      }
    }
  }

  await load(start);
  if (planes.get(start)[pixel] !== OPAQUE) return found;
  const fronts = [[start, [pixel]]];
  for (const [z, seeds] of fronts) {
    const [plane, taken] = [planes.get(z), []];
    if (!plane) continue;
    for (const seed of seeds) takeAround(plane, seed, taken);
    for (const each of taken) takeAround(plane, each, taken); // the list grows as it is read
    if (!taken.length) continue;
    found.set(z, (found.get(z) ?? []).concat(taken));
    await Promise.all([load(z - 1), load(z + 1)]);
    fronts.push([z - 1, taken], [z + 1, taken]);
  }
  return found;
}

/** Erases it as one step of the history, and returns its volume in ml. */
export function eraseLesion(lesion, edits, { rows, columns, spacing }) {
  const set = edits.begin(rows * columns);
  let voxels = 0;
  for (const [z, pixels] of lesion) {
    for (const pixel of pixels) set(z, pixel, 0);
    voxels += pixels.length;
  }
  edits.changed();
  return (voxels * spacing[0] * spacing[1] * spacing[2]) / 1000;
}
