// What people are shown for the server's names of things.
import { t } from "/static/i18n.js";

export const STAGES = {
  cut: t("Cut to review"),
  signing: t("Signing to review"),
  accepted: t("Accepted"),
  separate: t("Annotated separately"),
  retake: t("Retake asked"),
};
export const REASONS = {
  signs: { icon: "hand", text: t("Different signs") },
  incomplete: { icon: "cut", text: t("Incomplete") },
  framing: { icon: "frame", text: t("Out of frame") },
  light: { icon: "sun", text: t("Poor light") },
};
export const WARNINGS = {
  dark: { icon: "sun", text: t("Too dark") },
  hands: { icon: "frame", text: t("Hands out of frame") },
};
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
};
export const USES = {
  research: { icon: "flask", text: t("Research"), about: t("Researchers may receive my videos.") },
  public: { icon: "globe", text: t("Public video"), about: t("Anyone may see my videos, on the internet too.") },
  keypoints: {
    icon: "skeleton",
    text: t("Keypoints only"),
    about: t("Anyone may receive a stick figure of my movement, without my picture."),
  },
};
export const ROLES = {
  signer: t("Signer"),
  reviewer: t("Reviewer"),
  annotator: t("Annotator"),
  expert: t("Expert"),
  lead: t("Lead"),
};
export const GENDERS = { female: t("Female"), male: t("Male"), other: t("Other") };
export const HEARING = { deaf: t("Deaf"), "hard-of-hearing": t("Hard of hearing"), hearing: t("Hearing") };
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
