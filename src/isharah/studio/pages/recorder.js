// Watch, count down, sign, look, and keep or redo. Hands-free, each step moves on by itself.
import { openCamera, startRecording } from "/static/camera.js";
import { fill, h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { media } from "./api.js";
import { icon } from "./icons.js";
import { send } from "./outbox.js";
import { button, link, notice, video, written } from "./ui.js";

const LONGEST = 90; // seconds of one take
const FAULTS = {
  insecure: t("The camera works only on an https address. Tell the lead."),
  denied: t("Allow this page to use the camera, then reload it."),
  unavailable: t("No camera was found, or another app is using it."),
};

export async function recorder({ sentences, kind, back, signal }) {
  const camera = h("video.camera.mirrored"),
    player = video(null, { className: "player", loop: true, autoplay: true });
  let stream;
  try {
    stream = await openCamera(camera, signal);
  } catch (error) {
    const instead =
      kind === "take" ? link(t("Film with the camera app"), "#/film", ".large", "upload") : link(t("Back"), back);
    return h(".stack.narrow", notice(".bad", "camera", FAULTS[error.message]), instead);
  }
  const count = h("strong"),
    prompt = h(".stack.prompt"),
    sign = h(".sign", { role: "status" }),
    clock = h(".clock"),
    actions = h(".row.actions");
  const stage = h(".stage", player, camera, sign, clock);
  const handsFree = h("input", { type: "checkbox" });
  const leave = h("a.button.small", { href: back, "aria-label": t("Close") }, icon("cross"));
  document.addEventListener("visibilitychange", () => handsFree.checked && handsFree.click(), { signal });

  /** Resolves to the name of the button pressed, or to nothing once `seconds()` have passed. */
  function step(name, label, buttons, seconds) {
    stage.dataset.step = name;
    fill(sign, label);
    return new Promise((resolve) => {
      let timer;
      const end = (choice) => {
        timer?.cancel();
        resolve(choice);
      };
      fill(
        actions,
        Object.entries(buttons).map(([choice, [text, options]]) => button(text, () => end(choice), options)),
      );
      // The whole picture is a target, for a phone at arm's length. But a stray tap shouldn't discard a take.
      stage.onclick = () => (name !== "look" || handsFree.checked) && actions.firstChild.click();
      const startClock = () => {
        timer?.cancel();
        timer = seconds() ? clock.animate({ width: ["0%", "100%"] }, seconds() * 1000) : null;
        if (timer) timer.onfinish = () => signal.aborted || end();
      };
      handsFree.onchange = startClock;
      startClock();
    });
  }
  const unattended = (seconds) => () => handsFree.checked && seconds;

  /** One attempt. Resolves to the video if it is to be kept. */
  async function attempt({ reference, duration = 6 }) {
    if (reference) player.src = media(reference);
    const start = { start: [t("Record"), { look: ".primary.bad.large", picture: "record", key: "Space" }] };
    await step(reference ? "watch" : "ready", reference && [icon("eye"), t("Watch")], start, unattended(duration + 2));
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
    const stop = startRecording(stream),
      began = performance.now();
    const done = { done: [t("Stop"), { look: ".primary.large", picture: "stop", key: "Space" }] };
    await step("signing", [icon("record"), t("Sign now")], done, () =>
      handsFree.checked ? 1.5 * duration + 2 : LONGEST,
    );
    const blob = await stop(),
      address = (player.src = URL.createObjectURL(blob));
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

  async function recordAll() {
    for (const [at, sentence] of sentences.entries()) {
      fill(count, t("{done} of {total}", { done: at + 1, total: sentences.length }));
      fill(prompt, written(sentence.text, "h1"), sentence.hint);
      let blob = null;
      while (!blob) blob = await attempt(sentence);
      send(blob, kind, [sentence.id]);
    }
    location.hash = back;
  }
  recordAll();
  return h(
    ".recorder",
    h(".row", leave, count, h(".grow"), h("label.row", handsFree, t("Hands-free"))),
    prompt,
    stage,
    actions,
  );
}
