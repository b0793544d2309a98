// Starts the page: a login, and then whatever the address asks for.

import { attempt, session } from "./lib/api.js";
import { showTrouble } from "./lib/poll.js";
import { showBar } from "./shell/bar.js";
import { askForLogin } from "./shell/login.js";
import { hasUnsavedWork, startRouting } from "./shell/router.js";

async function enter() {
  for (;;) {
    try {
      session.user = await attempt("GET", "/session");
      return showTrouble(null);
    } catch (error) {
      showTrouble(error.status === 401 ? null : error);
      if (error.status === 401) return askForLogin(error);
      await new Promise((resolve) => setTimeout(resolve, 2000));
    }
  }
}

let renewal;
session.renew = (error) => {
  const before = session.user;
  renewal ??= askForLogin(error).then(() => {
    renewal = null;
    const same = before.name === session.user.name && before.role === session.user.role;
    if (same || hasUnsavedWork()) showBar();
    else location.reload();
  });
  return renewal;
};

await enter();
for (const id of ["bar", "page"]) document.getElementById(id).hidden = false;
startRouting(showBar);
