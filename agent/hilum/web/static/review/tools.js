// The tools that correct a mask, with their toolbar and keys.

import { h, render, shortcuts } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { button, group, select, toast, toggle } from "../lib/widgets.js";
import { CONSOLIDATION_HU, brush } from "./brush.js";
import { eraseLesion, findLesion } from "./lesion.js";

const TOOLS = {
  brush: ["Brush", "b"],
  eraser: ["Eraser", "e"],
  lesion: ["Delete lesion", "d"],
  pan: ["Pan", "v"],
};
const TYPES = [
  ["density", "By density"],
  ["1", "Ground glass"],
  ["2", "Consolidation"],
];
const [MIN_MM, MAX_MM] = [1, 50];

export const TOOL_KEYS = [
  ["C", "Start to correct"],
  ["B, E", "Brush, eraser"],
  ["D", "Delete a lesion in all its slices"],
  ["V, Shift+Drag", "Pan"],
  ["T", "The brush's type"],
  ["[, ]", "Smaller, larger"],
  ["I", "Keep inside the lungs"],
  ["Ctrl+Z", "Undo"],
  ["Ctrl+Shift+Z, Ctrl+Y", "Redo"],
];

/** Sends "change" when it is switched on or off, or starts or ends a deletion. */
export class Tools extends EventTarget {
  element = h(".toolbar.tools", { hidden: true });
  active = false;
  /** A lesion is being followed through the slices. */
  busy = false;
  #locked = false;
  #settings = { tool: "brush", type: "density", diameter: 10, confined: true };

  constructor(viewer, signal) {
    super();
    this.viewer = viewer;
    viewer.edits.addEventListener("change", () => this.#show());
    const settings = this.#settings;
    const resize = (by) => () =>
      this.#set({ diameter: Math.min(MAX_MM, Math.max(MIN_MM, settings.diameter + by)) });
    const nextType = () => TYPES[(TYPES.findIndex(([type]) => type === settings.type) + 1) % TYPES.length][0];
    const keys = {
      "[": resize(-2),
      "]": resize(2),
      t: () => this.#set({ tool: "brush", type: nextType() }),
      i: () => this.#set({ confined: !settings.confined }),
      "Ctrl+z": (event) => this.#travel(event.shiftKey ? "redo" : "undo"),
      "Ctrl+y": () => this.#travel("redo"),
    };
    for (const [tool, [, key]] of Object.entries(TOOLS)) keys[key] = () => this.#set({ tool });
    const whileActive = ([key, action]) => [key, (event) => this.active && action(event)];
    shortcuts(Object.fromEntries(Object.entries(keys).map(whileActive)), signal);
  }

  activate(active) {
    this.active = active;
    if (active) this.viewer.set({ opacities: true });
    this.#set({});
    this.dispatchEvent(new Event("change"));
  }

  /** While the strokes are being sent, more of them would be lost. */
  lock(locked) {
    this.#locked = locked;
    this.#set({});
  }

  #set(changes) {
    const { tool, type, diameter, confined } = Object.assign(this.#settings, changes);
    const label = tool === "eraser" ? 0 : Number(type) || type;
    if (!this.active || this.busy || this.#locked || tool === "pan") this.viewer.tool = null;
    else if (tool === "lesion") this.viewer.tool = { press: (point) => void this.#deleteLesion(point) };
    else this.viewer.tool = brush(this.viewer, { label, diameter, confined });
    this.viewer.redraw();
    this.#show();
  }

  #setBusy(busy) {
    this.busy = busy;
    this.viewer.screen.classList.toggle("busy", busy);
    this.#set({});
    this.dispatchEvent(new Event("change"));
  }

  async #deleteLesion(point) {
    const { stack, edits, shown, camera } = this.viewer;
    const pixel = camera.pixelAt(point);
    if (pixel === null) return;
    this.#setBusy(true);
    try {
      const lesion = await findLesion(stack, edits, shown.z, pixel);
      if (stack !== this.viewer.stack || !this.active) return;
      if (!lesion.size) return toast("There is no opacity at that point.");
      const ml = eraseLesion(lesion, edits, stack.geometry);
      toast(`Deleted a lesion of ${number(ml, 1)} ml in ${count(lesion.size, "slice")}.`);
    } catch (error) {
      toast(`The lesion was not deleted. ${error.message}`, "bad");
    } finally {
      this.#setBusy(false);
    }
  }

  /** Shows the slice too: nothing should change out of sight. */
  #travel(way) {
    if (this.busy || this.#locked) return;
    const slices = this.viewer.edits[way]();
    if (slices.length && !slices.includes(this.viewer.z)) this.viewer.go(slices[0]);
  }

  #show() {
    const { tool, type, diameter, confined } = this.#settings;
    const { edits } = this.viewer;
    const choice = ([name, [text, key]]) =>
      toggle(text, tool === name, () => this.#set({ tool: name }), { title: `Key ${key.toUpperCase()}` });
    const types = {
      "aria-label": "The brush's type",
      title: `By density, what is above ${CONSOLIDATION_HU} HU becomes consolidation. Key T`,
      onchange: ({ target }) => this.#set({ tool: "brush", type: target.value }),
    };
    const size = {
      type: "range",
      min: MIN_MM,
      max: MAX_MM,
      "aria-label": "Diameter in mm",
      "data-own-keys": true,
      oninput: ({ target }) => this.#set({ diameter: target.valueAsNumber }),
    };
    this.element.hidden = !this.active;
    render(
      this.element,
      group("Tool", Object.entries(TOOLS).map(choice)),
      select(types, TYPES, type),
      h("label.size", h("input", size), `${diameter} mm`),
      toggle("In lungs", confined, () => this.#set({ confined: !confined }), {
        title: "Keep inside the lungs. Key I",
      }),
      group(
        "History",
        button("↶", () => this.#travel("undo"), {
          "aria-label": "Undo",
          title: "Undo",
          disabled: !edits.canUndo,
        }),
        button("↷", () => this.#travel("redo"), {
          "aria-label": "Redo",
          title: "Redo",
          disabled: !edits.canRedo,
        }),
      ),
    );
    this.element.querySelector("input").value = diameter;
  }
}
