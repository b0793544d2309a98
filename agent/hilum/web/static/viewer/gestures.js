// The mouse, pen and finger on the viewer.

const NOTCH = 40; // pixels of scrolling to a slice: a wheel's click is more, a touchpad's step far less

export function attachGestures(viewer) {
  const { screen, camera } = viewer;
  let drag = null;
  let scrolled = 0;
  // A notice that appears in mid-stroke moves the image under the pen, which must not draw a line.
  let boxAtPress;
  const boxNow = () => JSON.stringify(screen.getBoundingClientRect());

  function pointOf(event) {
    const box = screen.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }

  function pan(from) {
    const move = (to) => {
      camera.pan(to.x - from.x, to.y - from.y);
      from = to;
      viewer.redraw();
    };
    return { move };
  }

  function adjustWindow(from) {
    const { width, level } = viewer.look.window;
    const move = (to) => {
      const wider = Math.min(4000, Math.max(20, width + 4 * (to.x - from.x)));
      viewer.set({ window: { width: Math.round(wider), level: Math.round(level + 2 * (to.y - from.y)) } });
    };
    return { move };
  }

  screen.onpointerdown = (event) => {
    if (!viewer.shown || drag) return;
    event.preventDefault();
    document.getElementById("page").focus(); // keys go to the viewer again after a comment
    screen.setPointerCapture(event.pointerId);
    boxAtPress = boxNow();
    const point = pointOf(event);
    if (event.button === 2) drag = adjustWindow(point);
    else if (event.button === 0 && viewer.tool && !event.shiftKey) drag = viewer.tool.press(point);
    else drag = pan(point);
  };
  screen.onpointermove = (event) => {
    if (!event.isPrimary) return;
    if (drag && boxNow() !== boxAtPress) drag = null;
    const steps = event.getCoalescedEvents?.() ?? [];
    for (const each of steps.length ? steps : [event]) drag?.move(pointOf(each));
    viewer.hover(pointOf(event));
  };
  screen.onlostpointercapture = () => (drag = null);
  screen.onpointerleave = () => viewer.hover(null);
  screen.oncontextmenu = (event) => event.preventDefault();

  function onWheel(event) {
    event.preventDefault();
    if (!viewer.shown) return;
    const distance = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : event.deltaY * NOTCH;
    if (event.ctrlKey || event.metaKey) {
      camera.magnify(Math.exp(-Math.max(-25, Math.min(25, distance)) / 150), pointOf(event));
      return viewer.redraw();
    }
    scrolled = (Math.sign(scrolled) === Math.sign(distance) ? scrolled : 0) + distance;
    if (Math.abs(scrolled) < NOTCH) return;
    viewer.go(viewer.z - Math.sign(scrolled) * Math.max(1, Math.floor(Math.abs(scrolled) / 100)));
    scrolled = 0;
  }
  viewer.element.addEventListener("wheel", onWheel, { passive: false });
}
