// The team's rules for glossing, which experts write and annotators have beside their work.
import { fill, h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { api, get, may } from "./api.js";
import { draft, drafted } from "./drafts.js";
import { label } from "./labels.js";
import { button, dialog, field, form } from "./ui.js";

/** @import { Draft } from "./drafts.js" */

/** One card serves every item of a visit, so it stays open or folded as the annotator left it. */
export async function guidelines() {
  /** @type {Draft<string>} */
  const unsent = draft("guidelines");
  const content = h(".stack.guidelines");
  let text = "";
  const paragraphs = () => text.split(/\n+/).map((each) => label(each));

  async function load() {
    ({ text } = await get("guidelines"));
    fill(content, text ? paragraphs() : h("p.note", t("An expert or the lead can write the team's rules here.")));
  }
  function edit() {
    const area = drafted(unsent, h("textarea", { dir: "auto", rows: 14, maxLength: 50_000, value: text }));
    const theirs = h(".stack.guidelines");
    async function save() {
      await api("PUT", "guidelines", { text: area.value, seen: text }).catch(async (error) => {
        if (error.status === 409) await load().then(() => fill(theirs, paragraphs()));
        throw error;
      });
      unsent.write();
      box.close();
      await load();
    }
    const box = dialog(
      t("Glossing guidelines"),
      theirs,
      form(save, field(t("One rule a line"), area), button(t("Save"), null, { type: "submit", look: ".primary" })),
    );
  }

  await load();
  const editing = may("reference") && button(t("Edit the guidelines"), edit, { look: ".small", picture: "pen" });
  return h(
    "details.card",
    { open: Boolean(text) },
    h("summary", t("Glossing guidelines")),
    h(".stack", content, editing),
  );
}
