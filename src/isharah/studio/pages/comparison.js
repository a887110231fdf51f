// A take beside its reference, for the review of signing and for practising it.
import { h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { glosses, label } from "./labels.js";
import { players } from "./players.js";
import { button, chip, warnings } from "./ui.js";
import { REASONS, STAGES } from "./words.js";

/** @import { Comparison, Verdict } from "./answers.js" */
/** @import { Child } from "/static/dom.js" */

/**
 * @param {Comparison} clip
 * @param {Child} about what more is known of the take
 * @param {Child[]} cards
 */
export function comparison(clip, about, ...cards) {
  const { sentence } = clip;
  const pair = players(
    { ...clip, label: t("Signer {code}", { code: clip.signer }) },
    { recording: sentence.reference, label: t("Reference") },
  );
  const facts = h(
    ".card.stack",
    h(
      ".row",
      h("bdi.note.grow", t("Sentence {code}", { code: sentence.code })),
      clip.stage !== "signing" && chip(STAGES[clip.stage], ".info"),
      warnings(clip.warnings),
    ),
    label(sentence.text, "h2.sentence"),
    glosses(sentence.gloss),
    about,
  );
  return Object.assign(h(".workbench", pair, h(".stack", facts, cards)), { onshow: pair.play });
}

/** @param {(verdict: Verdict, reason?: string) => unknown} decide */
export function verdicts(decide) {
  const retakes = Object.entries(REASONS).map(([reason, { text, icon }], at) =>
    button(text, () => decide("retake", reason), { look: ".bad.small", picture: icon, key: `Digit${at + 1}` }),
  );
  return [
    button(t("Accept"), () => decide("accepted"), { look: ".primary.good", picture: "check", key: "KeyA" }),
    button(t("Annotate separately"), () => decide("separate"), { picture: "pen", key: "KeyS" }),
    h("p.note", t("Or ask for a retake:")),
    h(".halves.tight", retakes),
  ];
}
