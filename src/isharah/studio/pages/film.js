// A signer films the whole batch with the camera app, and uploads it.

import { h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { get, me } from "./api.js";
import { icon } from "./icons.js";
import { label } from "./labels.js";
import { send } from "./outbox.js";
import { retakeNotice, stillDue } from "./record.js";
import { button, fileButton, heading, watch } from "./ui.js";

/** @import { BatchSentence } from "./answers.js" */
/** @import { IconName } from "./icons.js" */

/** @type {[IconName, string][]} */
const STEPS = [
  ["list", t("Sign the sentences in this order, in one video.")],
  ["hand", t("Rest your hands for two seconds after each.")],
  ["redo", t("A mistake? Rest, then sign that sentence again.")],
];

export default async function film() {
  const due = stillDue(await get("batch"));
  if (!due.length) location.hash = "#/home";
  /** @param {File} file */
  const upload = async (file) => {
    const sending = send(
      file,
      "batch",
      due.map((each) => each.id),
    );
    location.hash = "#/home";
    await sending;
  };
  /** @type {(each: BatchSentence, at: number) => HTMLElement} */
  const row = (each, at) => {
    const play = button(null, () => watch(each.text, each.reference), { picture: "play", "aria-label": t("Watch") });
    return h("li.row", h("span.ordinal", at + 1), h(".grow.stack", label(each.text), retakeNotice(each)), play);
  };
  return h(
    ".stack.narrow",
    heading(t("Film with the camera app")),
    h(
      "ol.steps",
      STEPS.map(([picture, text]) => h("li.card", icon(picture), text)),
    ),
    h("ol.card.list", due.map(row)),
    fileButton(t("Send the video"), "video/*", upload, { look: ".primary.large.sticky" }),
    h("p.note.centred", t("The limit is {size} MB.", { size: me.upload_limit })),
  );
}
