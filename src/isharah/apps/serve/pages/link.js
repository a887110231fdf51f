// Sends the camera's frames to the server, and connects again whenever the socket is lost.

/** @import { Edge } from "../static/skeleton.js" */
/** @import { FrameAnswer, Greeting } from "./answers.js" */
/** @typedef {"slow" | "lost" | "busy"} Trouble */

const LONG_SIDE = 640; // pixels of the frames that are sent
const IN_FLIGHT = 4; // frames unanswered; beyond this the camera's are dropped, so that captions never lag
const LEAST_RATE = 6; // frames a second, over the last few; with fewer, signs are misread
const [LATE_MS, DEAD_MS, RETRY_MS] = [2000, 15000, 1000];
const [BAD_INPUT, BUSY] = [1007, 1013]; // close codes

/**
 * @typedef {object} Listeners
 * @property {(answer: FrameAnswer, edges: Edge[], slowAt: number) => void} onAnswer `slowAt` is the time of the
 *   last frame that came too slowly
 * @property {(trouble: Trouble) => void} onTrouble
 * @property {(cause: string) => void} onRefusal after which there is no new connection
 */

/**
 * @param {HTMLVideoElement} video
 * @param {AbortSignal} signal
 * @param {Listeners} listeners
 */
export function connect(video, signal, listeners) {
  if (signal.aborted) return;
  const socket = new WebSocket(new URL("live", location.href).href.replace("http", "ws"));
  const canvas = new OffscreenCanvas(1, 1);
  /** @type {Edge[]} */
  let edges = [];
  /** @type {number[]} */
  let recent = []; // the times of the last few frames that were answered
  /** @type {number | undefined} */
  let origin;
  let [unanswered, slowAt, heardAt] = [0, -1, performance.now()];
  let sent = Promise.resolve();

  const watch = setInterval(() => {
    if (origin !== undefined && !unanswered) return;
    const silence = performance.now() - heardAt;
    if (silence > DEAD_MS) retry("lost");
    else if (silence > LATE_MS && unanswered) listeners.onTrouble("slow");
  }, LATE_MS / 4);
  function end() {
    clearInterval(watch);
    signal.removeEventListener("abort", end);
    socket.onclose = socket.onmessage = null;
    socket.close();
  }
  signal.addEventListener("abort", end);

  /** @param {Trouble} trouble */
  function retry(trouble) {
    end();
    listeners.onTrouble(trouble);
    // A hidden tab gets no frames, so it takes no place on the server until it is shown again.
    setTimeout(() => video.requestVideoFrameCallback(() => connect(video, signal, listeners)), RETRY_MS);
  }

  /** @param {number} now */
  function send(now) {
    if (socket.readyState !== WebSocket.OPEN) return;
    video.requestVideoFrameCallback(send);
    if (unanswered >= IN_FLIGHT) return;
    if (!unanswered++) heardAt = performance.now();
    origin ??= now;
    const scale = Math.min(1, LONG_SIDE / Math.max(video.videoWidth, video.videoHeight));
    const [width, height] = [video.videoWidth, video.videoHeight].map((side) => Math.round(side * scale));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    canvas.getContext("2d")?.drawImage(video, 0, 0, width, height);
    const frame = canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
    const time = Float64Array.of((now - origin) / 1000);
    sent = sent.then(async () => {
      const message = new Blob([time, await frame]); // in order, however long each takes to encode
      if (socket.readyState === WebSocket.OPEN) socket.send(message);
    });
  }

  socket.onmessage = ({ data }) => {
    /** @type {Greeting | FrameAnswer} */
    const answer = JSON.parse(data);
    heardAt = performance.now();
    if ("edges" in answer) {
      edges = answer.edges;
      return video.requestVideoFrameCallback(send);
    }
    unanswered--;
    recent = [...recent.slice(-IN_FLIGHT), answer.time];
    if (answer.time - recent[0] > IN_FLIGHT / LEAST_RATE) slowAt = answer.time;
    listeners.onAnswer(answer, edges, slowAt);
  };

  socket.onclose = ({ code, reason }) => {
    if (code !== BAD_INPUT) return retry(code === BUSY ? "busy" : "lost");
    if (slowAt === recent.at(-1)) return retry("slow"); // the server refuses frames that keep coming far apart
    end();
    listeners.onRefusal(reason);
  };
}
