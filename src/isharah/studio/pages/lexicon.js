import { fill, h } from "/static/dom.js";
import { number, t } from "/static/i18n.js";
import { api, get } from "./api.js";
import { decisions } from "./drafts.js";
import { settle } from "./presses.js";
import { button, chip, dialog, empty, field, form, heading, PAGE, pager, table, toast } from "./ui.js";

/** @import { LexiconEntry } from "./answers.js" */

export default async function lexicon() {
  const search = h("input", {
    type: "search",
    dir: "auto",
    placeholder: t("Search"),
    "aria-label": t("Search"),
    oninput: () => draw(),
  });
  const list = h(".stack"),
    undo = h(".row");
  const done = decisions("lexicon");
  /** @type {LexiconEntry[]} */
  let glosses = [];

  async function load() {
    const last = done.last();
    settle();
    fill(
      undo,
      last && [
        h("p.note.grow", { role: "status" }, t("Last decision: {summary}", { summary: last.summary })),
        button(t("Undo"), () => done.undo(last).finally(load), { look: ".small", picture: "undo", key: "KeyZ" }),
      ],
    );
    glosses = (await get("lexicon")).sort((a, b) => Math.sign(b.alike.length) - Math.sign(a.alike.length));
    draw();
  }
  function draw(offset = 0) {
    const found = glosses.filter(({ gloss }) => gloss.toLowerCase().includes(search.value.trim().toLowerCase()));
    /** @param {LexiconEntry} each */
    const row = (each) => [
      h("bdi.gloss", each.gloss),
      number(each.count),
      each.alike.map((other) => chip(h("bdi", other), ".warn", "warning")),
      button(t("Rename"), () => rename(each), { look: ".small", picture: "pen" }),
    ];
    const rows = table(
      [t("Gloss"), t("Uses"), t("Spelt almost like"), ""],
      found.slice(offset, offset + PAGE).map(row),
    );
    fill(list, found.length ? [rows, pager(offset, found.length, draw)] : empty("book", t("No glosses were found.")));
  }
  /** @param {LexiconEntry} entry */
  function rename({ gloss, count, alike }) {
    /** @param {Record<string, string>} fields */
    const save = async ({ spelling }) => {
      const { change } = await api("POST", "lexicon/renamings", { old: gloss, new: spelling });
      const summary = t("{old} became {spelling}", { old: gloss, spelling });
      done.add({ change, summary });
      box.close();
      toast(".good", t("Renamed everywhere."));
      await load();
    };
    const spelling = field(
      t("New spelling"),
      h("input", { name: "spelling", dir: "auto", value: alike[0] ?? gloss, required: true }),
    );
    const effect = h(
      "p.note",
      t("Uses that will change: {count}. A spelling that exists already merges the two.", { count }),
    );
    const box = dialog(
      t("Rename {gloss}", { gloss }),
      form(save, spelling, effect, button(t("Rename everywhere"), null, { type: "submit", look: ".primary" })),
    );
  }
  await load();
  return h(".stack.medium", heading(t("Lexicon"), search), undo, list);
}
