// Videos side by side that loop together, with slow motion.
import { fill, h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { button, empty, video } from "./ui.js";

// Seconds. A clip has each frame that shows from this long after its start to this long before its end.
export const NUDGE = 0.001;
const SPEEDS = [1, 0.5, 0.25];
let speed = 1; // kept from one clip to the next

/**
 * The element has `play()`, to call once it is shown.
 * @param {{ label: string, recording: number | null, start?: number, end?: number }[]} sources
 */
export function players(...sources) {
  const segments = sources.map(({ recording, start = 0, end = Infinity }) =>
    recording ? { start: start + NUDGE, end, element: video(recording, { currentTime: start + NUDGE }) } : null,
  );
  const playing = segments.filter((each) => each !== null);
  /** @param {{ element: HTMLVideoElement, end: number }} segment */
  const finished = ({ element, end }) => element.ended || element.currentTime >= end;
  const rate = h("span", { dir: "ltr" });
  let paused = false;

  function restart() {
    for (const { element, start } of playing)
      if (Math.abs(element.currentTime - start) > 0.001) element.currentTime = start;
  }
  function tick() {
    if (!box.isConnected) return;
    if (playing.every(finished)) restart();
    for (const segment of playing) {
      const { element } = segment,
        still = paused || finished(segment);
      if (element.playbackRate !== speed) element.playbackRate = speed;
      if (still) element.pause();
      else if (element.paused) element.play().catch(() => {});
    }
    requestAnimationFrame(tick);
  }
  function slower() {
    speed = SPEEDS[(SPEEDS.indexOf(speed) + 1) % SPEEDS.length];
    fill(rate, `${speed}×`);
  }

  const screens = sources.map(({ label }, at) =>
    h("figure.screen", segments[at]?.element ?? empty("camera", t("No video")), h("figcaption", label)),
  );
  const controls = h(
    ".row.centred",
    button(t("Play or pause"), () => (paused = !paused), { look: ".small", picture: "play", key: "Space" }),
    button(t("From the start"), restart, { look: ".small", picture: "redo", key: "KeyR" }),
    button([t("Speed"), rate], slower, { look: ".small", picture: "clock", key: "KeyD" }),
  );
  const box = h(".stack", h(sources.length > 1 ? ".halves" : "", screens), controls);
  function play() {
    fill(rate, `${speed}×`);
    tick();
  }
  return Object.assign(box, { play });
}
