// The brush and the eraser: round in millimetres, whatever the pixels' shape.

import { lobeOf, opacityOf } from "../viewer/stack.js";

export const CONSOLIDATION_HU = -350;

/** Visits each pixel whose centre is within `radius` mm of the line between two points of the image. */
function sweep({ rows, columns, spacing: [, tall, wide] }, from, to, radius, visit) {
  radius = Math.max(radius, Math.hypot(tall, wide) / 2); // the smallest brush still reaches a pixel
  const span = (a, b, mm, size) => [
    Math.max(0, Math.floor(Math.min(a, b) - radius / mm)),
    Math.min(size - 1, Math.floor(Math.max(a, b) + radius / mm)),
  ];
  const [left, right] = span(from.x, to.x, wide, columns);
  const [top, bottom] = span(from.y, to.y, tall, rows);
  const [dx, dy] = [(to.x - from.x) * wide, (to.y - from.y) * tall];
  for (let row = top; row <= bottom; row++) {
    for (let column = left; column <= right; column++) {
      const x = (column + 0.5 - from.x) * wide;
      const y = (row + 0.5 - from.y) * tall;
      const along = Math.min(1, Math.max(0, (x * dx + y * dy) / (dx * dx + dy * dy || 1)));
      if ((x - along * dx) ** 2 + (y - along * dy) ** 2 <= radius ** 2) visit(row * columns + column);
    }
  }
}

/** A tool for the viewer. `label` is 0 to erase, 1, 2, or "density". */
export function brush(viewer, { label, diameter, confined }) {
  const { edits, camera } = viewer;

  function press(point) {
    const { stack } = viewer;
    const set = edits.begin(stack.geometry.rows * stack.geometry.columns);
    let from = camera.toImage(point);
    const { z, hu, mask } = viewer.shown;

    function paint(pixel) {
      if (label === 0) {
        // Only what the reader saw: laid over newer masks, it then spares what another reader added.
        if (edits.labelAt(z, pixel) ?? opacityOf(mask[pixel])) set(z, pixel, 0);
      } else if (!confined || lobeOf(mask[pixel])) {
        set(z, pixel, label === "density" ? 1 + (hu[pixel] > CONSOLIDATION_HU) : label);
      }
    }

    function move(next) {
      if (viewer.stack !== stack || viewer.shown?.z !== z) return; // a stroke stays on its slice
      const to = camera.toImage(next);
      sweep(stack.geometry, from, to, diameter / 2, paint);
      from = to;
      edits.changed();
    }

    move(point);
    return { move };
  }

  return { diameter, press };
}
