// A recording's movement curve with its pieces, whose edges can be dragged. Time always runs left to right.
import { fill, h, svg } from "/static/dom.js";

const PIXELS_A_SECOND = 28; // at first, unless the whole recording fits at more

/** `on` has seek(time), and grab(piece) and move(piece, edge, time) for a drag. */
export function timeline(duration, movement, on) {
  const percent = (time) => `${(100 * time) / duration}%`;
  const top = Math.max(
    100,
    ...movement
      .toSorted((a, b) => a - b)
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
  const lane = h(),
    playhead = h(".playhead"),
    track = h(".track", curve, ticks, lane, playhead),
    box = h(".timeline", { dir: "ltr" }, track);
  let dragging = false;

  const timeAt = ({ clientX }) =>
    Math.min(duration, Math.max(0, ((clientX - track.getBoundingClientRect().left) / track.offsetWidth) * duration));
  const place = ({ start, end }) => ({ left: percent(start), width: percent(end - start) });
  function drag(event, follow) {
    event.stopPropagation();
    dragging = true;
    track.setPointerCapture(event.pointerId);
    track.onpointermove = (moved) => follow(timeAt(moved));
    track.onlostpointercapture = () => (dragging = track.onpointermove = null);
  }
  track.onpointerdown = (event) => {
    on.seek(timeAt(event));
    if (event.pointerType === "mouse") drag(event, on.seek);
  };

  function draw(pieces, selected, label) {
    const grip = (piece, edge) => {
      const onpointerdown = (event) => {
        drag(event, (time) => on.move(piece, edge, time));
        on.grab(piece);
      };
      return h(`.grip.${edge}`, { onpointerdown });
    };
    const block = (piece) => {
      const look = `${piece.sentence ? "" : ".unused"}${piece.flag && piece.sentence ? ".warn" : ""}${piece === selected ? ".selected" : ""}`;
      return h(
        `.piece${look}`,
        { style: place(piece) },
        h("bdi", label(piece)),
        grip(piece, "start"),
        grip(piece, "end"),
      );
    };
    fill(lane, pieces.map(block));
  }
  function point(time) {
    playhead.style.left = percent(time);
    const x = playhead.offsetLeft - box.scrollLeft;
    if (!dragging && (x < 0 || x > box.clientWidth)) box.scrollLeft += x - box.clientWidth / 4;
  }
  function zoom(factor) {
    track.style.width = `${Math.min(400 * duration, track.offsetWidth * factor)}px`;
    box.scrollLeft = playhead.offsetLeft - box.clientWidth / 2;
  }
  track.style.width = `${duration * PIXELS_A_SECOND}px`;
  return Object.assign(box, { draw, point, zoom });
}

export function clock(time, decimals = 1) {
  const rounded = Number(time.toFixed(decimals));
  return `${Math.floor(rounded / 60)}:${(rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0")}`;
}
