// The API's reference, from its OpenAPI description.

import { api } from "./lib/api.js";
import { h, render } from "./lib/dom.js";
import { poll } from "./lib/poll.js";
import { card, table } from "./lib/widgets.js";

const nameOf = (schema) => schema.$ref?.split("/").at(-1);

function typeOf(schema = {}) {
  if (schema.$ref) return nameOf(schema);
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.prefixItems) return `[${schema.prefixItems.map(typeOf).join(", ")}]`;
  if (schema.type === "array") return `list of ${typeOf(schema.items)}`;
  if (typeof schema.additionalProperties === "object") return `map to ${typeOf(schema.additionalProperties)}`;
  return schema.type ?? "any";
}

/** The descriptions mark code with backticks. */
const prose = (text = "") => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

function fields(rows) {
  const row = ([name, schema, required, description]) => [
    h("code", name),
    typeOf(schema),
    [
      required && "Required. ",
      schema.default != null && `Default: ${JSON.stringify(schema.default)}. `,
      prose(description),
    ],
  ];
  return rows.length > 0 && table(["Name", "Type", "Meaning"], rows.map(row));
}

const contentOf = (content = {}) =>
  Object.entries(content)
    .map(([media, { schema }]) => (media.includes("json") ? typeOf(schema) : media))
    .join(", ");

function operation(path, method, { summary, description, parameters = [], requestBody, responses }) {
  const answers = Object.entries(responses).filter(([status]) => status !== "422");
  return h(
    "details.entry",
    h(
      "summary",
      h("b.method", { class: method }, method.toUpperCase()),
      h("code", path),
      h("span.quiet", prose(description ?? summary)),
    ),
    fields(parameters.map((each) => [each.name, each.schema ?? {}, each.required, each.description])),
    requestBody && h("p", "Takes ", h("code", contentOf(requestBody.content))),
    answers.map(([status, answer]) =>
      h("p", `Gives ${status}: `, answer.content ? h("code", contentOf(answer.content)) : answer.description),
    ),
  );
}

const model = ([name, schema]) =>
  h(
    "details.entry",
    h("summary", h("code", name)),
    schema.description && h("p", prose(schema.description)),
    schema.properties
      ? fields(
          Object.entries(schema.properties).map(([key, each]) => [
            key,
            each,
            schema.required?.includes(key),
            each.description,
          ]),
        )
      : h("p", h("code", typeOf(schema))),
  );

export function openReference(root, signal) {
  root.className = "sheet";
  const show = ({ info, paths, components }) =>
    render(
      root,
      h(
        ".heading",
        h("h1", `API ${info.version}`),
        h("a.button", { href: "/api/openapi.json" }, "openapi.json"),
      ),
      h(
        "p",
        prose(
          "This page uses the same API. A program sends `Authorization: Bearer TOKEN`, with a token from an administrator. Times are seconds since the epoch.",
        ),
      ),
      card(
        "Requests",
        Object.entries(paths).map(([path, methods]) =>
          Object.entries(methods).map((each) => operation(path, ...each)),
        ),
      ),
      card("Types", Object.entries(components.schemas).map(model)),
    );
  poll(
    () => api.get("/openapi.json"),
    show,
    signal,
    () => 60_000,
  );
}
