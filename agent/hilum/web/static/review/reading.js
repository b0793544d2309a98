// One reader at one study. The viewer follows the study's latest result, except under unsaved strokes:
// then it stays as it is until the reader has chosen what becomes of them.

import { api } from "../lib/api.js";
import { Stack } from "../viewer/stack.js";
import { Viewer } from "../viewer/viewer.js";
import { Edits } from "./edits.js";
import { Tools } from "./tools.js";

/** Maps a slice of one result to the same image in another, or to -1. Late slices shift the indices. */
function placing(from, to) {
  const [old, now] = [from.stack.geometry, to.stack.geometry];
  const sameSeries = from.study.summary.series_instance_uid === to.study.summary.series_instance_uid;
  if (!sameSeries || old.rows !== now.rows || old.columns !== now.columns) return () => -1;
  if (String(old.numbers) === String(now.numbers)) return (z) => z;
  const numbered = ({ numbers }) => !numbers.includes(null) && new Set(numbers).size === numbers.length;
  return (z) => (numbered(old) && numbered(now) ? now.numbers.indexOf(old.numbers[z]) : -1);
}

export class Reading extends EventTarget {
  edits = new Edits();
  /** The latest that is known, and the study as it was when the viewer last matched it. */
  study = null;
  seen = null;
  /** The strokes are with the node. They stay on the screen until its new masks come. */
  sent = false;
  saving = false;
  /** Set when the viewer has moved on to a new result: the study as it was before. */
  replaced = null;
  /** Set by the page: asks the node for the study at once. */
  refresh = null;

  #next = null;
  #signal;

  constructor(id, signal) {
    super();
    this.id = id;
    this.#signal = signal;
    this.viewer = new Viewer(this.edits, signal);
    this.tools = new Tools(this.viewer, signal);
    this.tools.addEventListener("change", () => this.#changed());
    let had = false;
    this.edits.addEventListener("change", () => {
      if (had !== this.hasStrokes) this.#changed();
      had = this.hasStrokes;
    });
  }

  get hasStrokes() {
    return this.edits.canUndo && !this.sent;
  }

  /** A new result is on its way. */
  get awaited() {
    return Boolean(this.seen) && (this.study.updating || (this.sent && Boolean(this.study.version)));
  }

  /** The viewer shows what a review would be about. */
  get current() {
    return Boolean(this.study?.version) && this.study.version === this.seen?.version;
  }

  get inConflict() {
    return this.hasStrokes && !this.current && !this.saving;
  }

  /** Whether the strokes fit the new result's images; null while there is none to lay them over. */
  get fits() {
    if (!this.study.version || this.#next?.result !== this.study.result) return null;
    return this.edits.slices().every((z) => this.#placing()(z) >= 0);
  }

  async take(study) {
    if (this.saving) return;
    const isNew = study.summary?.status === "analysed" && study.result !== this.viewer.stack?.result;
    const before = this.study;
    this.study = study;
    if (isNew && this.#next?.result !== study.result) {
      if (!before || !this.seen) this.#changed(); // the text need not wait for the images
      const stack = await Stack.open(study.result).finally(() => this.seen && this.#changed());
      if (this.#signal.aborted || this.study.result !== study.result) return;
      this.#next = stack;
    }
    const held = this.hasStrokes || this.tools.busy || (this.sent && !study.version);
    if (isNew && this.#next && (this.current || !held)) this.#advance();
    else if (study.version && study.result === this.viewer.stack?.result && !this.sent) this.seen = study;
    this.#changed();
  }

  /** Moves on to the new result, with the strokes. */
  layOver() {
    this.#advance();
    this.replaced = null;
    this.#changed();
  }

  discard() {
    this.edits.clear();
    this.tools.activate(false);
    this.refresh();
  }

  /** Throws, and keeps the strokes, if the node does not take it. */
  async submit(verdict, opinion) {
    const edits = verdict === "corrected" ? this.edits.encode() : [];
    this.saving = true;
    this.tools.lock(true);
    this.#changed();
    try {
      const review = { version: this.seen.version, verdict, ...opinion, edits };
      this.study = await api.post(`/studies/${this.id}/reviews`, review);
      this.sent = verdict === "corrected";
      this.replaced = null;
      this.tools.activate(false);
    } finally {
      this.saving = false;
      this.tools.lock(false);
      this.#changed();
      this.refresh();
    }
  }

  #placing() {
    return placing({ study: this.seen, stack: this.viewer.stack }, { study: this.study, stack: this.#next });
  }

  #advance() {
    const place = this.seen ? this.#placing() : () => -1;
    const z = place(this.viewer.z);
    if (this.hasStrokes) this.edits.move(place);
    else this.edits.clear();
    if (this.seen && !this.current) this.replaced = this.seen;
    this.sent = false;
    this.seen = this.study;
    this.viewer.open(this.#next, z < 0 ? null : z);
    this.#next = null;
  }

  #changed() {
    if (this.study) this.dispatchEvent(new Event("change"));
  }
}
