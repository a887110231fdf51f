// One request to the API: a file, or glosses to translate.
import { directionOf } from "../static/direction.js";
import { fill, h } from "../static/dom.js";
import { decimal, number, t } from "../static/i18n.js";
import { failure, line } from "./parts.js";

/** @import { Failure, Limits, Prediction, TimedGloss } from "./answers.js" */

const UNSURE = 0.6;

/**
 * Resolves to what `show` makes of the prediction, or to a notice of why there is none.
 * @param {"file" | "gloss"} field
 * @param {File | string} value
 * @param {AbortSignal} signal
 * @param {(prediction: Prediction) => HTMLElement[]} show
 */
async function predict(field, value, signal, show) {
  const body = new FormData();
  body.append(field, value);
  const response = await fetch("predict", { method: "POST", body, signal }).catch(() => null);
  if (!response) return failure(t("The connection was lost."));
  /** @type {(Prediction & Failure) | null} */
  const answer = await response.json().catch(() => null); // a proxy answers in HTML
  if (response.ok && answer) return show(answer);
  /** @type {Record<number, string>} */
  const summaries = {
    401: t("Open the link with the server's access token again."),
    408: t("The connection was lost."),
    413: t("This is too large or too long for the server."),
    422: t("The model can't read this."),
    429: t("The server is busy. Try again soon."),
  };
  const summary = summaries[response.status] ?? t("The server didn't answer. Try again soon.");
  return failure(summary, [413, 422].includes(response.status) ? answer?.detail : undefined);
}

/** @param {number} seconds */
const clock = (seconds) => t("{seconds} s", { seconds: decimal(seconds, 1) });

/**
 * @param {TimedGloss} sign
 * @param {HTMLVideoElement} video
 */
function signButton({ gloss, start, end, confidence }, video) {
  const details = [start !== null && clock(start), confidence !== null && number(confidence, { style: "percent" })];
  const button = h(
    confidence !== null && confidence < UNSURE ? "button.sign.unsure" : "button.sign",
    { onclick: () => (video.currentTime = start ?? 0) },
    h("bdi", gloss),
    h("small", details.filter(Boolean).join(" · ")),
  );
  video.addEventListener("timeupdate", () => {
    const now = video.currentTime;
    button.ariaCurrent = String(start !== null && end !== null && start <= now + 0.01 && now < end);
  });
  return button;
}

/**
 * A row for each sentence.
 * @param {Prediction} prediction
 * @param {HTMLVideoElement} video
 */
function sentenceRows({ glosses, text, sentences }, video) {
  if (!text && !glosses.length) return [h("p", t("The model recognised no signs."))];
  const names = glosses.map(({ gloss }) => gloss);
  const buttons = glosses.map((sign) => signButton(sign, video));
  const rows = (sentences.length ? sentences : [{ glosses: names, text }]).map(({ start, end, ...sentence }) =>
    h(
      "li.stack",
      typeof start === "number" && typeof end === "number" && h("p.note", `${clock(start)} – ${clock(end)}`),
      sentence.text && line("p.caption", [sentence.text]),
      h(".row", { dir: directionOf(names) }, buttons.splice(0, sentence.glosses.length)),
    ),
  );
  return [h("ol.transcript", rows)];
}

/**
 * @param {HTMLElement} main
 * @param {AbortSignal} signal
 * @param {File} file
 * @param {Limits} limits
 */
export async function showFile(main, signal, file, limits) {
  const video = h("video", { src: URL.createObjectURL(file), controls: true, muted: true, playsInline: true });
  const stage = h(".stage", video);
  const result = h("section.card.stack", { "aria-live": "polite" }, h("p", t("Reading the signing…")), h("progress"));
  video.onerror = () => stage.remove(); // keypoints, or a format that this browser doesn't play
  signal.addEventListener("abort", () => URL.revokeObjectURL(video.src));
  fill(main, h("h2", h("bdi", file.name)), stage, result);
  if (file.size > limits.megabytes * 1e6)
    return fill(result, failure(t("The file is over the limit of {size} MB.", { size: limits.megabytes })));
  fill(result, await predict("file", file, signal, (prediction) => sentenceRows(prediction, video)));
}

/**
 * @param {HTMLElement} main
 * @param {AbortSignal} signal
 */
export function showTranslator(main, signal) {
  const input = h("input.grow", { dir: "auto", required: true, "aria-label": t("Glosses"), placeholder: t("Glosses") });
  const result = h("div", { "aria-live": "polite" });
  let asked = 0;
  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    const turn = ++asked;
    const shown = await predict("gloss", input.value, signal, ({ text }) => [line("p.card.caption", [text ?? ""])]);
    if (turn === asked) fill(result, shown);
  }
  fill(main, h("form.row", { onsubmit }, input, h("button.primary", t("Translate"))), result);
}
