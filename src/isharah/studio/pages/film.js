// A signer films the whole batch with the camera app, and uploads it.

import { h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { get, me } from "./api.js";
import { icon } from "./icons.js";
import { label } from "./labels.js";
import { filming, send } from "./outbox.js";
import { retakeNotice, stillDue } from "./record.js";
import { button, fileButton, heading, notice, preview, refresh, watch } from "./ui.js";

/** @import { Batch, BatchSentence } from "./answers.js" */
/** @import { IconName } from "./icons.js" */

/** @type {[IconName, string][]} */
const STEPS = [
  ["list", t("Sign the sentences in this order, in one video.")],
  ["hand", t("Rest your hands for two seconds after each.")],
  ["redo", t("A mistake? Rest, then sign that sentence again.")],
];

/**
 * The list that was being filmed may have been recorded in the browser instead.
 * @param {Batch} batch
 */
export function forgetFinishedList({ sentences }) {
  const open = sentences.filter((each) => !each.sent).map((each) => each.id);
  if (!filming.read()?.some(({ id }) => open.includes(id))) filming.write();
}

/** The list that was first shown stays until its video has arrived, since it may be filmed already. */
export default async function film() {
  const batch = await get("batch"),
    due = stillDue(batch);
  forgetFinishedList(batch);
  const list = due.length ? (filming.read() ?? due) : [];
  if (list.length) filming.write(list);
  else location.hash = "#/home";
  const ids = list.map((each) => each.id);
  const renew = () => {
    filming.write();
    refresh();
  };
  const changed =
    String(ids) !== String(due.map((each) => each.id)) &&
    notice(
      ".warn",
      "list",
      h(
        ".stack",
        t("Your list has changed since you opened this one. If you have filmed this one, send it."),
        button(t("I have not filmed yet. Show the new list"), renew, { look: ".small" }),
      ),
    );

  /** @param {File} file */
  function look(file) {
    const accept = () => {
      location.hash = "#/home";
      return send(file, "batch", ids);
    };
    const box = preview(
      t("Is this the right video?"),
      file,
      h("p", t("Sentences that it should have: {count}. The first is:", { count: list.length })),
      label(list[0].text),
      h(
        ".halves",
        button(t("Cancel"), () => box.close(), { picture: "cross" }),
        button(t("Yes, send it"), accept, { look: ".primary", picture: "check" }),
      ),
    );
  }
  /** @type {(each: BatchSentence, at: number) => HTMLElement} */
  const row = (each, at) => {
    const play = button(null, () => watch(each.text, each.reference), { picture: "play", "aria-label": t("Watch") });
    return h("li.row", h("span.ordinal", at + 1), h(".grow.stack", label(each.text), retakeNotice(each)), play);
  };
  return h(
    ".stack.narrow",
    heading(t("Film with the camera app")),
    changed,
    h(
      "ol.steps",
      STEPS.map(([picture, text]) => h("li.card", icon(picture), text)),
    ),
    h("ol.card.list", list.map(row)),
    fileButton(t("Send the video"), "video/*", look, { look: ".primary.large.sticky" }),
    h("p.note.centred", t("The limit is {size} MB.", { size: me.upload_limit })),
  );
}
