// Modal dialogs.

import { h } from "./dom.js";
import { button, form } from "./widgets.js";

/** Resolves to whether `action` was chosen and `submit` went well. Without an action it only informs. */
export function dialog(title, content, { action, cancel = action ? "Cancel" : "Close", submit } = {}) {
  const { promise, resolve } = Promise.withResolvers();
  const finish = async (values) => {
    await submit?.(values);
    box.close("done");
  };
  const buttons = h(
    ".actions",
    button(cancel, () => box.close()),
    action && h("button.primary", action),
  );
  const onclose = () => {
    box.remove();
    resolve(box.returnValue === "done");
  };
  const box = h(
    "dialog",
    { "aria-label": title, onclose },
    form("form", finish, h("h2", title), content, buttons),
  );
  document.body.append(box);
  box.showModal();
  return promise;
}

export const confirmed = (title, text, action, cancel) => dialog(title, h("p", text), { action, cancel });

/** `sections` maps a heading to pairs of keys, split by commas, and what they do. */
export function showKeys(sections) {
  const line = ([keys, meaning]) => [
    h(
      "dt",
      keys.split(", ").map((key) => h("kbd", key)),
    ),
    h("dd", meaning),
  ];
  const section = ([name, lines]) => h("section", h("h3", name), h("dl", lines.map(line)));
  return dialog("Keys", h(".keys", Object.entries(sections).map(section)));
}
