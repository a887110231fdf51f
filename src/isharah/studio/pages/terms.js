// The lead writes the terms that people consent to.

import { fill, h } from "/static/dom.js";
import { languages, t } from "/static/i18n.js";
import { api, get, me } from "./api.js";
import { draft, drafted } from "./drafts.js";
import { send } from "./outbox.js";
import { button, chip, field, fileButton, form, heading, refresh, toast, watch } from "./ui.js";

/** @import { Draft } from "./drafts.js" */
/** @import { Visit } from "./ui.js" */

/** @param {Visit} visit */
export default async function terms({ signal }) {
  const { terms: current, contact } = await get("consent");
  /** @type {File | undefined} */
  let signed;
  /** @type {number | null} its recording, once it is sent */
  let sent = null;
  const chosen = h("bdi.note", { role: "status" }),
    keep = h("input", { type: "checkbox", checked: true });
  /** @type {(code: string) => Draft<string>} */
  const unsent = (code) => draft(`terms/${current.id}/${code}`);
  /** @param {[string, (typeof languages)[string]]} language */
  function text([code, { name, direction }]) {
    const area = h("textarea", { name: code, lang: code, dir: direction, rows: 13, value: current.texts[code] });
    area.oninput = () => (keep.checked = false); // the present video signs the old text
    if (unsent(code).read() !== undefined) keep.checked = false;
    return field(name, drafted(unsent(code), area));
  }

  /** @param {number} recording */
  async function prepared(recording) {
    fill(chosen, t("The video is being prepared. Keep this page open, and the terms are published once it plays."));
    while (!signal.aborted && (await get("receipts")).some(({ id, stage }) => id === recording && stage === "waiting"))
      await new Promise((resolve) => setTimeout(resolve, 1000));
  }
  /** @param {Record<string, string>} texts */
  async function publish(texts) {
    if (signed) {
      sent ??= await send(signed, "terms", []);
      if (!sent) return;
      await prepared(sent).finally(() => fill(chosen, signed?.name));
      if (signal.aborted) return toast(".warn", t("The terms were not published."));
    }
    const { version } = await api("POST", "terms", { texts, video: sent ?? (keep.checked ? current.video : null) });
    for (const code of Object.keys(texts)) unsent(code).write();
    me.consented &&= version === current.id;
    toast(".good", t("The terms are at version {number}.", { number: version }));
    refresh();
  }
  /** @param {Record<string, string>} fields */
  const saveContact = ({ contact }) => api("PUT", "contact", contact).then(() => toast(".good", t("Saved.")));

  const choose = fileButton(t("The terms in sign language"), "video/*", (file) => {
    [signed, sent] = [file, null];
    fill(chosen, file.name);
  });
  const present =
    current.video &&
    h(
      ".row",
      h("label.row", keep, t("Keep the present video")),
      button(t("Watch"), () => watch(t("The terms in sign language"), current.video), {
        look: ".small",
        picture: "play",
      }),
    );
  return h(
    ".stack",
    heading(t("Terms"), chip(t("Version {number}", { number: current.id }))),
    h(
      "p.note",
      t(
        "Everyone accepts a new version before recording more. Have the text checked against your own ethics approval and law.",
      ),
    ),
    h(
      ".card",
      form(
        publish,
        h(".columns", Object.entries(languages).map(text)),
        h(".row", choose, chosen, present),
        h(".row", button(t("Publish a new version"), null, { type: "submit", look: ".primary" })),
      ),
    ),
    h(
      ".card",
      form(
        saveContact,
        field(
          t("How signers can reach you"),
          h("input", { name: "contact", dir: "auto", value: contact, maxLength: 200 }),
        ),
        h(".row", button(t("Save"), null, { type: "submit" })),
      ),
    ),
  );
}
