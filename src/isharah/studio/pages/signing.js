// The second level of verification: a take beside its reference.

import { h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { comparison, verdicts } from "./comparison.js";
import { desk } from "./desk.js";
import { drafted } from "./drafts.js";
import { history } from "./history.js";
import { glosses } from "./labels.js";
import { button, chip, field, link } from "./ui.js";
import { STAGES } from "./words.js";

/** @import { Check, Comparison } from "./answers.js" */
/** @import { Submit } from "./desk.js" */
/** @import { Draft } from "./drafts.js" */
/** @import { Visit } from "./ui.js" */

const CHANGES = { added: t("Added"), dropped: t("Dropped"), changed: t("Changed"), moved: t("Moved") };
const DOUBTFUL = 0.5;

/** @param {Visit} visit */
export default function signing({ params, signal }) {
  const extras = link(t("Practice"), "#/practice", ".small");
  return desk({ title: t("Review the signing"), path: "signing", view, params, signal, extras });
}

/**
 * @param {Comparison} clip
 * @param {Submit} submit
 * @param {Draft<string>} unsent
 */
function view(clip, submit, unsent) {
  const { sentence, version } = clip;
  const note = drafted(unsent, h("input", { dir: "auto", value: clip.note, maxLength: 1000 }));
  const which = [t("Signer {code}", { code: clip.signer }), t("Sentence {code}", { code: sentence.code })];
  const decide = verdicts((verdict, reason) => {
    const decision = { version, reference: sentence.reference, verdict, reason, note: note.value };
    return submit([STAGES[verdict], ...which].join(" · "), decision);
  });
  const mend = () => (location.hash = `#/cuts?id=${clip.recording}&clip=${clip.id}&back=signing`);
  const decisions = h(
    ".card.stack.decisions",
    decide,
    field(t("A note to go with it"), note),
    h(
      ".row",
      button(t("Write a note"), () => note.focus(), { look: ".small.grow.keyed", picture: "pen", key: "KeyN" }),
      button(t("Mend the cut"), mend, { look: ".small.grow", picture: "cut", key: "KeyC" }),
    ),
  );
  return comparison(clip, suggestion(clip.check), decisions, history(clip.history));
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
