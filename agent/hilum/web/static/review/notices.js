// What a reader is told when the result changes under them.

import { confirmed } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { clock, percent } from "../lib/format.js";
import { button } from "../lib/widgets.js";

/** Who changed what between two states of a study. */
function difference(before, now) {
  // Without a version, its latest review had not been carried out yet.
  const known = before.version ? before.reviews : [before.summary.review];
  const since = Math.max(0, ...known.map((review) => review?.at ?? 0));
  const said = ({ reader, verdict, at, comment }) =>
    `${reader} ${verdict} ${verdict === "corrected" ? "the masks" : "the result"} at ${clock(at)}` +
    (comment ? ` (“${comment}”).` : ".");
  const words = now.reviews.filter((review) => review.at > since).map(said);
  if (!words.length) words.push("The study's images or its analysis changed.");
  const [from, to] = [percent(before.opacity_percent), percent(now.opacity_percent)];
  if (from !== to && now.opacity_percent != null) words.push(`Opacity went from ${from} to ${to}.`);
  return words.join(" ");
}

export async function discardStrokes(reading) {
  const question = ["Discard your strokes?", "They have not been saved.", "Discard", "Keep them"];
  if (!reading.hasStrokes || (await confirmed(...question))) reading.discard();
}

function conflict(reading) {
  const { fits, study, seen } = reading;
  const outlook = {
    true: "The viewer still shows the earlier masks.",
    false: "The new result is of other images, which your strokes do not fit.",
    null:
      study.updating || study.version ? "The new result is on its way." : "There is no result to review now.",
  }[fits];
  return h(
    ".note.warn.conflict",
    { role: "alert" },
    h("p", h("b", "Your strokes are kept, but not saved. "), difference(seen, study), " ", outlook),
    h(
      ".actions",
      button("Lay my strokes over the new masks", () => reading.layOver(), {
        class: "primary",
        disabled: !fits,
      }),
      button("Discard my strokes", () => discardStrokes(reading)),
    ),
  );
}

export function notices(reading) {
  const { study, replaced, sent } = reading;
  if (reading.inConflict) return conflict(reading);
  if (reading.awaited) {
    const text = `${sent ? "Your correction is saved. " : ""}A new result is on its way. The figures are still the earlier ones.`;
    return h("p.note.info.awaited", h("i.spinner"), text);
  }
  if (sent)
    return h(
      "p.note.bad",
      "Your correction is saved, but its analysis failed. An administrator can retry it.",
    );
  return (
    replaced && h("p.note.info.replaced", h("b", "This is the new result. "), difference(replaced, study))
  );
}
