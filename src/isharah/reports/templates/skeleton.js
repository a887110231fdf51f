// Plays each skeleton while it is on screen. A click pauses it.
const COLOURS = ["#8a94a0", "#0f8b8d", "#e07a1f"]; // body, first hand, second hand

for (const button of document.querySelectorAll(".skeleton")) {
  const { size, fps, lines, frames } = JSON.parse(button.dataset.skeleton);
  const canvas = Object.assign(button.firstElementChild, { width: size, height: size });
  const pen = Object.assign(canvas.getContext("2d"), { lineCap: "round" });
  let frame = frames.length >> 1;
  let playing = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  let visible = false;

  const draw = () => {
    const points = frames[frame];
    pen.clearRect(0, 0, size, size);
    for (const [a, b, hand] of lines) {
      if (points[2 * a] < 0 || points[2 * b] < 0) continue;
      Object.assign(pen, { strokeStyle: COLOURS[hand] ?? COLOURS[0], lineWidth: a === b ? 18 : 4 });
      pen.beginPath();
      pen.moveTo(points[2 * a], points[2 * a + 1]);
      pen.lineTo(points[2 * b] + 0.1, points[2 * b + 1]);
      pen.stroke();
    }
    pen.fillStyle = COLOURS[0];
    pen.fillRect(0, size - 5, (size * (frame + 1)) / frames.length, 5);
  };

  draw();
  button.onclick = () => (playing = !playing);
  new IntersectionObserver((seen) => (visible = seen.at(-1).isIntersecting)).observe(button);
  setInterval(() => {
    if (!playing || !visible) return;
    frame = (frame + 1) % frames.length;
    draw();
  }, 1000 / fps);
}
