// Drawing keypoints of any layout.

/** @typedef {[number, number, string]} Edge two keypoints, and their part. One keypoint twice is a dot */
/** @typedef {[number, number] | [null, null]} Point x and y, as shares of the canvas */

const [ORANGE, BLUE, YELLOW, WHITE] = ["#ff8c00", "#3cbeff", "#fff046", "#ebebeb"];
/** By part, in the order of drawing, so that the hands are on top. Other parts are white, and beneath them all. */
export const COLOURS = new Map([
  ["face", YELLOW],
  ["left_hand", BLUE],
  ["hand_2", BLUE],
  ["right_hand", ORANGE],
  ["hand_1", ORANGE],
]);

/**
 * Replace what the canvas shows with one frame's skeleton.
 * @param {HTMLCanvasElement} canvas
 * @param {Point[]} points
 * @param {Edge[]} edges
 */
export function drawSkeleton(canvas, points, edges, lineWidth = 2.5) {
  const context = canvas.getContext("2d");
  if (!context) return;
  const { width, height } = canvas;
  context.clearRect(0, 0, width, height);
  Object.assign(context, { lineWidth, lineCap: "round" });
  for (const colour of new Set([WHITE, ...COLOURS.values()])) {
    const [lines, dots] = [new Path2D(), new Path2D()];
    for (const [a, b, part] of edges) {
      const [from, to] = [points[a], points[b]];
      if ((COLOURS.get(part) ?? WHITE) !== colour || from[0] === null || to[0] === null) continue;
      const path = a === b ? dots : lines;
      path.moveTo(from[0] * width, from[1] * height);
      if (a === b) path.arc(to[0] * width, to[1] * height, lineWidth * (part === "face" ? 0.35 : 1), 0, 2 * Math.PI);
      else path.lineTo(to[0] * width, to[1] * height);
    }
    Object.assign(context, { strokeStyle: colour, fillStyle: colour });
    context.stroke(lines);
    context.fill(dots);
  }
}
