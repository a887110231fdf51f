// The camera, with its skeleton and captions.
import { cameraFault, openCamera } from "../static/camera.js";
import { fill, h } from "../static/dom.js";
import { t } from "../static/i18n.js";
import { drawSkeleton } from "../static/skeleton.js";

/** @import { Edge } from "../static/skeleton.js" */
/** @import { FrameAnswer, Greeting, Sentence } from "./answers.js" */

const LONG_SIDE = 640; // pixels of the frames that are sent
const IN_FLIGHT = 4; // frames unanswered; beyond this the camera's are dropped, so that captions never lag
const HANDLESS_SECONDS = 1.5;
const KEPT_SENTENCES = 200;

/** @param {Sentence} sentence */
const wording = (sentence) => sentence.text || sentence.glosses.join(" ");

/**
 * @param {HTMLElement} main
 * @param {AbortSignal} signal
 */
export async function showCamera(main, signal) {
  const video = h("video.mirrored");
  const skeleton = h("canvas.mirrored");
  const notice = h("p.notice.warn", { role: "status" }, t("Starting…"));
  const caption = h("p.card.caption", { dir: "auto" });
  const transcript = h("ol.transcript", { "aria-live": "polite" });
  const hint = h("p.note", t("Lower your hands to end a sentence."));
  fill(
    main,
    h(
      ".panes",
      h(".stack", h(".stage", video, skeleton, notice), caption),
      h("section.card.stack", h("h2", t("Sentences")), hint, transcript),
    ),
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
  if (signal.aborted) return;

  const socket = new WebSocket(new URL("live", location.href).href.replace("http", "ws"));
  const canvas = new OffscreenCanvas(1, 1);
  /** @type {Edge[]} */
  let edges = [];
  /** @type {number | undefined} */
  let origin;
  let handsAt = 0;
  let unanswered = 0;
  let sent = Promise.resolve();
  signal.addEventListener("abort", () => socket.close());
  socket.onclose = ({ code, reason }) =>
    say(code === 1013 ? t("The server is busy. Try again soon.") : reason || t("The connection was lost."));

  /** @param {number} now */
  function send(now) {
    if (socket.readyState !== WebSocket.OPEN) return;
    video.requestVideoFrameCallback(send);
    if (unanswered >= IN_FLIGHT) return;
    unanswered++;
    origin ??= now;
    const scale = Math.min(1, LONG_SIDE / Math.max(video.videoWidth, video.videoHeight));
    const [width, height] = [video.videoWidth, video.videoHeight].map((side) => Math.round(side * scale));
    if (canvas.width !== width || canvas.height !== height)
      for (const each of [canvas, skeleton]) Object.assign(each, { width, height });
    canvas.getContext("2d")?.drawImage(video, 0, 0, width, height);
    const frame = canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
    const time = Float64Array.of((now - origin) / 1000);
    sent = sent.then(async () => socket.send(new Blob([time, await frame]))); // in order
  }

  socket.onmessage = ({ data }) => {
    /** @type {Greeting | FrameAnswer} */
    const answer = JSON.parse(data);
    if ("edges" in answer) {
      edges = answer.edges;
      return video.requestVideoFrameCallback(send);
    }
    unanswered--;
    if (answer.hands !== 0) handsAt = answer.time;
    say(answer.time - handsAt > HANDLESS_SECONDS ? t("Your hands are out of frame.") : "");
    if (answer.points) drawSkeleton(skeleton, answer.points, edges);
    for (const sentence of answer.sentences) {
      const glosses = sentence.text && h("p.note", { dir: "auto" }, sentence.glosses.join(" "));
      transcript.prepend(h("li", h("p", { dir: "auto" }, wording(sentence)), glosses));
      transcript.children[KEPT_SENTENCES]?.remove();
    }
    const shown = answer.pending ?? answer.sentences.at(-1);
    if (shown) caption.textContent = wording(shown);
    else if ("pending" in answer && caption.classList.contains("pending")) caption.textContent = "";
    if ("pending" in answer) caption.classList.toggle("pending", Boolean(answer.pending));
  };
}
