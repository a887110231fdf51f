// Glosses and translations: of references, or of the takes that differ from theirs.

import { fill, h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { get } from "./api.js";
import { desk, overruled } from "./desk.js";
import { guidelines } from "./guidelines.js";
import { history } from "./history.js";
import { label, labelInput } from "./labels.js";
import { mergeFields, rebased } from "./merging.js";
import { players } from "./players.js";
import { button, chip, field, form, live, notice, written } from "./ui.js";
import { ACTIONS, called } from "./words.js";

/** @import { LexiconEntry, Sheet } from "./answers.js" */
/** @import { Submit } from "./desk.js" */
/** @import { Draft } from "./drafts.js" */
/** @import { Edits } from "./merging.js" */
/** @import { Visit } from "./ui.js" */

const SUBJECTS = { sentences: t("References"), clips: t("Separate takes") };
/** @type {LexiconEntry[]} */
let lexicon = [];
let lists = 0;
/** @type {HTMLElement} */
let rules;

/** @param {Visit} visit */
export default async function annotate({ params, signal }) {
  rules = await guidelines();
  const subject = params.get("of") === "clips" ? "clips" : "sentences";
  const tabs = Object.entries(SUBJECTS).map(([name, label]) =>
    h("a", { href: `#/annotate?of=${name}`, "aria-current": name === subject }, label),
  );
  const other = subject === "clips" ? "sentences" : "clips";
  const elsewhere = { title: SUBJECTS[other], href: `#/annotate?of=${other}` };
  const extras = h(".tabs", tabs);
  return desk({ title: t("Annotate"), path: `annotations/${subject}`, view, params, signal, extras, elsewhere });
}

/**
 * @param {Sheet} sheet
 * @param {Submit} submit
 * @param {Draft<Edits<{ gloss: string, translation: string }>>} unsent
 */
function view(sheet, submit, unsent) {
  const edits = rebased(unsent.read(), { gloss: sheet.gloss, translation: sheet.translation }, mergeFields);
  const { sentence, take, version } = sheet;
  const pair = players(...(take ? [{ ...take, label: t("Take") }] : []), {
    recording: sentence.reference,
    label: t("Reference"),
  });
  const gloss = Object.assign(labelInput(edits.mine.gloss), { required: true, spellcheck: false });
  const translation = labelInput(edits.mine.translation);
  const near = h(".stack", { role: "status" }),
    action = h(".stack");
  const typed = () => ({ gloss: gloss.value, translation: translation.value });
  const approves = () =>
    sheet.may_approve && gloss.value.trim() === sheet.gloss && translation.value.trim() === sheet.translation;
  /** @param {"approve" | "annotate"} act */
  const summary = (act) => `${ACTIONS[act]} · ${t("Sentence {code}", { code: sentence.code })}`;
  const send = () =>
    approves()
      ? submit(summary("approve"), { version }, "/approval")
      : submit(summary("annotate"), { version, ...typed() });
  const mine = edits.overruled;
  const clash =
    mine &&
    overruled([label(mine.gloss), label(mine.translation)], () => {
      [gloss.value, translation.value, edits.overruled] = [mine.gloss, mine.translation, undefined];
      edited();
    });

  /** @type {(word: string, known: string) => () => void} */
  const respell = (word, known) => () => {
    gloss.value = gloss.value
      .split(/\s+/)
      .map((each) => (each === word ? known : each))
      .join(" ");
    gloss.focus();
    edited();
  };
  const warn = live(
    near,
    () => get("lexicon/near", { label: gloss.value }),
    (found) =>
      Object.entries(found).map(([word, known]) =>
        notice(
          ".warn",
          "warning",
          h(
            ".row",
            t("{gloss} is spelt almost like:", { gloss: word }),
            known.map((each) => button(h("bdi", each), respell(word, each), { look: ".small" })),
          ),
        ),
      ),
  );
  /** @type {number | undefined} */
  let timer;
  function edited() {
    unsent.write({ ...edits, mine: typed() });
    changed();
  }
  function changed() {
    fill(
      action,
      button(approves() ? t("Approve") : t("Save"), null, {
        type: "submit",
        look: ".primary.good",
        picture: "check",
        key: "Enter",
      }),
    );
    clearTimeout(timer);
    timer = setTimeout(warn, 200);
  }

  const state = sheet.approver
    ? chip(t("Approved by {name}", { name: called(sheet.approver) }), ".good", "check")
    : sheet.author && chip(t("Written by {name}", { name: called(sheet.author) }), ".info");
  const source = [sentence.source_text, sentence.source_gloss].filter(Boolean).map((each) => written(each, "p.note"));
  const editing = form(
    send,
    h(".combo", field(t("Glosses"), gloss), suggestions(gloss)),
    near,
    field(t("Translation"), translation),
    action,
  );
  editing.addEventListener("input", edited);
  const side = h(
    ".stack",
    h(
      ".card.stack",
      h(".row", h("bdi.note.grow", t("Sentence {code}", { code: sentence.code })), state),
      label(sentence.text, "h2.sentence"),
      source,
      take?.note && notice(".info", "pen", written(take.note)),
    ),
    h(
      ".card.stack",
      clash,
      editing,
      button(t("Edit the glosses"), () => gloss.focus(), { look: ".small.keyed", picture: "pen", key: "KeyE" }),
    ),
    history(sheet.history),
  );
  async function onshow() {
    pair.play();
    side.insertBefore(rules, side.children[2]); // above the history
    changed();
    if (!sheet.may_approve && !sheet.approver) gloss.focus({ preventScroll: true });
    lexicon = await get("lexicon");
    if (gloss === document.activeElement && gloss.value !== edits.mine.gloss) gloss.dispatchEvent(new Event("input")); // typing came first
  }
  return Object.assign(h(".workbench", pair, side), { onshow });
}

/**
 * Completes the gloss at the caret from the lexicon. Arrows choose, and Tab or Enter takes the choice.
 * @param {HTMLInputElement} input
 */
function suggestions(input) {
  const list = h("ul.suggestions", { role: "listbox", id: `suggestions-${++lists}`, "aria-label": t("Lexicon") });
  const caret = () => input.selectionStart ?? input.value.length;
  const typed = () => input.value.slice(0, caret()).match(/\S*$/)?.[0] ?? "";
  /** @type {LexiconEntry[]} */
  let found = [];
  let chosen = -1;

  function draw(glosses = found, at = -1) {
    [found, chosen] = [glosses, at];
    /** @type {(each: LexiconEntry, index: number) => HTMLElement} */
    const option = (each, index) =>
      h(
        "li",
        {
          role: "option",
          id: `${list.id}-${index}`,
          dir: "auto",
          "aria-selected": index === chosen,
          onpointerdown: (event) => take(event, each),
        },
        each.gloss,
        h("span.note", each.count),
      );
    fill(list, found.map(option));
    input.ariaExpanded = String(found.length > 0);
    input.setAttribute("aria-activedescendant", chosen < 0 ? "" : `${list.id}-${chosen}`);
  }
  /**
   * @param {Event} event
   * @param {LexiconEntry} entry
   */
  function take(event, { gloss }) {
    event.preventDefault();
    input.setRangeText(`${gloss} `, caret() - typed().length, caret(), "end");
    input.dispatchEvent(new Event("input", { bubbles: true }));
  }
  input.role = "combobox";
  input.setAttribute("aria-controls", list.id);
  input.oninput = () => {
    const start = typed().toLowerCase();
    const isAtItsEnd = start && !input.value.charAt(caret()).trim();
    const matches = isAtItsEnd ? lexicon.filter(({ gloss }) => gloss.toLowerCase().startsWith(start)) : [];
    /** @param {LexiconEntry} entry A gloss that is complete as it is comes first, so that Tab keeps it. */
    const fit = ({ gloss }) => Number(gloss === typed()) + Number(gloss.length === start.length);
    draw(matches.sort((a, b) => fit(b) - fit(a)).slice(0, 6));
  };
  input.onblur = input.onclick = () => draw([]);
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (["ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key)) draw([]); // the caret leaves the word
    if (!found.length) return;
    if (step) {
      event.preventDefault();
      draw(found, Math.min(found.length - 1, Math.max(-1, chosen + step)));
    } else if ((event.key === "Tab" && !event.shiftKey) || (event.key === "Enter" && chosen >= 0))
      take(event, found[Math.max(chosen, 0)]);
  };
  return list;
}
