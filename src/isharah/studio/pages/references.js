// An expert records one sentence's reference, or those that have none.
import { get } from "./api.js";
import { waiting } from "./outbox.js";
import { recorder } from "./recorder.js";

/** @import { Visit } from "./ui.js" */

/** @param {Visit} visit */
export default async function references({ params, signal }) {
  const only = params.get("sentence");
  const { rows } = await get("sentences", only === null ? { show: "unrecorded" } : { only });
  const due = rows.filter(
    (each) => only !== null || !(each.waiting || waiting.some((video) => video.sentences.includes(each.id))),
  );
  const sentences = due.map(({ id, text, gloss }) => ({ id, text: text || gloss }));
  return recorder({ sentences, kind: "reference", back: "#/sentences", signal });
}
