// One page of the clips that a search found.
import { directionOf } from "../static/direction.js";
import { fill, h } from "../static/dom.js";
import { decimal, t } from "../static/i18n.js";
import { go, linkTo, NO_SEARCH, state } from "./address.js";
import { captioned, glossLine, lengthOf, splitName, textLine, verdict } from "./parts.js";

/** @import { Dataset, Progress, Results, Summary } from "./answers.js" */

/** @param {Dataset} dataset */
export function createList(dataset) {
  const count = h("strong", { role: "status" });
  const score = h("span.note");
  const reading = h(".reading");
  const rows = h("ol.rows", { "aria-label": t("Clips") });
  const pager = h("nav.row.pager", { "aria-label": t("Pages") });
  const element = h("section.list", h(".tally", h(".row", count, score), reading), h(".scroller", rows, pager));
  const links = () => [...rows.querySelectorAll("a")];
  let listed = "";

  /** @param {Results} results */
  function show({ total, page, pages, clips, progress }) {
    const counts = { count: total, all: dataset.clips };
    const text = total === dataset.clips ? t("Clips: {count}", counts) : t("Clips: {count} of {all}", counts);
    if (count.textContent !== text) count.textContent = text;
    const content = JSON.stringify([clips, page, pages, state().protocol, Boolean(progress?.pending)]);
    if (content === listed) return;
    listed = content;
    const hadFocus = element.contains(document.activeElement);
    const focused = links().find((link) => link === document.activeElement)?.dataset.key;
    fill(rows, total ? clips.map((clip) => row(clip, dataset)) : !progress?.pending && nothing());

    /** @type {(caption: string, to: number) => HTMLElement} */
    const turn = (caption, to) =>
      h("button.small", { disabled: to < 1 || to > pages, onclick: () => go({ page: String(to) }, true) }, caption);
    const place = h("span.note.grow", t("Page {page} of {pages}", { page, pages }));
    fill(pager, pages > 1 && [turn(t("Previous"), page - 1), place, turn(t("Next"), page + 1)]);
    if (hadFocus) (links().find((link) => link.dataset.key === focused) ?? links()[0])?.focus({ preventScroll: true });
  }

  const [status, bar] = [h("span.note.grow"), h("progress", { "aria-label": t("Reading the clips…") })];
  const refresh = h("button.small", { hidden: true }, t("Update the list"));
  fill(reading, h(".row", status, refresh), bar).hidden = true;

  /**
   * @param {Progress | null} progress
   * @param {(() => void) | null} catchUp given while the rows are older than the readings
   */
  function showProgress(progress, catchUp) {
    if (!progress) return;
    const { readable, pending, scored, wrong, words } = progress;
    const figures = { rate: `${decimal((100 * wrong) / words, 1)}%`, count: scored };
    score.textContent =
      words && !dataset.run?.writesText ? t("WER {rate} on clips new to the run ({count})", figures) : "";
    const counts = { done: readable - pending, all: readable };
    status.textContent = pending ? t("Read {done} of {all} so far…", counts) : t("All are read.");
    Object.assign(bar, { max: readable || 1, value: counts.done, hidden: !pending });
    Object.assign(refresh, { hidden: !catchUp, onclick: catchUp });
    reading.hidden = !pending && !catchUp;
  }

  /**
   * Mark the open clip's row, and make it the list's one stop for Tab.
   * @param {string} id
   */
  function select(id) {
    const all = links();
    const current = all.find((link) => link.dataset.key === id);
    for (const link of all) {
      link.href = linkTo({ clip: link.dataset.key, at: "" });
      link.setAttribute("aria-current", String(link === current));
      link.tabIndex = link === (current ?? all[0]) ? 0 : -1;
    }
    return current;
  }

  const toTop = () => element.querySelector(".scroller")?.scrollTo(0, 0);
  return { element, rows, show, showProgress, select, toTop };
}

/**
 * @param {Summary} clip
 * @param {Dataset} dataset
 */
function row(clip, dataset) {
  const { glosses, text, reading } = clip;
  const protocol = state().protocol || dataset.protocols[0]?.[0];
  const split = clip.splits.find(([own]) => own === protocol)?.[1];
  const facts = [clip.id, clip.signer, split && splitName(split), clip.clock && lengthOf(clip.clock)];
  const dir = directionOf([...glosses, ...(reading?.glosses ?? [])]);
  const label = glosses.length > 0 && glossLine(glosses, dataset.run?.writesText ? [] : reading?.missed, dir);
  const sentence = text && textLine(text);
  const unlabelled = h("span.note", t("No label"));
  let lines = h(".lines", label || sentence ? [label, sentence] : unlabelled);
  if (reading && !reading.fault) {
    const [given, read] = dataset.run?.writesText
      ? [sentence || label, reading.text && textLine(reading.text)]
      : [label || sentence, reading.glosses.length > 0 && glossLine(reading.glosses, reading.mistaken, dir)];
    lines = h(
      ".pair",
      captioned(t("Label"), given || unlabelled),
      captioned(t("Reading"), read || h("span.note", t("Nothing"))),
    );
  }
  const about = h(
    "span.facts.note.grow",
    facts.map((fact) => fact && [h("bdi", fact), " "]),
  );
  return h(
    "li",
    h(
      "a",
      { href: linkTo({ clip: clip.id, at: "" }), "data-key": clip.id },
      lines,
      h(".row", about, verdict(clip, dataset)),
    ),
  );
}

function nothing() {
  const clear = h("button.small", { onclick: () => go(NO_SEARCH, true) }, t("Show all clips"));
  return h("li.empty", h("p", t("No clip matches.")), clear);
}
