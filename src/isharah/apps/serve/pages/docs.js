// The OpenAPI description, as a page.
import { fill, h } from "../static/dom.js";

const api = await (await fetch("openapi.json")).json();
const nameOf = (schema) => schema.$ref.split("/").pop();
const typeOf = (schema) =>
  schema.$ref ? nameOf(schema) : schema.anyOf ? schema.anyOf.map(typeOf).join(" or ") : schema.items ? `list of ${typeOf(schema.items)}` : schema.contentMediaType || schema.format === "binary" ? "file" : schema.type;
const table = (rows) => h("table", rows.map(([name, ...cells]) => h("tr", h("th", h("code", name)), cells.map((cell) => h("td", cell)))));
const fields = ({ properties }) => table(Object.entries(properties).map(([name, each]) => [name, typeOf(each), each.description]));

const routes = Object.entries(api.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, { summary, requestBody, responses }]) => {
    const form = requestBody && api.components.schemas[nameOf(Object.values(requestBody.content)[0].schema)];
    const answers = Object.entries(responses).map(([code, { description, content }]) => [
      code,
      content ? typeOf(content["application/json"].schema) : description,
    ]);
    const example = form && h("pre", `curl -F file=@clip.mp4 ${new URL(`.${path}`, location)}`);
    return h("section.card.stack", h("h2", `${method.toUpperCase()} ${path}`), h("p", summary), example, form && fields(form), table(answers));
  }),
);
const types = Object.entries(api.components.schemas)
  .filter(([name]) => !/^Body_|Validation/.test(name))
  .map(([name, schema]) => h("section.card.stack", h("h2", name), fields(schema)));
const links = [h("a", { href: "openapi.json" }, "openapi.json"), h("a", { href: "./" }, "Camera")];
fill(document.body, h("header.row", h("h1.grow", `Isharah API ${api.info.version}`), links), h("main.stack", routes, types));
