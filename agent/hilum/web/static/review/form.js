// A reviewer's verdict, with an optional label, CO-RADS category and comment.

import { confirmed } from "../lib/dialogs.js";
import { h, render, shortcuts } from "../lib/dom.js";
import { LABELS, count } from "../lib/format.js";
import { button, select, toast } from "../lib/widgets.js";
import { discardStrokes } from "./notices.js";

const CORADS = ["very low", "low", "equivocal", "high", "very high"].map((word, at) => [
  at + 1,
  `CO-RADS ${at + 1}, ${word}`,
]);
const REJECTION = [
  "Reject this result?",
  "A new edition goes out, which says that its masks, figures and findings are not to be relied on.",
  "Reject",
];

export class ReviewForm {
  #label = select({ "aria-label": "Label" }, [["", "No label"], ...Object.entries(LABELS)]);
  #corads = select({ "aria-label": "CO-RADS" }, [["", "No CO-RADS"], ...CORADS]);
  #comment = h("textarea", {
    "aria-label": "Comment",
    placeholder: "Comment (optional)",
    maxlength: 1000,
    rows: 2,
  });
  #title = h("h2");
  #fault = h("p.fault", { role: "alert" });
  #actions = h(".actions");

  constructor(reading, signal) {
    this.reading = reading;
    const opinion = [h(".pair", this.#label, this.#corads), this.#comment];
    this.element = h("section.review", { hidden: true }, this.#title, opinion, this.#fault, this.#actions);
    reading.edits.addEventListener("change", () => this.show());
    shortcuts({ c: () => this.#correct() }, signal);
  }

  get hasOpinion() {
    return Boolean(this.#label.value || this.#corads.value || this.#comment.value.trim());
  }

  get #ready() {
    const { current, saving, sent, tools } = this.reading;
    return current && !saving && !sent && !tools.busy;
  }

  #correct() {
    if (this.#ready) this.reading.tools.activate(true);
  }

  async #submit(verdict) {
    const { version } = this.reading.seen;
    if (verdict === "rejected" && !(await confirmed(...REJECTION))) return;
    const opinion = {
      label: this.#label.value || null,
      corads: Number(this.#corads.value) || null,
      comment: this.#comment.value.trim(),
    };
    this.#fault.textContent = "";
    try {
      if (version !== this.reading.seen.version)
        throw new Error("The result changed meanwhile. Look at it again.");
      await this.reading.submit(verdict, opinion);
      for (const control of [this.#label, this.#corads, this.#comment]) control.value = "";
      if (verdict !== "corrected") toast(`You ${verdict} this result.`);
    } catch (error) {
      // With strokes, the notice above the viewer tells of a conflict, and offers the way out.
      if (error.status !== 409 || !this.reading.hasStrokes)
        this.#fault.textContent = `Not saved. ${error.message}`;
    }
  }

  show() {
    const { reading } = this;
    const { tools, edits, saving } = reading;
    const disabled = !this.#ready;
    this.element.hidden = !reading.seen;
    render(
      this.#title,
      "Your review",
      reading.hasStrokes && h("span", `${count(edits.slices().length, "slice")} edited`),
    );
    const correcting = [
      button(saving ? "Saving…" : "Save correction", () => this.#submit("corrected"), {
        class: "primary",
        disabled: disabled || !reading.hasStrokes,
      }),
      button("Cancel", () => discardStrokes(reading), { disabled: saving }),
    ];
    const judging = [
      button("Accept", () => this.#submit("accepted"), { class: "primary", disabled }),
      button("Correct", () => this.#correct(), { disabled, title: "Key C" }),
      button("Reject", () => this.#submit("rejected"), { disabled }),
    ];
    render(this.#actions, tools.active ? correcting : judging);
  }
}
