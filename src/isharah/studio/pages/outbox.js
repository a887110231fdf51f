// Videos on their way to the server. They wait in the browser's storage, so a reload or a lost connection loses none.

import { fill, find, h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { api, may, me, Refusal } from "./api.js";
import { draft } from "./drafts.js";
import { forgetWithdrawn, peopleSeen, stored } from "./storage.js";
import { button, confirming, explain, link, notice, toast } from "./ui.js";

/** @import { BatchSentence, Kind, Upload } from "./answers.js" */
/** @import { Draft } from "./drafts.js" */
/** @import { StoredVideo } from "./storage.js" */
/** @import { Child } from "/static/dom.js" */

/**
 * @typedef {object} Sending
 * @property {Promise<unknown>} [storing]
 * @property {boolean} [cancelled]
 * @property {boolean} [kept] whether the browser has stored it
 * @property {(receipt: number | null) => void} [resolve]
 */

/** @typedef {StoredVideo & Sending} WaitingVideo */

const CHUNK_BYTES = 2 ** 20;
const HOPELESS = [400, 413, 415]; // after any other refusal the video is kept and tried again
/** @type {WaitingVideo[]} */
export const waiting = [];
export const receipts = new EventTarget();
/** @type {Draft<BatchSentence[]>} the list that is being filmed with the camera app */
export const filming = draft("filming");
/** @type {(outcome?: "delete") => void} ends a pause between attempts */
let wake = () => {};

/**
 * @template Result
 * @param {(store: IDBObjectStore) => IDBRequest<Result>} ask
 */
const mine = (ask) => stored(me.key, me.id, ask); // where it fails, a video is sent from memory

/**
 * Queue a video. Resolves to its receipt number once the server has all of it, or to null if it is refused.
 * @param {Blob} blob
 * @param {Kind} kind
 * @param {number[]} sentences
 */
export async function send(blob, kind, sentences) {
  if (blob.size > me.upload_limit * 1e6) throw new Refusal(413);
  const key = kind === "batch" ? await fingerprint(blob) : crypto.getRandomValues(new Uint32Array(4)).join("-");
  if (waiting.some((each) => each.key === key)) return null;
  return claim({ key, kind, sentences, blob });
}

/**
 * Make a video this person's, store it and queue it.
 * @param {StoredVideo} video
 * @returns {Promise<number | null>}
 */
export function claim({ key, kind, sentences, blob }) {
  const record = { key, kind, sentences, blob, owner: me.handle };
  /** @type {WaitingVideo} */
  const video = { ...record };
  video.storing = mine((store) => store.put(record)).then((kept) => (video.kept = kept !== null));
  return new Promise((resolve) => enqueue(Object.assign(video, { resolve })));
}

/** @param {WaitingVideo} video */
export async function discard(video) {
  await video.storing;
  await mine((store) => store.delete(video.key));
}

/**
 * The same for the same file, so that choosing it again resumes it even where it couldn't be stored.
 * @param {Blob} blob
 */
async function fingerprint(blob) {
  const ends = new Uint8Array(await new Blob([blob.slice(0, CHUNK_BYTES), blob.slice(-CHUNK_BYTES)]).arrayBuffer());
  return `${blob.size}-${ends.reduce((hash, byte) => Math.imul(hash ^ byte, 16777619), 2166136261) >>> 0}`;
}

/** @param {WaitingVideo} video */
function enqueue(video) {
  if (waiting.push(video) === 1) drain();
  receipts.dispatchEvent(new Event("change"));
}

async function drain() {
  while (waiting.length) {
    const [video] = waiting;
    let receipt = null;
    try {
      const sent = await upload(video);
      receipt = sent.receipt;
      if (receipt && video.kind === "batch") filming.write();
      if (receipt)
        toast(
          ".good",
          sent.repeat
            ? t("We already have this video. Receipt {number}.", { number: receipt })
            : t("Sent, and now being checked. Receipt {number}.", { number: receipt }),
        );
    } catch (error) {
      if (video.cancelled) {
        await settle(null);
        continue;
      }
      if (error instanceof Refusal && !HOPELESS.includes(error.status)) {
        await video.storing; // people close the page once it says that sending will go on
        const withdrawn = error.status === 401 && (await forgetWithdrawn()).includes(me.id);
        if (withdrawn) toast(".bad", t("You have withdrawn, so the videos that were waiting here are deleted."));
        if (withdrawn || (await pause(error)) === "delete") while (waiting.length) await settle(null);
        continue;
      }
      toast(".bad", error instanceof Refusal ? explain(error) : t("The file can't be read. Choose it again."));
    }
    await settle(receipt);
  }
  fill(strip);
}

/**
 * Be done with the first video in the queue.
 * @param {number | null} receipt
 */
async function settle(receipt) {
  await discard(waiting[0]);
  waiting.shift()?.resolve?.(receipt);
  receipts.dispatchEvent(new Event("change"));
}

/** @param {WaitingVideo} video */
async function upload(video) {
  const { key, kind, sentences, blob, owner } = video;
  /** @type {Upload | null} */
  let progress = video.cancelled
    ? null
    : await api("POST", "uploads", { key, kind, sentences, owner, size: blob.size });
  while (progress && !progress.receipt && !video.cancelled) {
    const text = t("Sending. Keep this page open. Videos left: {count}", { count: waiting.length });
    const bar = h("progress", { value: progress.received, max: blob.size });
    show(".info", [text, bar]);
    const chunk = await blob.slice(progress.received, progress.received + CHUNK_BYTES).arrayBuffer();
    progress = await api("PUT", `uploads/${progress.id}?offset=${progress.received}`, chunk);
  }
  if (progress && !video.cancelled) return progress;
  await api("DELETE", `uploads?${new URLSearchParams({ key })}`); // if this fails, the server drops it in a week
  return { receipt: null, repeat: false };
}

/** @param {Refusal} error */
function pause(error) {
  return new Promise((resolve) => {
    wake = resolve;
    const cause = error.status ? explain(error) : h("p", t("There is no connection."));
    const promise = h("p", t("Sending will go on by itself. Videos waiting: {count}", { count: waiting.length }));
    const risk =
      waiting.some((each) => !each.kept) && h("p", t("This browser can't store them, so keep this page open."));
    const drop = () => confirm(t("The videos that were not sent will be lost.")) && wake("delete");
    const remedy =
      error.status === 403
        ? [
            link(t("Give your consent first"), "#/consent", ".small"),
            button(t("Delete the waiting videos"), drop, { look: ".small.bad" }),
          ]
        : button(t("Try now"), resolve, { look: ".small" });
    show(".warn", [cause, promise, risk], remedy);
    setTimeout(resolve, error.status ? 15_000 : 3000);
  });
}

/**
 * The strip changes at every chunk, so the button for cancelling stays in place, or a tap on it could be lost.
 * @param {".info" | ".warn"} tone
 * @param {Child} text
 * @param {Child} [remedy]
 */
function show(tone, text, remedy) {
  if (!strip.querySelector(`:scope > ${tone}`))
    fill(strip, notice(tone, tone === ".info" ? "upload" : "clock", h(".row", state, remedies, cancelling)));
  fill(state, text);
  fill(remedies, remedy);
  cancelling.hidden = !may("record");
}

function cancel() {
  const [video] = waiting;
  if (!video) return;
  confirming(
    t("Cancel sending"),
    h("p", t("The video is deleted, and its sentences are asked for again.")),
    async () => {
      video.cancelled = true;
      await discard(video);
      if (waiting.includes(video)) return wake();
      await api("DELETE", `uploads?${new URLSearchParams({ key: video.key })}`); // it arrived while the dialog was open
      receipts.dispatchEvent(new Event("change"));
    },
  );
}

const state = h(".grow"),
  remedies = h(".row"),
  cancelling = button(t("Cancel sending"), cancel, { look: ".small" });
const strip = find("#outbox");
addEventListener("beforeunload", (event) => waiting.some((each) => !each.kept) && event.preventDefault());

// Older pages stored no owner. If this browser has shown anyone else's pages, only a person can tell whose a video is.
/** @type {StoredVideo[]} */
const left = (await mine((store) => store.getAll())) ?? [];
const soleUser = (await peopleSeen(me.key))?.length === 1;
/** @type {StoredVideo[]} */
export const unclaimed = [];
for (const video of left) {
  if (video.owner === me.handle) enqueue({ ...video, kept: true });
  else if (!video.owner && soleUser) claim(video);
  else unclaimed.push(video);
}
