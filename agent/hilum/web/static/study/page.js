// The study page: measurements and review, the viewer, and findings and records.

import { api, session } from "../lib/api.js";
import { showKeys } from "../lib/dialogs.js";
import { h, render, shortcuts } from "../lib/dom.js";
import { poll } from "../lib/poll.js";
import { empty } from "../lib/widgets.js";
import { ReviewForm } from "../review/form.js";
import { notices } from "../review/notices.js";
import { Reading } from "../review/reading.js";
import { TOOL_KEYS } from "../review/tools.js";
import { VIEWER_KEYS, viewerToolbar } from "../viewer/controls.js";
import { attachGestures } from "../viewer/gestures.js";
import { findings } from "./findings.js";
import { absence, header, warnings } from "./header.js";
import { measurements } from "./measurements.js";
import { records } from "./records.js";

/** After a choice with the mouse, the arrow keys must change the slice, and not that choice. */
function returnKeysAfterChoice(root) {
  let byMouse = false;
  root.onpointerdown = () => (byMouse = true);
  root.onkeydown = () => (byMouse = false);
  root.onchange = ({ target }) => byMouse && target.matches("select, [data-own-keys]") && target.blur();
}

export function openStudy(root, signal, id) {
  const reading = new Reading(id, signal);
  const { viewer, tools } = reading;
  const review = session.may("reviewer") ? new ReviewForm(reading, signal) : null;
  const help = () => showKeys({ Viewer: VIEWER_KEYS, ...(review && { Correcting: TOOL_KEYS }) });
  attachGestures(viewer);
  returnKeysAfterChoice(root);

  const head = h(".study-head");
  const figures = h(".figures", { tabindex: 0 });
  const alerts = h(".alerts", { "aria-live": "polite" });
  const instead = h(".instead");
  const stage = h(
    ".stage",
    { hidden: true },
    viewerToolbar(viewer, help, signal),
    tools.element,
    viewer.element,
  );
  const left = h("aside.left", { "aria-label": "Measurements and review" }, figures, review?.element);
  const right = h("aside.right", { "aria-label": "Findings and records", tabindex: 0 });
  root.className = "study";
  root.append(head, left, h(".centre", alerts, stage, instead), right);

  function show() {
    const { study } = reading;
    if (!study) return;
    const analysed = study.summary?.status === "analysed";
    render(head, header(study));
    render(alerts, notices(reading), analysed && warnings(study));
    render(figures, analysed && measurements(study, viewer.stack?.geometry.segments ?? []));
    render(right, analysed && findings(study.summary), records(study));
    const viewing = viewer.stack && (analysed || reading.hasStrokes);
    render(instead, !viewing && (analysed ? empty("Loading the images…") : absence(study, reading.refresh)));
    stage.hidden = !viewing;
    root.classList.toggle("imageless", !analysed && !viewing);
    root.classList.toggle("outdated", reading.awaited);
    review?.show();
  }

  async function load() {
    try {
      return await api.get(`/studies/${id}`);
    } catch (error) {
      if (error.status !== 404 || reading.study) throw error;
      return null;
    }
  }

  function take(study) {
    if (study) return reading.take(study);
    root.className = "";
    root.replaceChildren(empty(["There is no such study. ", h("a", { href: "#/" }, "Back to the worklist")]));
  }

  reading.addEventListener("change", show);
  reading.refresh = poll(load, take, signal, () => (reading.awaited ? 700 : 2000));
  shortcuts({ "?": help, w: () => (location.hash = "#/") }, signal);
  return () => reading.hasStrokes || review?.hasOpinion;
}
