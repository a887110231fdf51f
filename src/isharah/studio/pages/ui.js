// The parts that pages are made of.

import { fill, find, h } from "/static/dom.js";
import { language, moment, t } from "/static/i18n.js";
import { media, Refusal } from "./api.js";
import { icon } from "./icons.js";
import { settle } from "./presses.js";
import { WARNINGS } from "./words.js";

/** @import { Warning } from "./answers.js" */
/** @import { IconName } from "./icons.js" */
/** @import { Child, Properties } from "/static/dom.js" */

/** @typedef {{ params: URLSearchParams, signal: AbortSignal }} Visit a page's query, and a signal for leaving it */
/** @typedef {HTMLElement & { onshow?: () => unknown }} View what a page makes */
/** @typedef {"" | ".good" | ".warn" | ".bad" | ".info"} Tone */
/** @typedef {{ look?: string, picture?: IconName, key?: string } & Properties<HTMLButtonElement>} ButtonOptions */

export const PAGE = 50; // rows, as the server sends them
/** @type {Record<string, string | undefined>} */
const KEY_NAMES = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Equal: "+",
  Minus: "−",
  Delete: "Del",
};

/**
 * The action, ignoring calls that come before its promise has settled.
 * @template {unknown[]} Given
 * @param {(...given: Given) => unknown} action
 */
export function oneAtATime(action) {
  let running = false;
  return async (/** @type {Given} */ ...given) => {
    if (running) return;
    running = true;
    try {
      await action(...given);
    } finally {
      running = false;
    }
  };
}

/**
 * `key` is a KeyboardEvent.code, so that a shortcut stays in its place on an Arabic keyboard.
 * @param {Child} label
 * @param {((event: MouseEvent) => unknown) | null} onclick
 * @param {ButtonOptions} options
 */
export function button(label, onclick, { look = "", picture, key, ...properties } = {}) {
  const name = key && (KEY_NAMES[key] ?? key.replace(/^(Key|Digit)/, ""));
  const all = { type: "button", onclick: onclick && oneAtATime(onclick), "data-key": key, ...properties };
  return h(`button${look}`, all, picture && icon(picture), label, key && h("kbd", { "aria-hidden": true }, name));
}

/**
 * @param {string} label
 * @param {string} accept
 * @param {(file: File) => unknown} onfile
 * @param {ButtonOptions} [options]
 */
export function fileButton(label, accept, onfile, options) {
  const input = h("input", { type: "file", accept, hidden: true });
  input.onchange = () => {
    const file = input.files?.[0];
    input.value = ""; // so that the same file can be chosen again
    return file && onfile(file);
  };
  return [button(label, () => input.click(), { picture: "upload", ...options }), input];
}

/** @type {(label: string, href: string, look?: string, picture?: IconName) => HTMLElement} */
export const link = (label, href, look = "", picture) =>
  h(`a.button${look}`, { href }, picture && icon(picture), label);
/** @type {(label: Child, tone?: Tone, picture?: IconName) => HTMLElement} */
export const chip = (label, tone = "", picture) => h(`span.chip${tone}`, picture && icon(picture), label);
/** @type {(tone: Tone, picture: IconName, ...content: Child[]) => HTMLElement} */
export const notice = (tone, picture, ...content) => h(`.notice${tone}`, icon(picture), h(".grow", content));
/** @type {(label: string, control: HTMLElement) => HTMLElement} */
export const field = (label, control) => h("label.field", h("span", label), control);
/** @type {(title: string, ...rest: Child[]) => HTMLElement} */
export const heading = (title, ...rest) => h(".row.heading", h("h1", title), h(".row", rest));
/** @type {(text: Child, selector?: string) => HTMLElement} */
export const written = (text, selector = "p") => h(selector, { dir: "auto" }, text); // by users, in any direction
/** @type {(utc: string) => string} */
export const when = (utc) => moment(new Date(`${utc.replace(" ", "T")}Z`));
/** @type {(picture: IconName, text: string) => HTMLElement} */
export const empty = (picture, text) => h(".card.empty", icon(picture), h("p", text));
/** @type {(names: string) => HTMLElement[]} */
export const warnings = (names) =>
  names
    .split(" ")
    .filter(Boolean)
    .map((name) => WARNINGS[/** @type {Warning} */ (name)])
    .map(({ text, icon }) => chip(text, ".warn", icon));

/**
 * @param {Record<string, string>} options
 * @param {string | null | undefined} value
 * @param {Properties<HTMLSelectElement>} properties
 */
export function select(options, value, properties = {}) {
  return h(
    "select",
    properties,
    Object.entries(options).map(([key, text]) => new Option(text, key, false, key === value)),
  );
}

/**
 * @param {number | null} recording
 * @param {Properties<HTMLVideoElement>} properties
 */
export function video(recording, properties = {}) {
  const source = recording ? media(recording) : null;
  const element = h("video", { src: source, muted: true, playsInline: true, preload: "auto", ...properties });
  element.addEventListener("error", () => element.src.startsWith("http") && loadAgain(element));
  element.addEventListener("loadeddata", () => element.parentElement?.querySelector(":scope > .unloaded")?.remove());
  return element;
}

/**
 * A browser never asks again by itself for a video that a lost connection cut off.
 * @param {HTMLVideoElement} element
 */
function loadAgain(element) {
  const { src, currentTime } = element;
  if (!element.parentElement?.querySelector(":scope > .unloaded"))
    element.after(h("p.unloaded", { role: "status" }, t("The video has not loaded. Trying again.")));
  setTimeout(() => {
    if (!element.isConnected || element.src !== src || !element.error) return;
    element.load();
    element.currentTime = currentTime;
  }, 2000);
}

