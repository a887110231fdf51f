// The first level of verification: where each sentence starts and ends.

import { fill, h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { api, asMe, media } from "./api.js";
import { desk, overruled } from "./desk.js";
import { history } from "./history.js";
import { label } from "./labels.js";
import { mergeSegments, rebased } from "./merging.js";
import { NUDGE } from "./players.js";
import { settle } from "./presses.js";
import { Segments } from "./segments.js";
import { clock, timeline } from "./timeline.js";
import { button, chip, dialog, field, fileButton, notice, technical, toast, video, warnings } from "./ui.js";
import { FLAGS, STAGES } from "./words.js";

/** @import { Cut, Segment } from "./answers.js" */
/** @import { Submit } from "./desk.js" */
/** @import { Draft } from "./drafts.js" */
/** @import { Edits } from "./merging.js" */
/** @import { Handlers } from "./timeline.js" */
/** @import { Visit } from "./ui.js" */

/** @typedef {Draft<Edits<Segment[]>>} Unsent */

const GUESS = "the label is a guess from the order alone";

/** @param {Visit} visit */
export default ({ params, signal }) =>
  desk({
    title: t("Review the cuts"),
    path: "cuts",
    view: (cut, submit, /** @type {Unsent} */ unsent) => editor(cut, submit, unsent, Number(params.get("clip"))),
    params,
    signal,
  });

/**
 * @param {Cut} cut
 * @param {Submit} submit
 * @param {Unsent} unsent
 * @param {number} firstClip
 */
function editor(cut, submit, unsent, firstClip) {
  // Before there is a model every label is a guess. That is said once, so that flags still single segments out.
  const labelled = cut.segments.filter((each) => each.sentence);
  const allGuessed = labelled.length > 0 && labelled.every((each) => each.flag.includes(GUESS));
  const suggested = cut.segments.map((each) => (allGuessed && each.flag === GUESS ? { ...each, flag: "" } : each));
  const edits = rebased(unsent.read(), /** @type {Segment[]} */ (suggested), mergeSegments);
  const segments = new Segments(edits.base, cut.duration, cut.sentences);
  if (unsent.read()) {
    segments.remember(); // so that Undo leads back to the server's cut
    segments.replace(structuredClone(edits.mine));
  }
  segments.selected =
    segments.all.find((each) => each.id === firstClip) ??
    segments.all.find((each) => each.sentence) ??
    segments.selected;
  /** @param {Segment} [segment] */
  const sentenceOf = (segment) => cut.sentences.find(({ id }) => id === segment?.sentence);
  const player = video(cut.id, { currentTime: (segments.selected?.start ?? 0) + NUDGE }),
    reference = video(null, { loop: true, autoplay: true });
  const time = h("span", { dir: "ltr" }),
    about = h(".stack"),
    missing = h("div");
  const options = cut.sentences.map(({ id, code, text }) => new Option(`${code} · ${text}`, String(id)));
  const labels = h(
    "select",
    { onchange: relabel, onkeydown: () => (byKeys = true), onblur: () => (byKeys = trying = false) },
    new Option(t("Not used"), ""),
    options,
  );
  const line = timeline(cut.duration, cut.movement, { seek, grab, move });
  let stopAt = Infinity,
    shownAt = NaN,
    byKeys = false,
    trying = false;

  function draw() {
    const segment = segments.selected,
      sentence = sentenceOf(segment),
      lacking = segments.missing();
    line.draw(segments.all, segment, (each) => sentenceOf(each)?.code ?? "×");
    Object.assign(labels, { value: segment?.sentence ?? "", disabled: !segment });
    const source = sentence?.reference ? media(sentence.reference) : null;
    if (source && source !== reference.getAttribute("src")) reference.src = source;
    reference.style.visibility = source ? "" : "hidden";
    const stage = segment?.stage;
    const reviewed = stage && stage !== "cut" && stage !== "signing" && stage !== "unused" && STAGES[stage];
    const times = segment && h("span.note", { dir: "ltr" }, `${clock(segment.start)} – ${clock(segment.end)}`);
    fill(
      about,
      sentence && label(sentence.text, "h2.sentence"),
      h(".row", times, reviewed && chip(reviewed, ".info")),
      segment?.flag && notice(".warn", "warning", flagText(segment.flag)),
    );
    fill(
      missing,
      lacking.length > 0 &&
        notice(
          ".warn",
          "redo",
          t("Not found, so asked for again: {codes}", { codes: lacking.map((each) => each.code).join(", ") }),
        ),
    );
  }
  function edited() {
    const isUntouched = !edits.overruled && JSON.stringify(segments.all) === JSON.stringify(edits.base);
    unsent.write(isUntouched ? undefined : { ...edits, mine: segments.all });
    draw();
  }
  /**
   * A handler that changes the cut, in a way that can be undone.
   * @param {(now: number) => void} change
   */
  function editCut(change) {
    return () => {
      segments.remember();
      change(player.currentTime);
      edited();
    };
  }
  /**
   * The same for a change that needs a selected segment.
   * @param {(segment: Segment, now: number) => void} change
   */
  function edit(change) {
    return () => {
      const { selected } = segments;
      if (selected) editCut((now) => change(selected, now))();
    };
  }
  /** @type {(edge: "start" | "end", time: number) => unknown} */
  const place = (edge, time) => segments.place(edge, time) || toast(".warn", t("No segment can start or end here."));
  /** Arrow keys pass through other sentences on the way, whose segments must keep their labels. */
  function relabel() {
    const sentence = Number(labels.value) || null;
    if (trying) segments.undo();
    edit((segment) => segments.label(segment, sentence))();
    trying = byKeys;
    if (!byKeys) labels.blur();
  }
  function undo() {
    const undone = segments.undo();
    if (undone) edited();
    return undone;
  }
  /** @param {Segment} [segment] */
  function select(segment) {
    if (!segment || segment === segments.selected) return;
    segments.selected = segment;
    draw();
  }
  /** @param {number} to */
  function seek(to) {
    player.pause();
    player.currentTime = to;
    select(segments.at(to));
  }
  /** @param {Segment} segment */
  function grab(segment) {
    player.pause();
    select(segment);
    segments.remember();
  }
  /** @type {Handlers["move"]} */
  function move(segment, edge, to) {
    segments.move(segment, edge, to);
    player.currentTime = segment[edge] + (edge === "start" ? NUDGE : -NUDGE);
    edited();
  }
  /** @param {Segment} [segment] */
  function play(segment) {
    if (segment) seek(segment.start + NUDGE);
    select(segment);
    stopAt = segment?.end ?? Infinity;
    player.play().catch(() => {});
  }
  function tick() {
    if (!box.isConnected) return;
    if (player.currentTime !== shownAt) {
      shownAt = player.currentTime;
      line.point(shownAt);
      fill(time, clock(shownAt));
    }
    if (shownAt >= stopAt) player.pause();
    if (!player.paused && stopAt === Infinity) select(segments.at(shownAt));
    requestAnimationFrame(tick);
  }
  function confirm() {
    const seen = Object.fromEntries(cut.segments.map(({ id, version }) => [id, version]));
    const summary = `${t("Cut confirmed")} · ${t("Recording {number}", { number: cut.id })}`;
    return submit(summary, { version: cut.version, segments: segments.all, seen });
  }
  function losslessCut() {
    /** @param {File} file */
    const bringBack = async (file) => {
      const read = await api("POST", `cuts/${cut.id}/losslesscut?${new URLSearchParams({ name: file.name })}`, file);
      editCut(() => segments.replace(read))();
      trip.close();
      toast(".good", t("Look it over, then confirm."));
    };
    const trip = dialog(
      "LosslessCut",
      h(
        "p",
        t(
          "Save both files in one folder and open the video in LosslessCut. Label each segment with its sentence's id.",
        ),
      ),
      h(
        ".halves",
        h("a.button", { href: media(cut.id), download: `recording-${cut.id}.mp4` }, t("Video")),
        h("a.button", { href: asMe(`/api/cuts/${cut.id}/losslesscut`), download: "" }, t("Project")),
      ),
      fileButton(t("Bring the project back"), ".llc,.csv,.tsv", bringBack, { look: ".primary" }),
    );
  }

  /** @type {(direction: number) => (event: MouseEvent) => void} */
  const nudge = (direction) => (event) => {
    player.pause();
    const frame = Math.floor(player.currentTime * cut.fps) + direction * (event.shiftKey ? Math.round(cut.fps) : 1);
    player.currentTime = (frame + 0.5) / cut.fps; // at its very start, rounding could show the one before
  };
  /**
   * For an edit that brings another segment within reach of a second press.
   * @param {() => void} action
   */
  const once = (action) => () => {
    action();
    settle();
  };
  const nextFlagged = () => {
    const flagged = segments.all.filter((each) => each.flag);
    const after = segments.selected?.start ?? -Infinity;
    if (flagged.length) play(flagged.find((each) => each.start > after) ?? flagged[0]);
  };
  /** @param {number} by */
  const step = (by) => () => play(segments.selected && (segments.beside(segments.selected, by) ?? segments.selected));
  /** @param {[label: string, key: string | undefined, action: (event: MouseEvent) => unknown][]} list */
  const tools = (...list) =>
    h(
      ".row.tools",
      list.map(([label, key, action]) => button(label, action, { look: ".small", key })),
    );
  /** @param {Segment[]} mine */
  const useMine = (mine) =>
    editCut(() => {
      segments.replace(mine);
      edits.overruled = undefined;
    });
  const box = h(
    ".stack",
    edits.overruled &&
      overruled(t("Some of your edits collide with a colleague's, which are shown."), useMine(edits.overruled)),
    h(
      ".workbench.cutting",
      h(
        ".halves",
        h("figure.screen", player, h("figcaption", t("Signer {code}", { code: cut.signer }), " · ", time)),
        h("figure.screen", reference, h("figcaption", t("Reference"))),
      ),
      h(
        ".card.stack",
        h(
          ".row",
          h("span.note.grow", t("Recording {number}", { number: cut.id })),
          cut.stage === "done" && chip(t("Cut confirmed"), ".info"),
          warnings(cut.warnings),
        ),
        allGuessed &&
          cut.stage === "cut" &&
          h("p.note", t("No model has checked these labels. They follow the order.")),
        field(t("This segment is"), labels),
        about,
        missing,
        button(t("Confirm the cut"), confirm, { look: ".primary.good", picture: "check", key: "Enter" }),
      ),
    ),
    line,
    tools(
      [t("Play or pause"), "Space", () => (player.paused ? play() : player.pause())],
      [t("Previous segment"), "ArrowUp", step(-1)],
      [t("Next segment"), "ArrowDown", step(1)],
      [t("Next flagged"), "KeyF", nextFlagged],
      [t("Frame back"), "ArrowLeft", nudge(-1)],
      [t("Frame on"), "ArrowRight", nudge(1)],
      [t("Zoom in"), "Equal", () => line.zoom(1.5)],
      [t("Zoom out"), "Minus", () => line.zoom(1 / 1.5)],
    ),
    tools(
      [t("Start here"), "KeyI", editCut((now) => place("start", now))],
      [t("End here"), "KeyO", editCut((now) => place("end", Math.min(cut.duration, now + 2 * NUDGE)))],
      [t("Split"), "KeyS", edit((_, now) => segments.split(now))],
      [t("Merge with next"), "KeyM", once(edit((segment) => segments.merge(segment)))],
      [t("New segment"), "KeyN", editCut((now) => segments.add(now))],
      [t("Remove"), "Delete", once(edit((segment) => segments.remove(segment)))],
      [t("Relabel"), "KeyL", () => labels.focus()],
      [t("Label onwards in order"), "KeyR", edit((segment) => segments.labelOnwards(segment))],
      ["LosslessCut", undefined, losslessCut],
    ),
    history(cut.history),
  );
  draw();
  const onshow = () => {
    tick();
    play(segments.selected);
  };
  return Object.assign(box, { onshow, onundo: undo });
}

/**
 * The cutter's reasons are in English. One that names glosses has no translation.
 * @param {string} flag
 */
function flagText(flag) {
  return flag.split("; ").map((reason) => {
    const [, takes, sentences] = reason.match(/^(\d+) takes for (\d+) /) ?? [];
    if (takes) return h("p", t("The label is a guess. Takes: {takes}. Sentences: {sentences}.", { takes, sentences }));
    return FLAGS[reason] ? h("p", FLAGS[reason]) : [h("p", FLAGS["a poor match"]), technical(reason)];
  });
}
