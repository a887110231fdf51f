// Sentences and glosses. The corpus's language sets their direction, since their first word may be a foreign one.
import { RIGHT_TO_LEFT } from "/static/direction.js";
import { h } from "/static/dom.js";
import { me } from "./api.js";

const corpusDirection = directionOfLanguage(me.language);

/** @param {string | null} tag */
function directionOfLanguage(tag) {
  try {
    const { script } = new Intl.Locale(tag?.replace("_", "-") ?? "").maximize();
    return script && (["Arab", "Hebr", "Thaa", "Syrc", "Nkoo"].includes(script) ? "rtl" : "ltr");
  } catch {
    return undefined;
  }
}

/**
 * A label whose letters all run one way keeps that way, as Latin glosses do in an Arabic corpus.
 * @param {string} text
 */
function directionOf(text) {
  const ways = new Set(text.match(/\p{L}/gu)?.map((letter) => (RIGHT_TO_LEFT.test(letter) ? "rtl" : "ltr")));
  return ways.size === 1 ? [...ways][0] : (corpusDirection ?? (ways.size ? "rtl" : "auto"));
}

/** @type {(text: string, selector?: string) => HTMLElement} */
export const label = (text, selector = "p") => h(selector, { dir: directionOf(text) }, text);

/** @param {string} text */
export function glosses(text) {
  const each = text.split(" ").filter(Boolean);
  return h(
    "p.glosses",
    { dir: directionOf(text) },
    each.map((gloss) => h("span.gloss", gloss)),
  );
}

/** @param {string} value */
export function labelInput(value) {
  const input = h("input", { dir: directionOf(value), value, autocomplete: "off" });
  input.addEventListener("input", () => (input.dir = directionOf(input.value)));
  return input;
}
