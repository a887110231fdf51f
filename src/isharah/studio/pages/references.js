// An expert records one sentence's reference, or those that have none.
import { get } from "./api.js";
import { waiting } from "./outbox.js";
import { recorder } from "./recorder.js";

export default async function references({ params, signal }) {
  const { rows } = await get(
    "sentences",
    params.has("sentence") ? { only: params.get("sentence") } : { show: "unrecorded" },
  );
  const due = rows.filter(
    (each) => params.has("sentence") || !(each.waiting || waiting.some((video) => video.sentences.includes(each.id))),
  );
  const sentences = due.map(({ id, text, gloss }) => ({ id, text: text || gloss }));
  return recorder({ sentences, kind: "reference", back: "#/sentences", signal });
}
