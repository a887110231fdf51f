// A clip's pictures: its video with the skeleton over it, either alone, or the two side by side.
import { h } from "../static/dom.js";
import { t } from "../static/i18n.js";
import { drawSkeleton } from "../static/skeleton.js";
import { ask, onRefusal } from "./api.js";

/** @import { Point } from "../static/skeleton.js" */
/** @import { Clip, Clock, Dataset } from "./answers.js" */

const GONE = 410;
const SLACK = 0.5; // seconds by which keypoints and video may differ in length, and still be of the same frames

/**
 * The skeleton plays while the video is on its way, and instead of one that can't be had.
 * @param {Clip} clip
 * @param {Clock} clock
 * @param {Dataset} dataset
 * @param {AbortSignal} signal
 * @param {(seconds: number) => void} onVideo called with its length, once it can play
 */
export function createStage(clip, clock, dataset, signal, onVideo) {
  const video = h("video", { muted: true, playsInline: true, loop: true, "aria-label": t("Video") });
  const canvas = h("canvas", { role: "img", "aria-label": t("Skeleton") });
  const waiting = h("p.chip.waiting", { role: "status", hidden: true }, t("Preparing the video…"));
  const element = h(".stage", video, canvas, waiting);
  const misfit = h("p.note", { hidden: true }, t("The keypoints don't fit the video, so they are drawn beside it."));
  const faults = h(".faults");
  const { framing } = clip;
  /** @type {"none" | "unasked" | "coming" | "ready"} */
  let footage = clip.video ? "unasked" : "none";
  let fits = Boolean(framing?.picture);
  let [wanted, drawn, pictured] = ["both", "", 0];
  /** @type {Float32Array | undefined} */
  let values;

  /** @type {(headline: string, cause?: string) => void} */
  const report = (headline, cause) =>
    faults.append(h("p.notice.warn", { role: "status" }, h("span", headline, " ", cause && h("bdi", cause))));
  if (clip.hasKeypoints && !framing) report(t("No keypoint was found in this clip."));
  if (framing)
    ask("keypoints", { id: clip.id }, signal, (response) => response.arrayBuffer()).then(
      (buffer) => (values = new Float32Array(buffer)),
      onRefusal(({ message }) => report(t("The keypoints can't be read."), message)),
    );

  /** @type {(headline: string, cause?: string) => void} */
  function lose(headline, cause) {
    footage = "none";
    element.classList.add("videoless");
    report(headline, cause);
    show(wanted);
  }

  async function fetchVideo() {
    footage = "coming";
    const blob = await ask("video", { id: clip.id }, signal, (response) => response.blob());
    video.src = URL.createObjectURL(blob);
    signal.addEventListener("abort", () => {
      URL.revokeObjectURL(video.src);
      video.onerror = null;
      video.removeAttribute("src");
      video.load();
    });
    video.onerror = () => lose(t("This browser can't play the video."));
    video.onloadeddata = () => {
      footage = "ready";
      fits &&= Math.abs(video.duration - clock.frames / clock.fps) <= SLACK;
      show(wanted);
      onVideo(video.duration);
    };
    /** @type {VideoFrameRequestCallback} */
    const follow = (_, { mediaTime }) => {
      pictured = Math.round(mediaTime * clock.fps);
      if (element.dataset.layout === "over") draw(pictured);
      video.requestVideoFrameCallback(follow);
    };
    video.requestVideoFrameCallback(follow);
  }

  /** @param {string} choice both, video or skeleton */
  function show(choice) {
    wanted = choice;
    const wantsVideo = footage !== "none" && (choice !== "skeleton" || !framing);
    if (wantsVideo && footage === "unasked")
      fetchVideo().catch(
        onRefusal(({ status, message }) =>
          status === GONE
            ? lose(t("The video is missing:"), clip.video?.name)
            : lose(t("The video can't be read."), message),
        ),
      );
    const together = fits ? "over" : "beside";
    element.dataset.layout = !wantsVideo ? "skeleton" : choice === "video" || !framing ? "video" : together;
    element.hidden = !wantsVideo && !framing;
    misfit.hidden = element.dataset.layout !== "beside";
    waiting.hidden = !wantsVideo || footage === "ready";
  }

  /** @param {number} wantedFrame over video, the frame on screen is drawn instead */
  function draw(wantedFrame) {
    const { layout } = element.dataset;
    if (!values || !framing || layout === "video") return;
    const isOver = layout === "over";
    const frame = Math.min(isOver && footage === "ready" ? pictured : wantedFrame, clock.frames - 1);
    const [left, top, width, height] = (isOver && framing.picture) || framing.signer;
    const aspect = (width * framing.stretch) / height;
    const tall = Math.min(canvas.clientHeight, canvas.clientWidth / aspect) * devicePixelRatio;
    if (drawn === `${frame} ${layout} ${tall}`) return;
    drawn = `${frame} ${layout} ${tall}`;
    Object.assign(canvas, { width: Math.round(tall * aspect), height: Math.round(tall) });
    /** @type {Point[]} */
    const points = [];
    for (let at = 2 * frame * dataset.points; points.length < dataset.points; at += 2) {
      const [x, y] = [(values[at] - left) / width, (values[at + 1] - top) / height];
      points.push(Number.isFinite(x + y) ? [x, y] : [null, null]);
    }
    drawSkeleton(canvas, points, dataset.edges, Math.max(1.25 * devicePixelRatio, tall / (isOver ? 220 : 160)));
  }

  return { element, misfit, faults, show, draw, playable: () => (footage === "ready" ? video : null) };
}
