// The bar at the top: the pages that the role may see, and the account.

import { api, attempt, session } from "../lib/api.js";
import { dialog } from "../lib/dialogs.js";
import { h, render } from "../lib/dom.js";
import { button, field, reporting, toast } from "../lib/widgets.js";
import { ROUTES, currentRoute, mayLeave } from "./router.js";

function changePassword() {
  const secret = (name, autocomplete) => h("input", { name, type: "password", required: true, autocomplete });
  const fields = [
    field("Present password", secret("old", "current-password")),
    field("New password", secret("new", "new-password")),
    field("New password again", secret("again", "new-password")),
  ];
  const submit = async ({ again, ...passwords }) => {
    if (again !== passwords.new) throw new Error("The new passwords differ.");
    session.user = await api.put("/session/password", passwords);
    toast("Your password is changed.");
  };
  dialog("Change your password", fields, { action: "Change", submit });
}

async function logOut() {
  if (!(await mayLeave())) return;
  try {
    session.user = await attempt("GET", "/session"); // another tab may have renewed it
    await attempt("DELETE", "/session");
  } catch (error) {
    if (error.status !== 401) throw error;
  }
  location.replace("/"); // drops all that the page holds of patients
}

export function showBar() {
  const link = (route) =>
    h(
      "a",
      { href: route.href, "aria-current": route.href === (currentRoute()?.href ?? "#/") ? "page" : null },
      route.title,
    );
  render(
    document.getElementById("bar"),
    h("a.brand", { href: "#/" }, h("img", { src: "/static/icon.svg", alt: "" }), "Hilum"),
    h(
      "nav",
      { "aria-label": "Pages" },
      ROUTES.filter((each) => each.href && session.may(each.role)).map(link),
    ),
    h("span.who", session.user.name, h("span.quiet", ` · ${session.user.role}`)),
    button("Password", changePassword, { class: "bare" }),
    button("Log out", reporting(logOut), { class: "bare" }),
  );
}
