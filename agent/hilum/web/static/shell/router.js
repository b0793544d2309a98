// Which page the address stands for. A page is `open(root, signal, parameter)`; it ends with the signal,
// and may return a function that tells whether leaving would lose work.

import { openAdmin } from "../admin/page.js";
import { openAgreement } from "../agreement.js";
import { session } from "../lib/api.js";
import { confirmed } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { empty } from "../lib/widgets.js";
import { openReference } from "../reference.js";
import { openStudy } from "../study/page.js";
import { openWorklist } from "../worklist/page.js";

export const ROUTES = [
  { title: "Worklist", href: "#/", path: /^#?\/?$/, role: "viewer", open: openWorklist },
  { title: "Study", path: /^#\/studies\/(\d{1,15})$/, role: "viewer", open: openStudy },
  { title: "Agreement", href: "#/agreement", path: /^#\/agreement$/, role: "reviewer", open: openAgreement },
  {
    title: "Administration",
    href: "#/admin",
    path: /^#\/admin(?:\/(\w+))?$/,
    role: "admin",
    open: openAdmin,
  },
  { title: "API", href: "#/api", path: /^#\/api$/, role: "viewer", open: openReference },
];

let shown = {};
let waived = false;

export const currentRoute = () => shown.route;
export const hasUnsavedWork = () => Boolean(shown.unsaved?.());

export async function mayLeave() {
  const question = ["Leave this page?", "What you have not saved or sent will be lost.", "Leave", "Stay"];
  if (hasUnsavedWork() && !(await confirmed(...question))) return false;
  waived = true;
  setTimeout(() => (waived = false), 5000); // in case the leaving fails
  return true;
}

function open() {
  shown.ending?.abort();
  waived = false;
  const { hash } = location;
  const route = ROUTES.find((each) => each.path.test(hash));
  const root = h("div");
  const page = document.getElementById("page");
  page.replaceChildren(root);
  page.scrollTop = 0;
  page.focus();
  shown = { hash, route, ending: new AbortController() };
  document.title = route ? `${route.title} · Hilum` : "Hilum";
  if (!route) root.append(empty("There is no such page."));
  else if (!session.may(route.role)) root.append(empty(`This page needs the role ${route.role}.`));
  else shown.unsaved = route.open(root, shown.ending.signal, route.path.exec(hash)[1]);
}

export function startRouting(onOpen) {
  const follow = async () => {
    const wanted = location.hash;
    if (wanted === shown.hash) return;
    if (hasUnsavedWork()) {
      history.pushState(null, "", shown.hash);
      if (!(await mayLeave())) return;
      history.replaceState(null, "", wanted || "#/");
    }
    open();
    onOpen();
  };
  addEventListener("hashchange", follow);
  addEventListener("beforeunload", (event) => {
    if (hasUnsavedWork() && !waived) event.preventDefault();
  });
  follow();
}
