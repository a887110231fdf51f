// A signer records the batch in the browser.
import { h } from "/static/dom.js";
import { get } from "./api.js";
import { waiting } from "./outbox.js";
import { recorder } from "./recorder.js";
import { notice, written } from "./ui.js";
import { REASONS } from "./words.js";

/** @import { Batch, BatchSentence } from "./answers.js" */
/** @import { Visit } from "./ui.js" */

/**
 * The sentences that are neither on the server nor on their way to it.
 * @param {Batch} batch
 */
export const stillDue = (batch) =>
  batch.sentences.filter((each) => !each.sent && !waiting.some((video) => video.sentences.includes(each.id)));

/** @param {BatchSentence} sentence */
export function retakeNotice({ retake }) {
  return (
    retake &&
    notice(
      ".warn",
      REASONS[retake.reason].icon,
      h("strong", REASONS[retake.reason].text),
      retake.note && written(retake.note),
    )
  );
}

/** @param {Visit} visit */
export default async function record({ signal }) {
  const sentences = stillDue(await get("batch")).map((each) => ({ ...each, hint: retakeNotice(each) }));
  return recorder({ sentences, kind: "take", back: "#/home", signal });
}
