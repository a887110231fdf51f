// The OpenAPI description, as a page.
import { fill, h } from "../static/dom.js";

/** @import { Child } from "../static/dom.js" */
/** @import { Health, OpenApi, Schema } from "./answers.js" */

const JSON_BODY =
  'In place of the form, send the JSON {"keypoints": [frames][points][x, y], "fps": 30}, with null for a missing number.';
// OpenAPI has no way to describe a WebSocket.
const LIVE = [
  ["First", "The server sends the skeleton's edges. With a token, connect to /live?token=TOKEN."],
  ["A picture", "Send a little-endian float64 of seconds, and then a JPEG, as one binary message."],
  ["Keypoints", 'Or send the text {"time": seconds, "keypoints": [points][x, y]}.'],
  ["Each answer", "JSON with the time, the sentences that ended and, twice a second, the pending one."],
  ["To finish", "An empty message ends the sentence in progress."],
];

/** @type {OpenApi} */
const api = await (await fetch("openapi.json")).json();
/** @type {Health} */
const health = await (await fetch("health")).json();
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

const header = health.needs_token ? '-H "Authorization: Bearer $ISHARAH_TOKEN" ' : "";
const field = health.reads === "glosses" ? "--form-string 'gloss=FIRST SECOND'" : "-F file=@clip.mp4";
const routes = Object.entries(api.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, { summary, requestBody, responses }]) => {
    const form = requestBody && api.components.schemas[nameOf(Object.values(requestBody.content)[0].schema)];
    const answers = Object.entries(responses).map(([code, { description, content }]) => [
      code,
      content ? typeOf(content["application/json"].schema) : description,
    ]);
    const example = form && h("pre", `curl ${header}${field} ${new URL(`.${path}`, location.href)}`);
    return h(
      "section.card.stack",
      h("h2", `${method.toUpperCase()} ${path}`),
      h("p", summary),
      example,
      form && health.needs_token && h("p.note", "Set ISHARAH_TOKEN to the server's token first."),
      form && health.reads === "keypoints" && h("p", JSON_BODY),
      form && fields(form),
      table(answers),
    );
  }),
);
const live = h("section.card.stack", h("h2", "WS /live"), h("p", "Caption frames as they come"), table(LIVE));
const types = Object.entries(api.components.schemas)
  .filter(([name]) => !/^Body_|Validation/.test(name))
  .map(([name, schema]) => h("section.card.stack", h("h2", name), fields(schema)));
const links = [h("a", { href: "openapi.json" }, "openapi.json"), h("a", { href: "./" }, "Camera")];
fill(
  document.body,
  h("header.row", h("h1.grow", `Isharah API ${api.info.version}`), links),
  h("main.stack", routes, health.reads !== "glosses" && live, types),
);