/**
 * On a narrow screen each row becomes a card, and its cells take their column's name with them.
 * @param {string[]} columns
 * @param {Child[][]} rows
 */
export function table(columns, rows) {
  /** @param {Child[]} row */
  const cells = (row) => row.map((cell, at) => h("td", { "data-column": columns[at] }, cell));
  const head = h(
    "thead",
    h(
      "tr",
      columns.map((name) => h("th", { scope: "col" }, name)),
    ),
  );
  return h(
    ".card.sheet",
    h(
      "table",
      head,
      h(
        "tbody",
        rows.map((row) => h("tr", cells(row))),
      ),
    ),
  );
}

/**
 * @param {number} offset
 * @param {number} total
 * @param {(offset: number) => unknown} go
 */
export function pager(offset, total, go) {
  const range = t("{first}–{last} of {total}", { first: offset + 1, last: Math.min(offset + PAGE, total), total });
  const previous = button(t("Previous"), () => go(offset - PAGE), { disabled: !offset });
  const next = button(t("Next"), () => go(offset + PAGE), { disabled: offset + PAGE >= total });
  return total > PAGE && h(".row.centred", previous, h("span.note", range), next);
}

/**
 * Shows a modal dialog, and returns it. It is removed when closed.
 * @param {Child} title
 * @param {Child[]} content
 * @returns {HTMLDialogElement}
 */
export function dialog(title, ...content) {
  const close = button(null, () => box.close(), { look: ".small", picture: "cross", "aria-label": t("Close") });
  const box = h(
    "dialog.card",
    { onclose: () => box.remove() },
    h(".stack", h(".row", h("h2.grow", title), close), content),
  );
  document.body.append(box);
  box.showModal();
  settle();
  box.addEventListener("close", settle);
  /** @type {HTMLElement | null} */ (box.querySelector("input, select"))?.focus();
  return box;
}

/**
 * It is sent once, however often its button is pressed before the answer comes.
 * @param {(fields: Record<string, string>) => unknown} onsubmit
 * @param {Child[]} content
 */
export function form(onsubmit, ...content) {
  const send = oneAtATime(() =>
    onsubmit(Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, String(value)]))),
  );
  /** @param {SubmitEvent} event */
  function submit(event) {
    event.preventDefault();
    return send();
  }
  /** @type {HTMLFormElement} */
  const element = h("form.stack", { onsubmit: submit }, content);
  return element;
}

/**
 * Ask before an act that can't be undone. The dialog closes once the act has succeeded.
 * @param {string} title of the dialog and of its button
 * @param {Child} content
 * @param {() => unknown} act
 */
export function confirming(title, content, act) {
  const go = async () => {
    await act();
    box.close();
  };
  const choices = [button(t("Back"), () => box.close()), button(title, go, { look: ".primary.bad" })];
  const box = dialog(title, content, h(".halves", choices));
}

/**
 * Show a video that is still on this device, in a dialog.
 * @param {string} title
 * @param {Blob} blob
 * @param {Child[]} content
 */
export function preview(title, blob, ...content) {
  const src = URL.createObjectURL(blob);
  const player = video(null, { src, autoplay: true, loop: true, controls: true });
  player.onerror = () => player.replaceWith(notice(".warn", "warning", t("This browser can't play the file.")));
  const box = dialog(title, player, content);
  box.addEventListener("close", () => URL.revokeObjectURL(src));
  return box;
}

/** @type {(title: string, recording: number | null) => HTMLDialogElement} */
export const watch = (title, recording) =>
  dialog(title, video(recording, { autoplay: true, loop: true, controls: true }));

/**
 * A message that exists only in English. Pages in other languages keep it folded, for whoever is asked to help.
 * @param {string | null | undefined} text
 */
export function technical(text) {
  const detail = text && h("p.detail", { dir: "ltr", lang: "en" }, text);
  return detail && language !== "en" ? h("details", h("summary", t("Technical details")), detail) : detail;
}

/** @param {Error} error */
export function explain(error) {
  if (!(error instanceof Refusal)) return [h("p", t("That didn't work.")), technical(error.message)];
  return [
    h(
      ".causes",
      error.lines.map((line) => h("p", line)),
    ),
    technical(error.detail),
  ];
}

/** @type {number | undefined} */
let toastTimer;
/**
 * @param {Tone} tone
 * @param {Child[]} content
 */
export function toast(tone, ...content) {
  const place = document.querySelector("dialog[open] .stack");
  const message = notice(tone, tone === ".good" ? "check" : "warning", content);
  place?.querySelector(":scope > .notice.bad")?.remove();
  if (place) return place.append(message);
  const box = fill(find("#toast"), message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(box), tone === ".good" ? 4000 : 12_000);
}

/** Draw the present page again. */
export const refresh = () => dispatchEvent(new Event("hashchange"));

/**
 * Run `work` a few seconds after it last ended, until `signal` aborts. A failure waits for the next time.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} work
 */
export function poll(signal, work) {
  setTimeout(async () => {
    if (signal.aborted) return;
    if (!document.hidden) await work().catch(() => {});
    poll(signal, work);
  }, 3000);
}

/**
 * Fills `box` from `load` and `draw`, again only when the data has changed, which spares the keyboard's focus.
 * @template Data
 * @param {HTMLElement} box
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => Child} draw
 */
export function live(box, load, draw) {
  let shown = "",
    asked = 0;
  return async () => {
    const turn = ++asked,
      data = await load(),
      text = JSON.stringify(data);
    if (turn !== asked || text === shown) return;
    fill(box, draw(data));
    shown = text;
  };
}
