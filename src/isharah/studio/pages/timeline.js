// A recording's movement curve with its segments, whose edges can be dragged. Time always runs left to right.
import { fill, h, svg } from "/static/dom.js";

/** @import { Segment } from "./answers.js" */

const PIXELS_A_SECOND = 28; // at first, unless the whole recording fits at more

/**
 * @typedef {object} Handlers
 * @property {(time: number) => void} seek
 * @property {(segment: Segment) => void} grab at the start of a drag
 * @property {(segment: Segment, edge: "start" | "end", time: number) => void} move
 */

/**
 * @param {number} duration
 * @param {number[]} movement
 * @param {Handlers} on
 */
export function timeline(duration, movement, on) {
  /** @param {number} time */
  const percent = (time) => `${(100 * time) / duration}%`;
  const top = Math.max(
    100,
    ...[...movement]
      .sort((a, b) => a - b)
      .slice(0, 0.98 * movement.length)
      .slice(-1),
  );
  const outline = movement
    .map((value, at) => `L${at} ${(100 - Math.min(100, (100 * value) / top)).toFixed()}`)
    .join("");
  const curve = svg(`0 0 ${Math.max(1, movement.length - 1)} 100`, `<path d="M0 100${outline}V100z"/>`, "curve");
  curve.setAttribute("preserveAspectRatio", "none");
  const every = duration > 30 ? 5 : duration > 8 ? 2 : 1;
  const ticks = Array.from({ length: Math.ceil(duration / every) }, (_, at) =>
    h("span.tick", { style: { left: percent(at * every) } }, clock(at * every, 0)),
  );
  const lane = h("div"),
    playhead = h(".playhead"),
    track = h(".track", curve, ticks, lane, playhead),
    box = h(".timeline", { dir: "ltr" }, track);
  let dragging = false;

  /** @param {PointerEvent} event */
  const timeAt = ({ clientX }) =>
    Math.min(duration, Math.max(0, ((clientX - track.getBoundingClientRect().left) / track.offsetWidth) * duration));
  /** @param {Segment} segment */
  const place = ({ start, end }) => ({ left: percent(start), width: percent(end - start) });
  /**
   * @param {PointerEvent} event
   * @param {(time: number) => void} follow
   */
  function drag(event, follow) {
    event.stopPropagation();
    dragging = true;
    track.setPointerCapture(event.pointerId);
    track.onpointermove = (moved) => follow(timeAt(moved));
    track.onlostpointercapture = () => {
      dragging = false;
      track.onpointermove = null;
    };
  }
  track.onpointerdown = (event) => {
    on.seek(timeAt(event));
    if (event.pointerType === "mouse") drag(event, on.seek);
  };

  /**
   * @param {Segment[]} segments
   * @param {Segment | undefined} selected
   * @param {(segment: Segment) => string} label
   */
  function draw(segments, selected, label) {
    /** @type {(segment: Segment, edge: "start" | "end") => HTMLElement} */
    const grip = (segment, edge) => {
      /** @param {PointerEvent} event */
      const onpointerdown = (event) => {
        drag(event, (time) => on.move(segment, edge, time));
        on.grab(segment);
      };
      return h(`.grip.${edge}`, { onpointerdown });
    };
    /** @param {Segment} segment */
    const block = (segment) => {
      const look = `${segment.sentence ? "" : ".unused"}${segment.flag && segment.sentence ? ".warn" : ""}${segment === selected ? ".selected" : ""}`;
      return h(
        `.segment${look}`,
        { style: place(segment) },
        h("bdi", label(segment)),
        grip(segment, "start"),
        grip(segment, "end"),
      );
    };
    fill(lane, segments.map(block));
  }
  /** @param {number} time */
  function point(time) {
    playhead.style.left = percent(time);
    const x = playhead.offsetLeft - box.scrollLeft;
    if (!dragging && (x < 0 || x > box.clientWidth)) box.scrollLeft += x - box.clientWidth / 4;
  }
  /** @param {number} factor */
  function zoom(factor) {
    track.style.width = `${Math.min(400 * duration, track.offsetWidth * factor)}px`;
    box.scrollLeft = playhead.offsetLeft - box.clientWidth / 2;
  }
  track.style.width = `${duration * PIXELS_A_SECOND}px`;
  return Object.assign(box, { draw, point, zoom });
}

/** @param {number} time */
export function clock(time, decimals = 1) {
  const rounded = Number(time.toFixed(decimals));
  return `${Math.floor(rounded / 60)}:${(rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0")}`;
}
