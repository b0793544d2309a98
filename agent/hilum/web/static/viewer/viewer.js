// The viewer: which slice is shown and how, and its drawing. It sends "change" when its settings change.

import { h, render } from "../lib/dom.js";
import { joined, number } from "../lib/format.js";
import { Camera } from "./camera.js";
import { Picture } from "./picture.js";
import { Slider } from "./slider.js";
import { lobeOf, opacityOf } from "./stack.js";

export const WINDOWS = [
  { name: "Lung", width: 1500, level: -600 },
  { name: "Ground glass", width: 800, level: -700 },
  { name: "Soft tissue", width: 400, level: 40 },
  { name: "Bone", width: 1800, level: 400 },
];
const SIDES = ["R", "L", "A", "P"];

export class Viewer extends EventTarget {
  look = { window: WINDOWS[0], opacities: true, lobes: true, fill: true, bare: false };
  camera = new Camera();
  stack = null;
  /** The slice that is asked for, and the one on the screen, which lags while the first is fetched. */
  z = 0;
  shown = null;
  pointer = null;
  /** Set while a mask is corrected: it has `press(point)`, and may have a brush's `diameter` in mm. */
  tool = null;

  #picture;
  #outdated = true;
  #frame = 0;
  #direction = -1;
  #fault = null;
  #notes = h(".notes");
  #ring = h(".ring", { hidden: true });

  constructor(edits, signal) {
    super();
    this.edits = edits;
    this.canvas = h("canvas", {
      role: "img",
      "aria-label": "Axial CT slice. The patient's right is on the left.",
    });
    this.slider = new Slider((z) => this.go(z));
    const sides = SIDES.map((letter) => h("span.side", { "data-side": letter }, letter));
    this.screen = h(".screen", this.canvas, sides, this.#notes, this.#ring);
    this.element = h(".viewer", this.screen, this.slider.element);

    const observer = new ResizeObserver(() => this.redraw());
    observer.observe(this.screen);
    edits.addEventListener("change", () => this.repaint());
    signal.addEventListener("abort", () => {
      observer.disconnect();
      this.stack?.close();
      this.stack = null;
    });
  }

  /** Without `z`, it opens on the most opaque slice. */
  open(stack, z) {
    const { geometry } = stack;
    this.stack?.close();
    this.stack = stack;
    this.camera.geometry = geometry;
    this.#picture = new Picture(geometry);
    this.shown = null;
    stack.onload = (loaded, error) => this.#arrived(loaded, error);
    const most = Math.max(...geometry.opacity);
    this.peak = most > 0 ? geometry.opacity.indexOf(most) : geometry.slices >> 1;
    if (z == null) this.camera.reset();
    this.slider.open(geometry);
    this.go(z ?? this.peak);
    this.dispatchEvent(new Event("change"));
  }

  go(z) {
    if (!this.stack) return;
    z = Math.min(this.stack.geometry.slices - 1, Math.max(0, z));
    this.#direction = Math.sign(z - this.z) || this.#direction;
    this.z = z;
    this.#fault = null;
    this.shown = this.stack.slice(z) ?? this.shown;
    const load = () => this.stack?.want(this.z, this.#direction);
    // Fetching ahead waits until the slice is painted, since both need the processor.
    if (this.shown?.z === z) requestAnimationFrame(() => setTimeout(load));
    else load();
    this.repaint();
  }

  set(changes) {
    Object.assign(this.look, changes);
    this.repaint();
    this.dispatchEvent(new Event("change"));
  }

  /** After a change of the slice's pixels or masks. */
  repaint() {
    this.#outdated = true;
    this.redraw();
  }

  /** After a change of the camera. */
  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.stack && this.screen.clientWidth) this.#draw();
    });
  }

  hover(point) {
    this.pointer = point;
    if (this.stack) this.#annotate();
  }

  #arrived(z, error) {
    if (error && z === this.z) {
      this.#fault = error.message;
      const { stack } = this;
      setTimeout(() => this.stack === stack && this.z === z && stack.want(z, this.#direction), 2000);
      this.redraw();
    } else if (
      !error &&
      (this.shown ? Math.abs(z - this.z) < Math.abs(this.shown.z - this.z) : z === this.z)
    ) {
      this.shown = this.stack.slice(z) ?? this.shown;
      this.#fault = null;
      this.repaint();
    }
  }

  #draw() {
    const { canvas, camera, shown, look } = this;
    const box = this.screen.getBoundingClientRect();
    [camera.width, camera.height] = [box.width, box.height];
    this.slider.show(this.z, this.edits.slices());
    this.#annotate();
    if (!shown) return;
    if (this.#outdated) {
      const overlays = look.bare && { opacities: false, lobes: false };
      this.#picture.update(shown, this.edits.layer(shown.z), { ...look, ...overlays });
      this.#outdated = false;
    }
    const [width, height] = [camera.width, camera.height].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d", { alpha: false });
    const matrix = new DOMMatrix().scale(devicePixelRatio).multiply(camera.matrix);
    context.resetTransform();
    context.fillRect(0, 0, width, height);
    context.setTransform(matrix);
    context.drawImage(this.#picture.canvas, 0, 0);
    for (const line of this.#picture.lines) {
      context.strokeStyle = line.colour;
      context.lineWidth = (line.width * Math.max(devicePixelRatio, height / 1000)) / matrix.a;
      context.stroke(line.path);
    }
    canvas.dataset.slice = shown.z;
    canvas.dataset.result = this.stack.result;
  }

  #probe() {
    const at = this.pointer && this.shown ? this.camera.pixelAt(this.pointer) : null;
    if (at === null) return null;
    const { z, hu, mask } = this.shown;
    const name = (kind, label) => this.#picture.segment(kind, label)?.name;
    const opacity = this.edits.labelAt(z, at) ?? opacityOf(mask[at]);
    return [
      h("div", joined(name("opacity", opacity), name("lobe", lobeOf(mask[at])))),
      h("b", `${hu[at]} HU`),
    ];
  }

  #annotate() {
    const { shown, pointer, camera } = this;
    const { slices, numbers, spacing } = this.stack.geometry;
    const { width, level } = this.look.window;
    const place = shown && [
      h("b", `Slice ${slices - shown.z} of ${slices}`),
      h(
        "div",
        joined(numbers[shown.z] != null && `Image ${numbers[shown.z]}`, `${number(spacing[0], 2)} mm apart`),
      ),
    ];
    const wait = this.#fault ? `Slice ${slices - this.z} is not shown. ${this.#fault}` : "Loading…";
    render(
      this.#notes,
      h(".place", place),
      h(".probe", this.#probe()),
      h(".levels", h("div", `Zoom ${number(camera.zoom * 100)}%`), `W ${width}  L ${level}`),
      shown?.z !== this.z && h(".wait", { class: this.#fault && "bad" }, wait),
    );
    this.screen.classList.toggle("drawing", Boolean(this.tool));
    this.#ring.hidden = !(pointer && this.tool?.diameter);
    if (this.#ring.hidden) return;
    const size = this.tool.diameter * camera.pixelsPerMm;
    Object.assign(this.#ring.style, { width: `${size}px`, left: `${pointer.x}px`, top: `${pointer.y}px` });
  }
}
