// Uploading DICOM files, folders and zips.

import { api } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { button, card, reporting } from "../lib/widgets.js";

const PARALLEL = 3;

/** crypto.randomUUID needs HTTPS, which a node on a hospital's own network may lack. */
function uuid() {
  const digit = () => (crypto.getRandomValues(new Uint8Array(1))[0] & 15).toString(16);
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replaceAll("x", digit);
}

async function* filesIn(entry) {
  if (entry.isFile) return yield await new Promise((...callbacks) => entry.file(...callbacks));
  const reader = entry.createReader();
  for (
    let entries;
    (entries = await new Promise((...callbacks) => reader.readEntries(...callbacks))).length;
  ) {
    for (const each of entries) yield* filesIn(each);
  }
}

async function dropped({ items, files }) {
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean); // only during the event
  if (!entries.length) return [...files];
  return (await Promise.all(entries.map((entry) => Array.fromAsync(filesIn(entry))))).flat();
}

async function send(files, tally, show, signal) {
  const batch = uuid();
  const waiting = files.values();
  const refuse = (cause) => tally.refused.set(cause, (tally.refused.get(cause) ?? 0) + 1);
  async function work() {
    for (const file of waiting) {
      if (signal.aborted || tally.fault) return;
      try {
        const { stored, ignored, refused } = await api.post(`/uploads?batch=${batch}`, file);
        tally.stored += stored;
        tally.ignored += ignored;
        refused.forEach(refuse);
      } catch (error) {
        if ([0, 401, 403].includes(error.status)) return void (tally.fault = error.message);
        refuse(error.message);
      }
      tally.files++;
      tally.bytes += file.size;
      show();
    }
  }
  await Promise.all(Array.from({ length: PARALLEL }, work));
  // Ending a batch says that it is whole, which a broken one is not.
  if (tally.files === files.length) await api.post(`/uploads/${batch}/end`);
}

export function openUpload(root, signal) {
  let busy = false;
  const report = h(".upload-report", { role: "status" });

  async function upload(files) {
    if (busy || !files.length) return;
    const size = files.reduce((sum, file) => sum + file.size, 0);
    const tally = { files: 0, bytes: 0, stored: 0, ignored: 0, refused: new Map(), fault: null };
    const show = () => {
      zone.classList.toggle("disabled", busy);
      const state = busy ? "Sending" : tally.fault ? "Stopped" : "Done";
      render(
        report,
        h("progress", {
          max: size || 1,
          value: busy && files.length === 1 ? null : tally.bytes,
          "aria-label": "Upload",
        }),
        h(
          "p",
          h("b", `${state}: `),
          `${number(tally.files)} of ${count(files.length, "file")}, ${number(size / 1e6, 1)} MB in all.`,
        ),
        h(
          "p",
          `${count(tally.stored, "object")} stored. `,
          tally.ignored > 0 && `${count(tally.ignored, "file")} ignored: not DICOM.`,
        ),
        [...tally.refused].map(([cause, n]) => h("p.note.warn", `${number(n)} refused: ${cause}`)),
        tally.fault &&
          h("p.note.bad", `${tally.fault} Upload the same files again: what has arrived is not doubled.`),
        !busy && tally.stored > 0 && h("a", { href: "#/" }, "Go to the worklist"),
      );
    };
    busy = true;
    show();
    await send(files, tally, show, signal).catch((error) => (tally.fault = error.message));
    busy = false;
    show();
  }

  function picker(text, properties) {
    const onchange = () => {
      upload([...input.files]);
      input.value = "";
    };
    const input = h("input", { type: "file", hidden: true, multiple: true, onchange, ...properties });
    return [input, button(text, () => input.click())];
  }

  const zone = h(
    ".dropzone",
    h("p", "Drop DICOM files, folders or zips here"),
    h(".actions", picker("Choose a folder", { webkitdirectory: true }), picker("Choose files or a zip")),
  );
  // On the whole window, since a file that is dropped beside the zone would replace the page.
  const hovering = (over) => (event) => {
    event.preventDefault();
    zone.classList.toggle("over", over);
  };
  addEventListener("dragover", hovering(true), { signal });
  addEventListener("dragleave", hovering(false), { signal });
  addEventListener("drop", hovering(false), { signal });
  addEventListener(
    "drop",
    reporting(async (event) => upload(await dropped(event.dataTransfer))),
    { signal },
  );

  const note = h(
    "small",
    "Uploaded studies are analysed like those from a scanner, and their results go to the same destinations.",
  );
  root.append(card("Upload studies", note, zone, report));
  return () => busy;
}
