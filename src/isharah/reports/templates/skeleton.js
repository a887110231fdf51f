// Plays each skeleton while it is on screen. A click pauses it.
const COLOURS = ["#8a94a0", "#0f8b8d", "#e07a1f"]; // body, first hand, second hand

/**
 * @typedef {object} Skeleton
 * @property {number} size in pixels
 * @property {number} fps
 * @property {[number, number, number][]} lines two points, and a colour
 * @property {number[][]} frames x and y of each point in turn, negative where it is missing
 */

for (const button of document.querySelectorAll("button")) {
  const canvas = button.querySelector("canvas");
  const context = canvas?.getContext("2d");
  if (!button.dataset.skeleton || !canvas || !context) continue;
  /** @type {Skeleton} */
  const { size, fps, lines, frames } = JSON.parse(button.dataset.skeleton);
  Object.assign(canvas, { width: size, height: size });
  context.lineCap = "round";
  let frame = frames.length >> 1;
  let playing = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  let visible = false;

  const draw = () => {
    const points = frames[frame];
    context.clearRect(0, 0, size, size);
    for (const [a, b, hand] of lines) {
      if (points[2 * a] < 0 || points[2 * b] < 0) continue;
      Object.assign(context, { strokeStyle: COLOURS[hand] ?? COLOURS[0], lineWidth: a === b ? 18 : 4 });
      context.beginPath();
      context.moveTo(points[2 * a], points[2 * a + 1]);
      context.lineTo(points[2 * b] + 0.1, points[2 * b + 1]);
      context.stroke();
    }
    context.fillStyle = COLOURS[0];
    context.fillRect(0, size - 5, (size * (frame + 1)) / frames.length, 5);
  };

  draw();
  button.onclick = () => (playing = !playing);
  new IntersectionObserver((seen) => (visible = seen[seen.length - 1].isIntersecting)).observe(button);
  setInterval(() => {
    if (!playing || !visible) return;
    frame = (frame + 1) % frames.length;
    draw();
  }, 1000 / fps);
}
