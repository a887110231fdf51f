// A new reviewer judges clips that an expert has decided, and then sees the expert's decision.
import { fill, h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { api, get } from "./api.js";
import { comparison, verdicts } from "./comparison.js";
import { settle } from "./presses.js";
import { button, chip, empty, heading, link, notice, oneAtATime, refresh, written } from "./ui.js";
import { REASONS, STAGES } from "./words.js";

/** @import { Agreement, Verdict } from "./answers.js" */

/** @param {Agreement | null} score */
export const agreement = (score) =>
  score && chip(t("Agreed with the expert on {agreed} of {tried}", { ...score }), ".info");

export default async function practice() {
  const { clip, agreement: score } = await get("practice");
  const title = heading(t("Practice"), agreement(score), link(t("Review the signing"), "#/signing", ".small"));
  if (!clip)
    return h(".stack", title, empty("eye", t("There is nothing to practise on until an expert decides more clips.")));

  const answer = oneAtATime(async (/** @type {Verdict} */ verdict) => {
    const { expected, reason, note, verdict: own } = await api("PUT", `practice/${clip.id}`, { verdict });
    const agrees = own === expected;
    fill(
      choices,
      notice(
        agrees ? ".good" : ".warn",
        agrees ? "check" : "warning",
        h("strong", agrees ? t("The expert agrees.") : t("The expert decided otherwise.")),
        h("p", STAGES[expected], reason && ` · ${REASONS[reason].text}`),
        note && written(note),
      ),
      button(t("Next"), refresh, { look: ".primary", key: "Enter" }),
    );
    settle();
  });
  /** @type {HTMLElement} */
  const choices = h(".card.stack", verdicts(answer));
  const exercise = comparison(clip, h("p.note.machine", t("This is practice. It changes nothing.")), choices);
  return Object.assign(h(".stack", title, exercise), { onshow: exercise.onshow });
}
