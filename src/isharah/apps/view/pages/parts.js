// Small pieces that the list and the open clip share.
import { directionOf } from "../static/direction.js";
import { h, svg } from "../static/dom.js";
import { decimal, t } from "../static/i18n.js";

/** @import { Child } from "../static/dom.js" */
/** @import { Clock, Dataset, Reading, Split, Summary } from "./answers.js" */

const ICONS = {
  back: "M19 12H5M11 6l-6 6 6 6",
  down: "M6 9l6 6 6-6",
  pause: "M8 5v14M16 5v14",
  play: "M7 4l13 8-13 8z",
  search: "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l5 5",
  up: "M6 15l6-6 6 6",
};

/** @param {keyof typeof ICONS} name */
export const icon = (name) => svg("0 0 24 24", `<path d="${ICONS[name]}"/>`, `icon ${name}`);

/**
 * @param {string[]} glosses
 * @param {boolean[]} wrong
 */
export function glossLine(glosses, wrong = [], dir = directionOf(glosses)) {
  const words = glosses.map((gloss, at) => [h(wrong[at] ? "mark" : "span", { dir: "auto" }, gloss), " "]);
  return h("span.glosses", { dir }, words);
}

/** @param {string} text */
export const textLine = (text) => h("span.text", { dir: "auto" }, text);

/**
 * @param {string} caption
 * @param {Child[]} content
 */
export const captioned = (caption, ...content) => h(".captioned", h("span.note", caption), h(".lines", content));

/** @param {Split} split */
export const splitName = (split) => ({ train: t("Train"), dev: t("Dev"), test: t("Test") })[split];

/** @param {Clock} clock */
export const lengthOf = ({ frames, fps, isAssumed }) =>
  isAssumed ? t("Frames: {count}", { count: frames }) : t("{seconds} s", { seconds: decimal(frames / fps, 1) });

/**
 * How the run did on a clip, and whether it has met the clip before.
 * @param {Pick<Summary, "reading" | "isPending">} clip
 * @param {Dataset} dataset
 */
export function verdict({ reading, isPending }, { run }) {
  if (!run) return null;
  if (isPending) return h("span.chip", t("Not read yet"));
  if (!reading || reading.fault) return h("span.chip.warn", t("Can't be read"));
  return [useOf(reading), reading.errors !== null && errorsOf(reading.errors)];
}

/** @param {number} count */
const errorsOf = (count) =>
  count ? h("span.chip.bad", t("Errors: {count}", { count })) : h("span.chip.good", t("Correct"));

/** @param {Reading} reading */
const useOf = ({ use }) =>
  use && h("span.chip.info", use === "train" ? t("Trained the run") : t("Chose the run's weights"));
