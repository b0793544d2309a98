// Where the image lies on the screen, in its true proportions. Screen points are in CSS pixels.

const [MIN_ZOOM, MAX_ZOOM] = [0.5, 16];

export class Camera {
  width = 0;
  height = 0;
  geometry = null;

  constructor() {
    this.reset();
  }

  reset() {
    this.zoom = 1;
    this.centre = [0.5, 0.5]; // the point in the middle of the screen, as shares of the image
  }

  get pixelsPerMm() {
    const { rows, columns, spacing } = this.geometry;
    return this.zoom * Math.min(this.width / (columns * spacing[2]), this.height / (rows * spacing[1]));
  }

  /** From column and row to the screen. */
  get matrix() {
    const { rows, columns, spacing } = this.geometry;
    const [across, down] = [this.pixelsPerMm * spacing[2], this.pixelsPerMm * spacing[1]];
    const left = this.width / 2 - this.centre[0] * columns * across;
    const top = this.height / 2 - this.centre[1] * rows * down;
    return new DOMMatrix([across, 0, 0, down, left, top]);
  }

  toImage(point) {
    return this.matrix.inverse().transformPoint(point);
  }

  /** The index of the pixel under a point, or null outside the image. */
  pixelAt(point) {
    const { x, y } = this.toImage(point);
    const { rows, columns } = this.geometry;
    return x >= 0 && y >= 0 && x < columns && y < rows ? Math.floor(y) * columns + Math.floor(x) : null;
  }

  pan(dx, dy) {
    const { a, d } = this.matrix;
    const moved = [
      this.centre[0] - dx / a / this.geometry.columns,
      this.centre[1] - dy / d / this.geometry.rows,
    ];
    this.centre = moved.map((share) => Math.min(1, Math.max(0, share)));
  }

  /** What is under `point` stays there. */
  magnify(factor, point = { x: this.width / 2, y: this.height / 2 }) {
    const anchor = this.toImage(point);
    this.zoom = Math.min(MAX_ZOOM, Math.max(MIN_ZOOM, this.zoom * factor));
    const drifted = this.matrix.transformPoint(anchor);
    this.pan(point.x - drifted.x, point.y - drifted.y);
  }
}
