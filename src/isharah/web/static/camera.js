// The front camera, without sound.

const FORMATS = ["video/mp4;codecs=avc1", "video/webm;codecs=vp8", "video/mp4", "video/webm"];

/**
 * Show the camera in `video` until `signal` aborts, and keep the screen awake. Resolves to the stream, unmirrored.
 * Rejects with an Error that `cameraFault` reads. "insecure" means that there is no HTTPS.
 * @param {HTMLVideoElement} video
 * @param {AbortSignal} signal
 * @param {MediaTrackConstraints} constraints
 */
export async function openCamera(video, signal, constraints = {}) {
  if (!navigator.mediaDevices) throw new Error("insecure");
  const wanted = { facingMode: "user", width: 1280, height: 720, frameRate: 30, resizeMode: "none", ...constraints };
  const stream = await navigator.mediaDevices.getUserMedia({ video: wanted, audio: false }).catch((cause) => {
    throw new Error(cause.name === "NotAllowedError" ? "denied" : "unavailable", { cause });
  });
  const awake = await navigator.wakeLock?.request().catch(() => null);
  const close = () => {
    for (const track of stream.getTracks()) track.stop();
    awake?.release();
  };
  if (signal.aborted) close();
  signal.addEventListener("abort", close);
  Object.assign(video, { srcObject: stream, muted: true, playsInline: true, autoplay: true });
  return stream;
}

/** @param {unknown} error from `openCamera` */
export function cameraFault(error) {
  const message = error instanceof Error && error.message;
  return message === "insecure" || message === "denied" ? message : "unavailable";
}

/**
 * Start recording. Returns a function that stops, and resolves to the video as a Blob.
 * @param {MediaStream} stream
 */
export function startRecording(stream) {
  const mimeType = FORMATS.find((format) => MediaRecorder.isTypeSupported(format));
  const recorder = new MediaRecorder(stream, { mimeType, videoBitsPerSecond: 4e6 });
  /** @type {Blob[]} */
  const blobs = [];
  recorder.ondataavailable = ({ data }) => blobs.push(data);
  /** @type {Promise<Blob>} */
  const stopped = new Promise((resolve) => (recorder.onstop = () => resolve(new Blob(blobs, { type: mimeType }))));
  recorder.start();
  return () => {
    if (recorder.state !== "inactive") recorder.stop();
    return stopped;
  };
}
