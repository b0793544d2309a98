// Building and updating elements. Strings only ever become text nodes, so no value can turn into markup.

const handlers = new WeakMap();
const present = (children) => children.flat(Infinity).filter((each) => each || each === 0);

function build(create, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag || "div");
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  const { class: more, style = {}, ...rest } = properties;
  const names = [...classes, more].filter(Boolean).join(" ");
  if (names) element.setAttribute("class", names);
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  for (const [name, value] of Object.entries(rest)) {
    if (name.startsWith("on")) {
      element[name] = value;
      handlers.set(element, [...(handlers.get(element) ?? []), name]);
    } else if (name.startsWith("aria-") ? value != null : value != null && value !== false) {
      element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
    }
  }
  element.append(...present(children));
  return element;
}

/** `h("a.quiet", {href}, "text")`. Children may be nested in arrays; false, null and "" are left out. */
export const h = (selector, ...children) => build((tag) => document.createElement(tag), selector, children);

export const svg = (selector, ...children) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, children);

/**
 * Makes `parent` show `children` and changes only what differs, so that focus, selection, scrolling and
 * loaded images survive. Siblings that may move carry a `data-key`.
 */
export function render(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, h("div", children));
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({ preventScroll: true });
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? node.classList?.[0] ?? ""}`;

function patchChildren(parent, model) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = [...model.childNodes].map((node) => {
    const old = spare.get(identity(node))?.shift();
    return old ? patch(old, node) : node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  wanted.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

function patch(old, node) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
    const value = node.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // the reader opens and closes
    if (name === "style") old.style.cssText = node.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of [...(handlers.get(old) ?? []), ...(handlers.get(node) ?? [])]) old[name] = node[name];
  handlers.set(old, handlers.get(node));
  const { value } = node;
  patchChildren(old, node);
  if (old.nodeName === "SELECT" && old !== document.activeElement) old.value = value;
  return old;
}

/** Calls `keys[key]` until `signal` ends, but not while someone types, or a dialog or the login is up. */
export function shortcuts(keys, signal) {
  const listen = (event) => {
    if (event.altKey || document.querySelector("dialog[open], #page[hidden]")) return;
    if (event.target.matches("textarea, select, input:not([type=range], [type=checkbox])")) return;
    if (event.target.matches("[data-own-keys]") && /^(Arrow|Page|Home|End)/.test(event.key)) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const action = keys[event.ctrlKey || event.metaKey ? `Ctrl+${key}` : key];
    if (!action) return;
    event.preventDefault();
    action(event);
  };
  document.addEventListener("keydown", listen, { signal });
}
