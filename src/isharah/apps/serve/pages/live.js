// The camera, with its skeleton and captions.
import { cameraFault, openCamera } from "../static/camera.js";
import { fill, h } from "../static/dom.js";
import { t } from "../static/i18n.js";
import { drawSkeleton } from "../static/skeleton.js";
import { connect } from "./link.js";
import { failure, line } from "./parts.js";

/** @import { Sentence } from "./answers.js" */
/** @import { Trouble } from "./link.js" */

const HANDLESS_SECONDS = 1.5;
const SLOW_SECONDS = 2; // for which the notice stays, so that it doesn't flicker
const KEPT_SENTENCES = 200;

const transcript = h("ol.transcript", { "aria-live": "polite" }); // which outlives each use of the camera

/** @param {Sentence} sentence */
const wording = ({ text, glosses }) => line("p", text ? [text] : glosses);

/** @param {Sentence | null} sentence null if it can't be trusted */
function transcribe(sentence) {
  const missed = h("p.note.missed", t("Signing was missed here, because the connection was too slow."));
  if (sentence) transcript.prepend(h("li", wording(sentence), sentence.text && line("p.note", sentence.glosses)));
  else if (!transcript.firstElementChild?.querySelector(".missed")) transcript.prepend(h("li", missed));
  transcript.children[KEPT_SENTENCES]?.remove();
}

/**
 * @param {HTMLElement} main
 * @param {AbortSignal} signal
 */
export async function showCamera(main, signal) {
  const video = h("video.mirrored");
  const skeleton = h("canvas.mirrored");
  const notice = h("p.notice.warn", { role: "status" }, t("Starting…"));
  const stage = h(".stage", video, skeleton, notice);
  const caption = h(".card.caption");
  const hint = h("p.note", t("Lower your hands to end a sentence."));
  fill(
    main,
    h(".panes", h(".stack", stage, caption), h("section.card.stack", h("h2", t("Sentences")), hint, transcript)),
  );
  /** @param {string} text */
  const say = (text) => {
    if (notice.textContent !== text) Object.assign(notice, { textContent: text, hidden: !text });
  };
  try {
    await openCamera(video, signal, { width: 640, height: 480 });
  } catch (error) {
    const causes = {
      insecure: t("A browser opens the camera only over HTTPS, or on localhost."),
      denied: t("Allow the camera in your browser, and try again."),
      unavailable: t("No camera was found."),
    };
    return say(causes[cameraFault(error)]);
  }

  /** @param {Trouble} trouble */
  function showTrouble(trouble) {
    const notices = {
      slow: t("The connection is too slow for captions."),
      lost: t("The connection was lost. Connecting again…"),
      busy: t("The server is busy. Connecting again…"),
    };
    say(notices[trouble]);
    fill(caption);
    skeleton.hidden = true;
  }

  let handsAt = 0;
  connect(video, signal, {
    onTrouble: showTrouble,
    onRefusal: (cause) => stage.replaceWith(failure(t("This model can't read a camera."), cause)),
    onAnswer({ time, points, hands, sentences, pending }, edges, slowAt) {
      /** @param {Sentence} sentence */
      const trusted = (sentence) => ((sentence.start ?? time) > slowAt ? sentence : null);
      for (const sentence of sentences) transcribe(trusted(sentence));
      if (slowAt >= 0 && time - slowAt < SLOW_SECONDS) return showTrouble("slow");
      if (hands !== 0 || time < handsAt) handsAt = time; // each connection's times start at 0
      say(time - handsAt > HANDLESS_SECONDS ? t("Your hands are out of frame.") : "");
      Object.assign(skeleton, { hidden: false, width: video.videoWidth, height: video.videoHeight });
      if (points) drawSkeleton(skeleton, points, edges);
      const latest = pending ?? sentences.at(-1);
      if (latest) fill(caption, trusted(latest) && wording(latest));
      else if (pending === null && caption.classList.contains("pending")) fill(caption);
      if (pending !== undefined) caption.classList.toggle("pending", Boolean(pending));
    },
  });
}
