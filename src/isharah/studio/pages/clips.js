// One signer's clips in one stage, to go back to.

import { h } from "/static/dom.js";
import { number, t } from "/static/i18n.js";
import { get, may } from "./api.js";
import { label } from "./labels.js";
import { players } from "./players.js";
import { button, chip, dialog, heading, link, pager, table, warnings } from "./ui.js";
import { namesIn, REASONS, STAGES } from "./words.js";

/** @import { ClipRow } from "./answers.js" */
/** @import { Visit } from "./ui.js" */

/** @param {Visit} visit */
export default async function clips({ params }) {
  const { signer, total, rows } = await get("clips", params),
    stage = namesIn(STAGES).find((name) => name === params.get("stage"));
  /** @param {ClipRow} clip */
  const row = (clip) => [
    h("bdi", clip.code),
    label(clip.text, "bdi"),
    number(clip.end - clip.start, { maximumFractionDigits: 1 }),
    clip.doubt !== null && number(clip.doubt, { style: "percent" }),
    [clip.reason && chip(REASONS[clip.reason].text, ".bad"), warnings(clip.warnings)],
    [
      button(t("Watch"), () => compare(clip), { look: ".small", picture: "play" }),
      may("review") &&
        link(
          t("Open"),
          stage === "cut" ? `#/cuts?id=${clip.recording}&clip=${clip.id}` : `#/signing?id=${clip.id}`,
          ".small",
        ),
      may("annotate") && stage === "separate" && link(t("Annotate"), `#/annotate?of=clips&id=${clip.id}`, ".small"),
    ],
  ];
  /** @param {number} offset */
  const go = (offset) => (location.hash = `#/clips?signer=${params.get("signer")}&stage=${stage}&offset=${offset}`);
  return h(
    ".stack",
    heading(t("Signer {code}", { code: signer }), stage && chip(STAGES[stage], ".info")),
    table([t("Id"), t("Sentence"), t("Seconds"), t("Doubt"), t("Warnings"), ""], rows.map(row)),
    pager(Number(params.get("offset")), total, go),
  );
}

/** @param {ClipRow} clip */
function compare(clip) {
  const pair = players({ ...clip, label: t("Take") }, { recording: clip.reference, label: t("Reference") });
  dialog(label(clip.text, "span"), pair);
  pair.play();
}
