// The OpenAPI description, as a page.
import { fill, h } from "../static/dom.js";

/** @import { Child } from "../static/dom.js" */
/** @import { OpenApi, Schema } from "./answers.js" */

/** @type {OpenApi} */
const api = await (await fetch("openapi.json")).json();
/** @param {Schema} schema */
const nameOf = (schema) => schema.$ref?.split("/").pop() ?? "";

/**
 * @param {Schema} schema
 * @returns {string | undefined}
 */
function typeOf(schema) {
  if (schema.$ref) return nameOf(schema);
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" or ");
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  return schema.contentMediaType || schema.format === "binary" ? "file" : schema.type;
}

/** @param {Child[][]} rows */
const table = (rows) =>
  h(
    "table",
    rows.map(([name, ...cells]) =>
      h(
        "tr",
        h("th", h("code", name)),
        cells.map((cell) => h("td", cell)),
      ),
    ),
  );
/** @param {Schema} schema */
const fields = ({ properties = {} }) =>
  table(Object.entries(properties).map(([name, each]) => [name, typeOf(each), each.description]));

const routes = Object.entries(api.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, { summary, requestBody, responses }]) => {
    const form = requestBody && api.components.schemas[nameOf(Object.values(requestBody.content)[0].schema)];
    const answers = Object.entries(responses).map(([code, { description, content }]) => [
      code,
      content ? typeOf(content["application/json"].schema) : description,
    ]);
    const example = form && h("pre", `curl -F file=@clip.mp4 ${new URL(`.${path}`, location.href)}`);
    return h(
      "section.card.stack",
      h("h2", `${method.toUpperCase()} ${path}`),
      h("p", summary),
      example,
      form && fields(form),
      table(answers),
    );
  }),
);
const types = Object.entries(api.components.schemas)
  .filter(([name]) => !/^Body_|Validation/.test(name))
  .map(([name, schema]) => h("section.card.stack", h("h2", name), fields(schema)));
const links = [h("a", { href: "openapi.json" }, "openapi.json"), h("a", { href: "./" }, "Camera")];
fill(
  document.body,
  h("header.row", h("h1.grow", `Isharah API ${api.info.version}`), links),
  h("main.stack", routes, types),
);
