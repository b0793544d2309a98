// The login. It hides the page without ending it, so that unsaved work outlasts an expired login.

import { attempt, session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field, form } from "../lib/widgets.js";

function cover(content) {
  const login = document.getElementById("login");
  login.replaceChildren(...content);
  login.hidden = !content.length;
  for (const id of ["bar", "page"]) document.getElementById(id).hidden = !login.hidden;
}

/** `refusal` is the 401 that called for it. */
export function askForLogin(refusal) {
  const { promise, resolve } = Promise.withResolvers();
  const known = session.user?.name;
  const name = h("input", {
    name: "name",
    value: known,
    required: true,
    autocomplete: "username",
    maxlength: 64,
  });
  const password = h("input", {
    name: "password",
    type: "password",
    required: true,
    autocomplete: "current-password",
  });
  name.autocapitalize = "none";

  async function submit(values) {
    password.value = "";
    password.focus();
    session.user = await attempt("POST", "/session", values);
    cover([]);
    resolve();
  }

  const first = [
    "This node has no users yet. Its administrator makes the first one with ",
    h("code", "hilum user add NAME --role admin"),
  ];
  for (const open of document.querySelectorAll("dialog[open]")) open.close();
  cover([
    form(
      "form.card",
      submit,
      h("img", { src: "/static/icon.svg", alt: "" }),
      h("h1", "Hilum"),
      h("p.quiet", "Chest CT triage and review"),
      known && h("p.note.info", "Your login has ended. Log in again to go on; nothing is lost."),
      refusal.body.no_users && h("p.note.info", first),
      field("Name", name),
      field("Password", password),
      h("button.primary", "Log in"),
    ),
  ]);
  (known ? password : name).focus();
  return promise;
}
