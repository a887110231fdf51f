// One request to the API: a file, or glosses to translate.
import { fill, h } from "../static/dom.js";
import { number, t } from "../static/i18n.js";

/** @import { Failure, Limits, Prediction } from "./answers.js" */

const UNSURE = 0.6;

/**
 * @param {"file" | "gloss"} field
 * @param {File | string} value
 * @param {AbortSignal} signal
 * @returns {Promise<Prediction>}
 */
async function predict(field, value, signal) {
  const body = new FormData();
  body.append(field, value);
  const response = await fetch("predict", { method: "POST", body, signal }).catch(() => {
    throw new Error(t("The connection was lost."));
  });
  if (response.ok) return response.json();
  /** @type {Failure} */
  const { detail } = await response.json();
  throw new Error(response.status === 429 ? t("The server is busy. Try again soon.") : detail);
}

/** @param {unknown} cause an error, or its message */
const failure = (cause) =>
  h("p.notice.bad", { role: "alert", dir: "auto" }, cause instanceof Error ? cause.message : String(cause));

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
  try {
    const { glosses, text } = await predict("file", file, signal);
    const buttons = glosses.map(({ gloss, start, confidence }) => {
      const when =
        start !== null &&
        t("{seconds} s", { seconds: number(start, { minimumFractionDigits: 1, maximumFractionDigits: 1 }) });
      const details = [when, confidence !== null && number(confidence, { style: "percent" })]
        .filter(Boolean)
        .join(" · ");
      const onclick = () => (video.currentTime = start ?? 0);
      return h(
        confidence !== null && confidence < UNSURE ? "button.sign.unsure" : "button.sign",
        { onclick },
        h("bdi", gloss),
        h("small", details),
      );
    });
    const direction = h("bdi", { dir: "auto" }, glosses.map(({ gloss }) => gloss).join(" ")).matches(":dir(rtl)")
      ? "rtl"
      : "ltr";
    fill(
      result,
      text && h("p.caption", { dir: "auto" }, text),
      h(".row", { dir: direction }, buttons),
      !text && !glosses.length && h("p", t("The model recognised no signs.")),
    );
    video.ontimeupdate = () => {
      const now = video.currentTime;
      for (const [at, { start, end }] of glosses.entries()) {
        buttons[at].ariaCurrent = String(start !== null && end !== null && start <= now + 0.01 && now < end);
      }
    };
  } catch (error) {
    fill(result, failure(error));
  }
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
    const shown = await predict("gloss", input.value, signal)
      .then(({ text }) => h("p.card.caption", { dir: "auto" }, text))
      .catch(failure);
    if (turn === asked) fill(result, shown);
  }
  fill(main, h("form.row", { onsubmit }, input, h("button.primary", t("Translate"))), result);
}
