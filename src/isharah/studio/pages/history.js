// Who did what to an item.
import { h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { label } from "./labels.js";
import { chip, when, written } from "./ui.js";
import { ACTIONS, called, REASONS } from "./words.js";

/** @import { Edit } from "./answers.js" */

/** @param {Edit[]} edits */
export function history(edits) {
  /** @param {Edit} edit */
  const changed = ({ old, new: now }) =>
    /** @type {const} */ (["gloss", "translation"])
      .filter((name) => name in now)
      .map((name) => h("p", label(old[name] ?? "", "del"), " ", label(now[name] ?? "", "ins")));
  /** @param {Edit} edit */
  const entry = (edit) =>
    h(
      "li",
      h(
        ".row",
        h("strong", ACTIONS[edit.action]),
        edit.new.reason && chip(REASONS[edit.new.reason].text, ".bad"),
        Boolean(edit.undone) && chip(t("Undone")),
        edit.person && h("bdi.note", called(edit.person)),
        h("span.note", when(edit.at)),
      ),
      changed(edit),
      edit.new.note && written(edit.new.note),
    );
  return edits.length > 0 && h("details.card", h("summary", t("History")), h("ul.list", edits.map(entry)));
}
