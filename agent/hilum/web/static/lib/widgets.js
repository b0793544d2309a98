// Small parts that several pages share.

import { h } from "./dom.js";
import { PRIORITIES } from "./format.js";

const MEANINGS = {
  routine: "No flag was raised. This does not mean normal.",
  not_assessed: "Hilum could not judge this study.",
};

export const priorityBadge = (priority) =>
  h("span.priority", { class: priority, title: MEANINGS[priority] }, PRIORITIES[priority]);

/** `tone` is warn, bad or info. */
export const tag = (text, tone) => h("span.tag", { class: tone }, text);

export const button = (text, onclick, properties = {}) =>
  h("button", { type: "button", "data-key": String(text), onclick, ...properties }, text);

export const toggle = (text, pressed, onclick, properties = {}) =>
  button(text, onclick, { "aria-pressed": pressed, ...properties });

export const group = (name, ...buttons) => h(".segmented", { role: "group", "aria-label": name }, buttons);
export const field = (label, control) => h("label.field", h("span", label), control);
export const card = (title, ...content) => h("section.card", { "data-key": title }, h("h2", title), content);
export const empty = (text) => h("p.empty", text);

/** `options` are pairs of value and text. */
export const select = (properties, options, chosen) =>
  h(
    "select",
    properties,
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );

/** A heading that starts with # stands over numbers. */
export function table(headings, rows) {
  const heading = (text) =>
    h("th", { scope: "col", class: text[0] === "#" && "number" }, text.replace(/^#/, ""));
  const cell = (content, column) => h("td", { class: headings[column][0] === "#" && "number" }, [content]);
  const row = (cells) => h("tr", { "data-key": typeof cells[0] === "string" && cells[0] }, cells.map(cell));
  return h("table.plain", h("thead", h("tr", headings.map(heading))), h("tbody", rows.map(row)));
}

export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter((pair) => pair?.[1]).map(([name, value]) => [h("dt", name), h("dd", value)]),
  );

export function toast(text, tone) {
  const note = h(".toast", { class: tone }, text);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), tone === "bad" ? 10_000 : 4000);
}

/** Wraps a handler, so that its failure is shown. */
export const reporting = (action) => async (event) => {
  try {
    await action(event);
  } catch (error) {
    toast(error.message, "bad");
  }
};

/** A form whose `submit` gets the fields by name, and whose failure shows inside it. */
export function form(selector, submit, ...content) {
  const fault = h("p.fault", { role: "alert" });
  let busy = false;
  const onsubmit = async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    fault.textContent = "";
    try {
      await submit(Object.fromEntries(new FormData(element)), element);
    } catch (error) {
      fault.textContent = error.message;
    }
    busy = false;
  };
  const element = h(selector, { onsubmit }, content, fault);
  return element;
}
