// The second level of verification: a take beside its reference.

import { h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { desk } from "./desk.js";
import { drafted } from "./drafts.js";
import { history } from "./history.js";
import { glosses, label } from "./labels.js";
import { players } from "./players.js";
import { button, chip, field, warnings } from "./ui.js";
import { REASONS, STAGES } from "./words.js";

/** @import { Check, Comparison } from "./answers.js" */
/** @import { Submit } from "./desk.js" */
/** @import { Draft } from "./drafts.js" */
/** @import { Visit } from "./ui.js" */

const CHANGES = { added: t("Added"), dropped: t("Dropped"), changed: t("Changed"), moved: t("Moved") };
const DOUBTFUL = 0.5;

/** @param {Visit} visit */
export default ({ params, signal }) => desk({ title: t("Review the signing"), path: "signing", view, params, signal });

/**
 * @param {Comparison} clip
 * @param {Submit} submit
 * @param {Draft<string>} unsent
 */
function view(clip, submit, unsent) {
  const { sentence, version } = clip;
  const pair = players(
    { ...clip, label: t("Signer {code}", { code: clip.signer }) },
    { recording: sentence.reference, label: t("Reference") },
  );
  const note = drafted(unsent, h("input", { dir: "auto", value: clip.note, maxLength: 1000 }));
  const which = [t("Signer {code}", { code: clip.signer }), t("Sentence {code}", { code: sentence.code })];
  /** @type {(verdict: "accepted" | "separate" | "retake", reason?: string) => () => unknown} */
  const decide = (verdict, reason) => () =>
    submit([STAGES[verdict], ...which].join(" · "), {
      version,
      reference: sentence.reference,
      verdict,
      reason,
      note: note.value,
    });
  const retakes = Object.entries(REASONS).map(([reason, { text, icon }], at) =>
    button(text, decide("retake", reason), { look: ".bad.small", picture: icon, key: `Digit${at + 1}` }),
  );
  const side = h(
    ".stack",
    h(
      ".card.stack",
      h(
        ".row",
        h("bdi.note.grow", t("Sentence {code}", { code: sentence.code })),
        clip.stage !== "signing" && chip(STAGES[clip.stage], ".info"),
        warnings(clip.warnings),
      ),
      label(sentence.text, "h2.sentence"),
      glosses(sentence.gloss),
      suggestion(clip.check),
    ),
    h(
      ".card.stack.decisions",
      button(t("Accept"), decide("accepted"), { look: ".primary.good", picture: "check", key: "KeyA" }),
      button(t("Annotate separately"), decide("separate"), { picture: "pen", key: "KeyS" }),
      h("p.note", t("Or ask for a retake:")),
      h(".halves.tight", retakes),
      field(t("A note to go with it"), note),
      button(t("Write a note"), () => note.focus(), { look: ".small.keyed", picture: "pen", key: "KeyN" }),
      button(t("Mend the cut"), () => (location.hash = `#/cuts?id=${clip.recording}&clip=${clip.id}&back=signing`), {
        look: ".small",
        picture: "cut",
        key: "KeyC",
      }),
    ),
    history(clip.history),
  );
  return Object.assign(h(".workbench", pair, side), { onshow: pair.play });
}

/** @param {Check | null} check */
function suggestion(check) {
  if (!check) return h("p.note.machine", t("The checking model has not read this clip."));
  const doubt = chip(
    t("Doubt {percent}%", { percent: Math.round(100 * check.doubt) }),
    check.doubt < DOUBTFUL ? ".good" : ".warn",
  );
  const changes = check.changes.map(([kind, ...names]) =>
    chip([CHANGES[kind], [...new Set(names)].filter(Boolean).map((each) => h("bdi", each))], ".warn"),
  );
  return h(
    ".stack.machine",
    h(".row", h("span.note.grow", t("The model reads:")), doubt),
    glosses(check.recognised.join(" ")),
    changes.length > 0 && h(".row", changes),
  );
}
