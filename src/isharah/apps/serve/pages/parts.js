// What the camera and a file both show.
import { directionOf } from "../static/direction.js";
import { h } from "../static/dom.js";
import { language } from "../static/i18n.js";

/**
 * Glosses or a sentence, in its own direction.
 * @param {string} selector
 * @param {string[]} words
 */
export const line = (selector, words) =>
  h(
    selector,
    { dir: directionOf(words) },
    words.map((word, at) => [at > 0 && " ", h("bdi", word)]),
  );

/**
 * The server names a cause in English, so other languages keep it behind their own `summary`.
 * @param {string} summary
 * @param {string} [cause]
 */
export function failure(summary, cause) {
  const folded = cause && h("details", h("summary", summary), h("p", { lang: "en", dir: "ltr" }, cause));
  return h(".notice.bad", { role: "alert" }, (language === "en" ? cause : folded) || summary);
}
