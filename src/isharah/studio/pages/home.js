// A signer's first page: the batch, retakes and receipts.

import { h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { api, get, me } from "./api.js";
import { forgetFinishedList } from "./film.js";
import { icon } from "./icons.js";
import { label } from "./labels.js";
import { receipts, waiting } from "./outbox.js";
import { retakeNotice, stillDue } from "./record.js";
import { button, chip, confirming, empty, link, live, poll, warnings, watch, when } from "./ui.js";

/** @import { Batch, BatchSentence, Receipt } from "./answers.js" */
/** @import { Visit } from "./ui.js" */

/** @param {Visit} visit */
export default async function home({ signal }) {
  const page = h(".stack.narrow");
  const load = async () => {
    const before = waiting.length; // one of them may arrive just after the server has answered
    const [batch, sent] = await Promise.all([get("batch"), get("receipts")]);
    forgetFinishedList(batch);
    return { batch, sent, due: stillDue(batch), unsent: before || waiting.length };
  };
  const update = live(page, load, ({ batch, sent, due, unsent }) => [
    h("h1", me.name ? t("Hello, {name}", { name: me.name }) : t("Hello")),
    due.length ? toDo(batch, due) : nothingDue(batch, unsent),
    sent.length > 0 && [h("h2", t("Receipts")), h("ul.card.list", sent.map(receipt))],
  ]);
  await update();
  poll(signal, update);
  receipts.addEventListener("change", () => update().catch(() => {}), { signal }); // the strip tells of a lost connection
  return page;
}

/**
 * Done means received and usable.
 * @param {Batch} batch
 * @param {number} unsent videos
 */
function nothingDue({ total, checking }, unsent) {
  if (unsent) return empty("upload", t("Your videos are not sent yet. Keep this page open."));
  if (checking) return empty("clock", t("Your videos have arrived, and are being checked."));
  return empty(
    "check",
    total ? t("All done for now. Thank you!") : t("There is nothing to record yet. Come back soon."),
  );
}

/**
 * @param {Batch} batch
 * @param {BatchSentence[]} due
 */
function toDo(batch, due) {
  /** @param {BatchSentence} each */
  const dot = (each) =>
    h(
      `li${due.includes(each) ? (each.retake ? ".warn" : "") : each.sent ? ".good" : ".info"}`,
      !due.includes(each) ? icon(each.sent ? "check" : "upload") : each.retake && icon("redo"),
    );
  const retakes = due.filter((each) => each.retake);
  return [
    h(
      ".card.stack",
      h(
        ".row",
        h("h2.grow", t("Left in this batch: {count}", { count: due.length })),
        h("span.note", t("In all: {done} of {total}", { done: batch.sent, total: batch.total })),
      ),
      h("ul.dots", { "aria-hidden": true }, batch.sentences.map(dot)),
    ),
    h(
      ".halves",
      link(t("Record here"), "#/record", ".way.primary", "record"),
      link(t("Film with the camera app"), "#/film", ".way", "upload"),
    ),
    retakes.length > 0 && [
      h("h2", t("Please sign these again")),
      h(
        "ul.card.list",
        retakes.map((each) => h("li.stack", label(each.text ?? ""), retakeNotice(each))),
      ),
    ],
  ];
}

/** @param {Receipt} each */
function receipt(each) {
  const what =
    each.sentences === 1 ? label(each.text ?? "") : h("p", t("Sentences: {count}", { count: each.sentences }));
  const state =
    each.stage === "failed"
      ? chip(t("Damaged. Please record it again"), ".bad", "cross")
      : each.stage === "waiting"
        ? chip(t("Being checked"), ".info", "clock")
        : chip(t("Received"), ".good", "check");
  const title = t("Receipt {number}", { number: each.id });
  const play = button(null, () => watch(title, each.id), {
    picture: "play",
    "aria-label": t("Watch"),
    disabled: !each.cached,
  });
  const takeBack = () =>
    confirming(t("Take back"), h("p", t("The video is deleted, and its sentences are asked for again.")), async () => {
      await api("DELETE", `receipts/${each.id}`);
      receipts.dispatchEvent(new Event("change"));
    });
  const undo = each.stage !== "done" && button(t("Take back"), takeBack, { look: ".small" });
  return h(
    "li.row",
    h(".grow", what, h("p.note", `${title} · ${when(each.at)}`), h(".row", state, warnings(each.warnings), undo)),
    play,
  );
}
