// What people are shown for the server's names of things.
import { t } from "/static/i18n.js";

/** @import { Action, Gender, Hearing, Reason, Role, Stage, Use, Warning } from "./answers.js" */
/** @import { IconName } from "./icons.js" */

/** @type {Record<Stage, string>} */
export const STAGES = {
  cut: t("Cut to review"),
  signing: t("Signing to review"),
  accepted: t("Accepted"),
  separate: t("Annotated separately"),
  retake: t("Retake asked"),
};
/** @type {Record<Reason, { icon: IconName, text: string }>} */
export const REASONS = {
  signs: { icon: "hand", text: t("Different signs") },
  incomplete: { icon: "cut", text: t("Incomplete") },
  framing: { icon: "frame", text: t("Out of frame") },
  light: { icon: "sun", text: t("Poor light") },
};
/** @type {Record<Warning, { icon: IconName, text: string }>} */
export const WARNINGS = {
  dark: { icon: "sun", text: t("Too dark") },
  hands: { icon: "frame", text: t("Hands out of frame") },
};
/** @type {Record<string, string | undefined>} */
export const FLAGS = {
  "no signing was found": t("No signing was found"),
  "not a listed sentence": t("Not a listed sentence"),
  "false start": t("A false start"),
  "replaced by a later take": t("Replaced by a later take"),
  "unsure of the sentence or its ends": t("Unsure of the sentence or its ends"),
  "out of order": t("Out of order"),
  "unusually long or short": t("Unusually long or short"),
  "the movement after it may belong to it": t("The movement after it may belong to it"),
  "a poor match": t("A poor match"),
  "the label is a guess from the order alone": t("The label is a guess from the order alone"),
};
/** @type {Record<Use, { icon: IconName, text: string, about: string }>} */
export const USES = {
  research: { icon: "flask", text: t("Research"), about: t("Researchers may receive my videos.") },
  public: { icon: "globe", text: t("Public video"), about: t("Anyone may see my videos, on the internet too.") },
  keypoints: {
    icon: "skeleton",
    text: t("Keypoints only"),
    about: t("Anyone may receive a stick figure of my movement, without my picture."),
  },
};
/** @type {Record<Role, string>} */
export const ROLES = {
  signer: t("Signer"),
  reviewer: t("Reviewer"),
  annotator: t("Annotator"),
  expert: t("Expert"),
  lead: t("Lead"),
};
/** @type {Record<Gender, string>} */
export const GENDERS = { female: t("Female"), male: t("Male"), other: t("Other") };
/** @type {Record<Hearing, string>} */
export const HEARING = { deaf: t("Deaf"), "hard-of-hearing": t("Hard of hearing"), hearing: t("Hearing") };
/** @type {Record<Action, string>} */
export const ACTIONS = {
  ...STAGES,
  cut: t("Cut confirmed"),
  annotate: t("Annotated"),
  approve: t("Approved"),
  rename: t("Gloss renamed"),
  reference: t("New reference"),
  import: t("Changed by a spreadsheet"),
  retire: t("Set aside"),
  restore: t("Brought back"),
};

/**
 * The names in one of these tables.
 * @template {string} Name
 * @param {Record<Name, unknown>} words
 */
export const namesIn = (words) => /** @type {Name[]} */ (Object.keys(words));

/**
 * A person's name as it is, but a role or a code such as reviewer-2 in the page's language.
 * @param {string} name
 */
export function called(name) {
  const [, role, number = ""] = name.match(/^([a-z]+)(?:-(\d+))?$/) ?? [];
  const known = namesIn(ROLES).find((each) => each === role);
  return known ? `${ROLES[known]} ${number}`.trim() : name;
}
