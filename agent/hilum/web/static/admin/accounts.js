// Users and API tokens.

import { api, session } from "../lib/api.js";
import { dialog } from "../lib/dialogs.js";
import { h, render } from "../lib/dom.js";
import { poll } from "../lib/poll.js";
import { button, card, empty, field, select, table, tag } from "../lib/widgets.js";

const ROLES = [
  ["viewer", "viewer: looks"],
  ["reviewer", "reviewer: also reviews and corrects"],
  ["admin", "admin: also runs the node"],
];

const nameField = () =>
  field("Name", h("input", { name: "name", required: true, maxlength: 64, autocomplete: "off" }));
const roleField = (role) => field("Role", select({ name: "role" }, ROLES, role));
const passwordField = (label, required) =>
  field(label, h("input", { name: "password", type: "password", required, autocomplete: "new-password" }));
const pathOf = (kind, name) => `/${kind}/${encodeURIComponent(name)}`;

function addUser() {
  const submit = async ({ name, ...account }) => {
    // The same request would change a user of that name.
    const taken = (await api.get("/users")).some(
      (user) => user.name.toLowerCase() === name.trim().toLowerCase(),
    );
    if (taken) throw new Error(`There is a user ${name} already.`);
    await api.put(pathOf("users", name.trim()), account);
  };
  return dialog("Add a user", [nameField(), roleField("viewer"), passwordField("Password", true)], {
    action: "Add",
    submit,
  });
}

function changeUser({ name, role }) {
  const submit = (given) =>
    api.put(pathOf("users", name), { role: given.role, password: given.password || null });
  const fields = [roleField(role), passwordField("New password, or empty to keep it", false)];
  return dialog(`Change ${name}`, fields, { action: "Change", submit });
}

async function addToken() {
  let made;
  const submit = async (account) => (made = await api.post("/tokens", account));
  if (!(await dialog("Make a token", [nameField(), roleField("viewer")], { action: "Make", submit }))) return;
  await dialog(`The token ${made.name}`, [
    h("p", "Copy it now. It is not shown again."),
    h("code.secret", made.token),
  ]);
}

function remove(kind, action, name, consequence) {
  const submit = () => api.delete(pathOf(kind, name));
  return dialog(`${action} ${name}?`, h("p", consequence), { action, submit });
}

export function openAccounts(root, signal) {
  const act = (text, action, name) =>
    button(text, () => action().then(refresh), { "aria-label": name && `${text} ${name}` });

  const user = (account) => {
    const { name, role } = account;
    const own = name === session.user.name;
    const removal = () => remove("users", "Remove", name, "They can no longer log in. Their reviews stay.");
    return [
      name,
      [role, " ", own && tag("you")],
      h(
        ".actions",
        act("Change", () => changeUser(account), name),
        !own && act("Remove", removal, name),
      ),
    ];
  };
  const token = ({ name, role }) => {
    const removal = () => remove("tokens", "Revoke", name, "Programs that use it are refused from now on.");
    return [name, role, h(".actions", act("Revoke", removal, name))];
  };
  const show = ([users, tokens]) =>
    render(
      root,
      h(
        ".columns",
        card(
          "Users",
          table(["Name", "Role", ""], users.map(user)),
          h(".actions", act("Add a user", addUser)),
        ),
        card(
          "API tokens",
          tokens.length
            ? table(["Name", "Role", ""], tokens.map(token))
            : empty("A token lets a program use the API."),
          h(".actions", act("Make a token", addToken)),
        ),
      ),
    );
  const refresh = poll(
    () => Promise.all([api.get("/users"), api.get("/tokens")]),
    show,
    signal,
    () => 15_000,
  );
}
