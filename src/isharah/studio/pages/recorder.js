// Watch, count down, sign, look, and keep or redo. Hands-free, each step moves on by itself.

import { cameraFault, openCamera, startRecording } from "/static/camera.js";
import { fill, h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { media } from "./api.js";
import { icon } from "./icons.js";
import { label } from "./labels.js";
import { send } from "./outbox.js";
import { settle } from "./presses.js";
import { button, link, notice, refresh, video } from "./ui.js";

/** @import { Kind } from "./answers.js" */
/** @import { ButtonOptions } from "./ui.js" */
/** @import { Child } from "/static/dom.js" */

/**
 * @typedef {object} Prompt A sentence to sign.
 * @property {number} id
 * @property {string} text
 * @property {number | null} [reference]
 * @property {number | null} [duration] of the reference, in seconds
 * @property {Child} [hint]
 */

/** @typedef {Record<string, [label: string, options: ButtonOptions]>} Choices */

const LONGEST = 90; // seconds of one take
const FAULTS = {
  insecure: t("The camera works only on an https address. Tell the lead."),
  denied: t("Allow this page to use the camera, then try again."),
  unavailable: t("No camera was found, or another app is using it."),
};

/** @param {{ sentences: Prompt[], kind: Kind, back: string, signal: AbortSignal }} options */
export async function recorder({ sentences, kind, back, signal }) {
  const camera = h("video.camera.mirrored"),
    player = video(null, { className: "player", loop: true, autoplay: true });
  /** @type {MediaStream} */
  let stream;
  let interrupt = () => {};
  let wasPressed = false; // whether a press ended the last step, and not its clock
  async function connect() {
    for (const track of stream?.getTracks() ?? []) track.stop();
    stream = await openCamera(camera, signal);
    for (const track of stream.getTracks()) track.onended = track.onmute = () => interrupt();
  }
  try {
    await connect();
  } catch (error) {
    const instead =
      kind === "take" ? link(t("Film with the camera app"), "#/film", ".large", "upload") : link(t("Back"), back);
    return h(
      ".stack.narrow",
      notice(".bad", "camera", FAULTS[cameraFault(error)]),
      button(t("Try now"), refresh),
      instead,
    );
  }
  const count = h("strong"),
    prompt = h(".stack.prompt"),
    sign = h(".sign", { role: "status" }),
    clock = h(".clock"),
    actions = h(".row.actions");
  const stage = h(".stage", player, camera, sign, clock);
  const handsFree = h("input", { type: "checkbox" });
  const leave = h("a.button.small", { href: back, "aria-label": t("Close") }, icon("cross"));
  const trouble = h("div", { role: "alert" });
  function onVisibilityChange() {
    if (handsFree.checked) handsFree.click();
    if (["countdown", "signing"].includes(stage.dataset.step ?? "")) interrupt();
  }
  document.addEventListener("visibilitychange", onVisibilityChange, { signal });

  /**
   * Resolves to the name of the button pressed, or to nothing once `seconds()` have passed.
   * Rejects if the camera stops, unless the take is already made.
   * @param {"watch" | "ready" | "countdown" | "signing" | "look"} name
   * @param {Child} label
   * @param {Choices} buttons
   * @param {() => number | false} seconds
   * @returns {Promise<string | undefined>}
   */
  function step(name, label, buttons, seconds) {
    stage.dataset.step = name;
    fill(sign, label);
    if (wasPressed) settle();
    return new Promise((resolve, reject) => {
      /** @type {Animation | null} */
      let timer;
      /** @param {string} [choice] */
      const end = (choice) => {
        timer?.cancel();
        wasPressed = Boolean(choice);
        resolve(choice);
      };
      interrupt = () => {
        if (name === "look") return;
        timer?.cancel();
        reject(new Error("The camera stopped."));
      };
      fill(
        actions,
        Object.entries(buttons).map(([choice, [text, options]]) => button(text, () => end(choice), options)),
      );
      // The whole picture is a target, for a phone at arm's length. But a stray tap shouldn't discard a take.
      stage.onclick = () => (name !== "look" || handsFree.checked) && actions.querySelector("button")?.click();
      const startClock = () => {
        timer?.cancel();
        const wait = seconds();
        timer = wait ? clock.animate({ width: ["0%", "100%"] }, wait * 1000) : null;
        if (timer) timer.onfinish = () => signal.aborted || end();
      };
      handsFree.onchange = startClock;
      startClock();
    });
  }
  /** @param {number} seconds */
  const unattended = (seconds) => () => handsFree.checked && seconds;

  /**
   * One attempt. Resolves to the video if it is to be kept.
   * @param {Prompt} sentence
   */
  async function attempt(sentence) {
    const { reference } = sentence;
    const duration = sentence.duration ?? 6;
    if (reference) player.src = media(reference);
    if (!stream.active) throw new Error("The camera stopped.");
    /** @type {Choices} */
    const start = { start: [t("Record"), { look: ".primary.bad.large", picture: "record", key: "Space" }] };
    const watch = () =>
      step(reference ? "watch" : "ready", reference && [icon("eye"), t("Watch")], start, unattended(duration + 2));
    // Hands-free, nobody is there to see that the reference has not played.
    while (!(await watch()) && reference && !hasPlayedThrough(player)) player.play().catch(() => {});
    fill(trouble);
    for (const left of [3, 2, 1]) {
      if (
        await step(
          "countdown",
          left,
          { cancel: [t("Cancel"), { look: ".large", picture: "cross", key: "Space" }] },
          () => 1,
        )
      )
        return null;
    }
    if (stream.getTracks().some((track) => track.muted)) throw new Error("The camera is paused.");
    const stop = startRecording(stream),
      began = performance.now();
    /** @type {Choices} */
    const done = { done: [t("Stop"), { look: ".primary.large", picture: "stop", key: "Space" }] };
    await step("signing", [icon("record"), t("Sign now")], done, () =>
      handsFree.checked ? 1.5 * duration + 2 : LONGEST,
    ).finally(stop);
    const blob = await stop();
    if (!stream.active || !blob.size) throw new Error("The camera stopped.");
    const address = URL.createObjectURL(blob);
    player.src = address;
    /** @type {Choices} */
    const verdicts = {
      redo: [t("Redo"), { look: ".large", picture: "redo", key: "KeyR" }],
      keep: [t("Keep"), { look: ".primary.good.large", picture: "check", key: "Space" }],
    };
    const verdict = await step(
      "look",
      [icon("play"), t("Your video")],
      verdicts,
      unattended((performance.now() - began) / 1000 + 3),
    );
    player.removeAttribute("src");
    URL.revokeObjectURL(address);
    return verdict === "redo" ? null : blob;
  }

  /** After a phone call, say, or another app's use of the camera. The signer may have walked away. */
  async function recover() {
    handsFree.checked = false;
    const advice = t("The camera stopped, so that attempt was not kept. Sign this sentence again.");
    /** @type {Choices} */
    const again = { again: [t("Try now"), { look: ".primary.large", picture: "camera", key: "Space" }] };
    while (!signal.aborted) {
      fill(trouble, notice(".warn", "camera", advice));
      const fault = await connect().then(() => null, cameraFault);
      if (!fault) return;
      fill(trouble, notice(".bad", "camera", FAULTS[fault]));
      await step("ready", null, again, () => fault === "unavailable" && 3);
    }
  }

  async function recordAll() {
    for (const [at, sentence] of sentences.entries()) {
      fill(count, t("{done} of {total}", { done: at + 1, total: sentences.length }));
      fill(prompt, label(sentence.text, "h1"), sentence.hint);
      let blob = null;
      while (!blob) {
        if (signal.aborted) return;
        blob = await attempt(sentence).catch(recover);
      }
      send(blob, kind, [sentence.id]);
    }
    location.hash = back;
  }
  recordAll();
  return h(
    ".recorder",
    h(".row", leave, count, h(".grow"), h("label.row", handsFree, t("Hands-free"))),
    h("div", prompt, trouble),
    stage,
    actions,
  );
}

/** @param {HTMLVideoElement} player */
const hasPlayedThrough = ({ played, duration }) => played.length > 0 && played.end(played.length - 1) > duration - 0.5;
