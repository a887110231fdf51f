// The front camera, without sound.

const FORMATS = ["video/mp4;codecs=avc1", "video/webm;codecs=vp8", "video/mp4", "video/webm"];

/**
 * Show the camera in `video` until `signal` aborts, and keep the screen awake. Resolves to the stream, unmirrored.
 * Rejects with an Error whose message is "insecure" (no HTTPS), "denied" or "unavailable".
 */
export async function openCamera(video, signal, wishes = {}) {
  if (!navigator.mediaDevices) throw new Error("insecure");
  const picture = { facingMode: "user", width: 1280, height: 720, frameRate: 30, resizeMode: "none", ...wishes };
  const stream = await navigator.mediaDevices.getUserMedia({ video: picture, audio: false }).catch((cause) => {
    throw new Error(cause.name === "NotAllowedError" ? "denied" : "unavailable", { cause });
  });
  const awake = await navigator.wakeLock?.request().catch(() => null);
  const close = () => {
    stream.getTracks().forEach((track) => track.stop());
    awake?.release();
  };
  if (signal.aborted) close();
  signal.addEventListener("abort", close);
  Object.assign(video, { srcObject: stream, muted: true, playsInline: true, autoplay: true });
  return stream;
}

/** Start recording. Returns a function that stops, and resolves to the video as a Blob. */
export function startRecording(stream) {
  const mimeType = FORMATS.find((format) => MediaRecorder.isTypeSupported(format));
  const recorder = new MediaRecorder(stream, { mimeType, videoBitsPerSecond: 4e6 });
  const parts = [];
  recorder.ondataavailable = ({ data }) => parts.push(data);
  const stopped = new Promise((resolve) => (recorder.onstop = () => resolve(new Blob(parts, { type: mimeType }))));
  recorder.start();
  return () => {
    if (recorder.state !== "inactive") recorder.stop();
    return stopped;
  };
}
