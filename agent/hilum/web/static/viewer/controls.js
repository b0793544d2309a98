// The viewer's toolbar and keys.

import { h, render, shortcuts } from "../lib/dom.js";
import { button, group, toggle } from "../lib/widgets.js";
import { WINDOWS } from "./viewer.js";

const OVERLAYS = { opacities: ["Opacities", "o"], fill: ["Fill", "f"], lobes: ["Lobes", "l"] };

export const VIEWER_KEYS = [
  ["↑, ↓, Wheel", "One slice to the head or feet"],
  ["Page Up, Page Down", "Ten slices"],
  ["Home, End", "Top and bottom slice"],
  ["M", "The most opaque slice"],
  ["1, 2, 3, 4", "Window presets"],
  ["Right drag", "Window width and level"],
  ["O, F, L", "Opacities, their fill, lobes"],
  ["H", "Hide overlays while held"],
  ["+, −, Ctrl+Wheel", "Zoom"],
  ["Drag", "Pan"],
  ["0", "Fit"],
  ["W", "Back to the worklist"],
];

export function viewerToolbar(viewer, help, signal) {
  const { look, camera } = viewer;
  const bar = h(".toolbar");
  const flip = (name) => () => viewer.set({ [name]: !look[name] });
  const by = (slices) => () => viewer.go(viewer.z + slices);
  const moving = (move) => () => {
    if (viewer.shown) move();
    viewer.redraw();
  };
  const zoom = (factor) => moving(() => camera.magnify(factor));
  const fit = moving(() => camera.reset());

  const preset = (window, index) =>
    toggle(window.name, look.window === window, () => viewer.set({ window }), { title: `Key ${index + 1}` });
  const overlay = ([name, [text, key]]) =>
    toggle(text, look[name], flip(name), { title: `Key ${key.toUpperCase()}` });
  const show = () =>
    render(
      bar,
      group("Window", WINDOWS.map(preset)),
      group("Overlays", Object.entries(OVERLAYS).map(overlay)),
      group(
        "Zoom",
        button("−", zoom(0.8), { "aria-label": "Zoom out" }),
        button("Fit", fit, { title: "Key 0" }),
        button("+", zoom(1.25), { "aria-label": "Zoom in" }),
      ),
      button("?", help, { class: "bare", "aria-label": "Keys", title: "Keys" }),
    );
  viewer.addEventListener("change", show);
  show();

  const keys = {
    ArrowUp: by(1),
    ArrowDown: by(-1),
    PageUp: by(10),
    PageDown: by(-10),
    Home: by(Infinity),
    End: by(-Infinity),
    m: () => viewer.go(viewer.peak),
    h: () => look.bare || viewer.set({ bare: true }),
    "+": zoom(1.25),
    "=": zoom(1.25),
    "-": zoom(0.8),
    0: fit,
  };
  WINDOWS.forEach((window, index) => (keys[index + 1] = () => viewer.set({ window })));
  for (const [name, [, key]] of Object.entries(OVERLAYS)) keys[key] = flip(name);
  shortcuts(keys, signal);
  const unhide = () => look.bare && viewer.set({ bare: false });
  addEventListener("keyup", (event) => event.key.toLowerCase() === "h" && unhide(), { signal });
  addEventListener("blur", unhide, { signal });
  return bar;
}
