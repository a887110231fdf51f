// Playing a clip: one clock for its video, its skeleton and its timeline.
import { fill, h } from "../static/dom.js";
import { decimal, t } from "../static/i18n.js";
import { go, SPEEDS, state } from "./address.js";
import { icon } from "./parts.js";
import { createStage } from "./stage.js";

/** @import { Clip, Clock, Dataset } from "./answers.js" */

const WITHIN = 0.1; // of a frame: how far into it a seek goes, so that rounding can't show the one before
const SETTLE_MS = 350; // browsers limit how often the address may change

/**
 * @param {Clip} clip
 * @param {Clock} clock
 * @param {Dataset} dataset
 * @param {AbortSignal} signal
 * @param {{ onTime: (seconds: number) => void, onLength: () => void }} listeners
 */
export function createPlayer(clip, clock, dataset, signal, { onTime, onLength }) {
  const { fps } = clock;
  let { frames } = clock;
  const stage = createStage(clip, clock, dataset, signal, (seconds) => {
    // A phone drops frames, so a video can last longer than their count says.
    frames = clock.frames = Math.max(frames, Math.round(seconds * fps));
    [slider.max, shown] = [String(frames - 1), -1];
    onLength();
    drive();
  });
  let position = 0;
  let pausedAt = ""; // as the address has it
  let isPlaying = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  let [speed, settling] = [1, 0];
  const frame = () => Math.max(0, Math.min(frames - 1, Math.floor(position * fps + WITHIN / 2)));

  const toggler = h("button.primary.toggle", { onclick: toggle });
  const slider = h("input.slider", { type: "range", max: String(frames - 1), "aria-label": t("Position") });
  slider.oninput = () => seek(slider.valueAsNumber / fps);
  const time = h("span.note.grow", h("bdi", { dir: "ltr" }));
  const speeds = h(
    "select.small",
    { "aria-label": t("Speed"), dir: "ltr", onchange: () => go({ speed: speeds.value }) },
    SPEEDS.map((value) => new Option(`${value}×`, value)),
  );
  const views = Object.entries({ both: t("Both"), video: t("Video"), skeleton: t("Skeleton") }).map(([show, name]) =>
    h("button.small", { value: show, onclick: () => go({ show }) }, name),
  );
  const switcher = clip.video && clip.framing && h(".switcher", { role: "group", "aria-label": t("Show") }, views);

  /** Bring the video, once there is one, into line with the clock. */
  function drive() {
    fill(toggler, icon(isPlaying ? "pause" : "play")).ariaLabel = isPlaying ? t("Pause") : t("Play");
    const video = stage.playable();
    if (!video) return;
    Object.assign(video, { currentTime: (frame() + WITHIN) / fps, playbackRate: speed });
    if (!isPlaying) return video.pause();
    video.play().catch(({ name }) => name === "NotAllowedError" && isPlaying && toggle()); // as to save a battery
  }

  function remember() {
    clearTimeout(settling);
    const at = isPlaying ? "" : ((frame() + WITHIN) / fps).toFixed(3);
    settling = setTimeout(() => {
      pausedAt = at;
      if (!signal.aborted) go({ clip: clip.id, at });
    }, SETTLE_MS);
  }

  function toggle() {
    isPlaying = !isPlaying;
    drive();
    remember();
  }

  /** @param {number} seconds */
  function seek(seconds, thenPlay = false) {
    [position, isPlaying] = [Math.max(0, Math.min(seconds, (frames - 1) / fps)), thenPlay];
    drive();
    remember();
  }

  function update() {
    const now = state();
    if (now.at && now.at !== pausedAt) {
      [position, isPlaying] = [Number(now.at), false];
      drive();
    }
    pausedAt = now.at;
    speeds.value = now.speed;
    speed = Number(now.speed);
    Object.assign(stage.playable() ?? {}, { playbackRate: speed });
    for (const view of views) view.ariaPressed = String(view.value === now.show);
    stage.show(now.show);
  }

  let [before, shown] = [performance.now(), -1];
  /** @param {number} now */
  function tick(now) {
    if (signal.aborted) return;
    const passed = (Math.max(0, now - before) / 1000) * speed;
    if (isPlaying) position = stage.playable()?.currentTime ?? (position + passed) % (frames / fps);
    before = now;
    stage.draw(frame());
    if (frame() !== shown) {
      shown = slider.valueAsNumber = frame();
      const text = clock.isAssumed ? `${shown + 1} / ${frames}` : `${decimal(shown / fps)} / ${decimal(frames / fps)}`;
      time.children[0].textContent = slider.ariaValueText = text;
    }
    onTime((shown + 0.5) / fps);
    requestAnimationFrame(tick);
  }

  update();
  drive();
  requestAnimationFrame(tick);
  return {
    stage: [stage.element, stage.misfit, stage.faults],
    controls: h(".row.controls", toggler, time, switcher, speeds),
    slider,
    toggle,
    update,
    step: (/** @type {number} */ count) => seek((frame() + count) / fps),
    jump: (/** @type {number} */ seconds) => seek(Math.ceil(seconds * fps - WITHIN) / fps, isPlaying),
  };
}
