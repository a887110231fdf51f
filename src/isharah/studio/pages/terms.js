// The lead writes the terms that people consent to.
import { fill, h } from "/static/dom.js";
import { languages, t } from "/static/i18n.js";
import { api, get, me } from "./api.js";
import { send } from "./outbox.js";
import { button, chip, field, fileButton, form, heading, refresh, toast, watch } from "./ui.js";

export default async function terms() {
  const { terms: current } = await get("consent");
  /** @type {File | undefined} */
  let signed;
  const chosen = h("bdi.note"),
    keep = h("input", { type: "checkbox", checked: true });
  /** @param {[string, (typeof languages)[string]]} language */
  const text = ([code, { name, direction }]) =>
    field(name, h("textarea", { name: code, lang: code, dir: direction, rows: 13, value: current.texts[code] }));

  /** @param {Record<string, string>} texts */
  async function publish(texts) {
    const video = signed ? await send(signed, "terms", []) : keep.checked ? current.video : null;
    if (signed && !video) return;
    const { version } = await api("POST", "terms", { texts, video });
    me.consented &&= version === current.id;
    toast(".good", t("The terms are at version {number}.", { number: version }));
    refresh();
  }

  const choose = fileButton(t("The terms in sign language"), "video/*", (file) => {
    signed = file;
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
  );
}
