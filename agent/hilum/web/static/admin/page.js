// Administration, in four tabs.

import { h } from "../lib/dom.js";
import { openAccounts } from "./accounts.js";
import { openAudit } from "./audit.js";
import { openStatus } from "./status.js";
import { openUpload } from "./upload.js";

const TABS = new Map([
  ["node", ["Node", openStatus]],
  ["upload", ["Upload", openUpload]],
  ["accounts", ["Users and tokens", openAccounts]],
  ["audit", ["Audit trail", openAudit]],
]);

export function openAdmin(root, signal, tab) {
  if (!TABS.has(tab)) tab = "node";
  const link = ([name, [title]]) =>
    h("a", { href: `#/admin/${name}`, "aria-current": name === tab ? "page" : null }, title);
  const content = h(".stack");
  root.className = "sheet";
  root.append(
    h(
      ".heading",
      h("h1", "Administration"),
      h("nav.segmented", { "aria-label": "Administration" }, [...TABS].map(link)),
    ),
    content,
  );
  return TABS.get(tab)[1](content, signal);
}
