// One request to the API: a file, or glosses to translate.
import { fill, h } from "../static/dom.js";
import { number, t } from "../static/i18n.js";

const UNSURE = 0.6;

async function predict(field, value, signal) {
  const body = new FormData();
  body.append(field, value);
  const response = await fetch("predict", { method: "POST", body, signal }).catch(() => {
    throw new Error(t("The connection was lost."));
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(response.status === 429 ? t("The server is busy. Try again soon.") : answer.detail);
  return answer;
}

const failure = (message) => h("p.notice.bad", { role: "alert", dir: "auto" }, message);

export async function showFile(main, signal, file, limits) {
  const video = h("video", { src: URL.createObjectURL(file), controls: true, muted: true, playsInline: true });
  const stage = h(".stage", video);
  const result = h("section.card.stack", { "aria-live": "polite" }, h("p", t("Reading the signing…")), h("progress"));
  video.onerror = () => stage.remove(); // keypoints, or a format that this browser doesn't play
  signal.addEventListener("abort", () => URL.revokeObjectURL(video.src));
  fill(main, h("h2", h("bdi", file.name)), stage, result);
  if (file.size > limits.megabytes * 1e6) return fill(result, failure(t("The file is over the limit of {size} MB.", { size: limits.megabytes })));
  try {
    const { glosses, text } = await predict("file", file, signal);
    const buttons = glosses.map(({ gloss, start, confidence }) => {
      const when = start !== null && t("{seconds} s", { seconds: number(start, { minimumFractionDigits: 1, maximumFractionDigits: 1 }) });
      const details = [when, number(confidence, { style: "percent" })].filter(Boolean).join(" · ");
      const onclick = () => (video.currentTime = start ?? 0);
      return h(confidence < UNSURE ? "button.sign.unsure" : "button.sign", { onclick }, h("bdi", gloss), h("small", details));
    });
    const direction = h("bdi", { dir: "auto" }, glosses.map(({ gloss }) => gloss).join(" ")).matches(":dir(rtl)") ? "rtl" : "ltr";
    fill(result, text && h("p.caption", { dir: "auto" }, text), h(".row", { dir: direction }, buttons), !text && !glosses.length && h("p", t("The model recognised no signs.")));
    video.ontimeupdate = () =>
      glosses.forEach(({ start, end }, at) => (buttons[at].ariaCurrent = start <= video.currentTime + 0.01 && video.currentTime < end));
  } catch ({ message }) {
    fill(result, failure(message));
  }
}

export function showTranslator(main, signal) {
  const input = h("input.grow", { dir: "auto", required: true, "aria-label": t("Glosses"), placeholder: t("Glosses") });
  const result = h("div", { "aria-live": "polite" });
  let asked = 0;
  async function onsubmit(event) {
    event.preventDefault();
    const turn = ++asked;
    const shown = await predict("gloss", input.value, signal)
      .then(({ text }) => h("p.card.caption", { dir: "auto" }, text))
      .catch(({ message }) => failure(message));
    if (turn === asked) fill(result, shown);
  }
  fill(main, h("form.row", { onsubmit }, input, h("button.primary", t("Translate"))), result);
}
