// The first level of verification: where each sentence starts and ends.
import { fill, h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { api, asMe, media } from "./api.js";
import { desk } from "./desk.js";
import { Pieces } from "./pieces.js";
import { clock, timeline } from "./timeline.js";
import { button, chip, dialog, field, fileButton, notice, toast, video, warnings, written } from "./ui.js";
import { FLAGS, STAGES } from "./words.js";

export default function cuts({ params, signal }) {
  const view = (cut, submit) => {
    const andBack = (...request) => submit(...request).then(() => (location.hash = `#/${params.get("back")}`));
    return editor(cut, params.has("back") ? andBack : submit, Number(params.get("clip")));
  };
  return desk({ title: t("Review the cuts"), path: "cuts", view, params, signal });
}

function editor(cut, submit, firstClip) {
  const pieces = new Pieces(cut.pieces, cut.duration, cut.sentences);
  pieces.selected =
    pieces.all.find((each) => each.id === firstClip) ?? pieces.all.find((each) => each.sentence) ?? pieces.selected;
  const sentenceOf = (piece) => cut.sentences.find(({ id }) => id === piece?.sentence);
  const player = video(cut.id, { currentTime: pieces.selected?.start ?? 0 }),
    reference = video(null, { loop: true, autoplay: true });
  const time = h("span", { dir: "ltr" }),
    about = h(".stack"),
    missing = h();
  const options = cut.sentences.map(({ id, code, text }) => new Option(`${code} · ${text}`, id));
  const labels = h(
    "select",
    { onchange: relabel, onkeydown: () => (byKeys = true), onblur: () => (byKeys = trying = false) },
    new Option(t("Not used"), ""),
    options,
  );
  const line = timeline(cut.duration, cut.movement, { seek, grab, move });
  let stopAt = Infinity,
    shownAt,
    byKeys,
    trying;

  function draw() {
    const piece = pieces.selected,
      sentence = sentenceOf(piece),
      lacking = pieces.missing();
    line.draw(pieces.all, piece, (each) => sentenceOf(each)?.code ?? "×");
    Object.assign(labels, { value: piece?.sentence ?? "", disabled: !piece });
    const source = sentence?.reference ? media(sentence.reference) : null;
    if (source && source !== reference.getAttribute("src")) reference.src = source;
    reference.style.visibility = source ? "" : "hidden";
    const reviewed = piece && !["cut", "signing"].includes(piece.stage) && STAGES[piece.stage];
    const span = piece && h("span.note", { dir: "ltr" }, `${clock(piece.start)} – ${clock(piece.end)}`);
    fill(
      about,
      sentence && written(sentence.text, "h2.sentence"),
      h(".row", span, reviewed && chip(reviewed, ".info")),
      piece?.flag && notice(".warn", "warning", flagText(piece.flag)),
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
  /** A handler that changes the selected piece, in a way that can be undone. */
  function edit(change, needsPiece = true) {
    return () => {
      if (needsPiece && !pieces.selected) return;
      pieces.remember();
      change(pieces.selected, player.currentTime);
      draw();
    };
  }
  /** Arrow keys pass through other sentences on the way, whose pieces must keep their labels. */
  function relabel() {
    const sentence = Number(labels.value) || null;
    if (trying) pieces.undo();
    edit((piece) => pieces.label(piece, sentence))();
    trying = byKeys;
    if (!byKeys) labels.blur();
  }
  function undo() {
    const undone = pieces.undo();
    draw();
    return undone;
  }
  function select(piece) {
    if (!piece || piece === pieces.selected) return;
    pieces.selected = piece;
    draw();
  }
  function seek(to) {
    player.pause();
    player.currentTime = to;
    select(pieces.at(to));
  }
  function grab(piece) {
    player.pause();
    select(piece);
    pieces.remember();
  }
  function move(piece, edge, to) {
    pieces.move(piece, edge, to);
    player.currentTime = piece[edge];
    draw();
  }
  function play(piece) {
    if (piece) seek(piece.start);
    select(piece);
    stopAt = piece?.end ?? Infinity;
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
    if (!player.paused && stopAt === Infinity) select(pieces.at(shownAt));
    requestAnimationFrame(tick);
  }
  function confirm() {
    const seen = Object.fromEntries(cut.pieces.map(({ id, version }) => [id, version]));
    return submit("PUT", "", { version: cut.version, pieces: pieces.all, seen });
  }
  function losslessCut() {
    const bringBack = async (file) => {
      const read = await api("POST", `cuts/${cut.id}/losslesscut?${new URLSearchParams({ name: file.name })}`, file);
      edit(() => pieces.replace(read), false)();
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

  const nudge = (direction) => (event) => {
    player.pause();
    player.currentTime += direction * (event.shiftKey ? 1 : 1 / cut.fps);
  };
  const nextFlagged = () => {
    const flagged = pieces.all.filter((each) => each.flag);
    if (flagged.length) play(flagged.find((each) => each.start > pieces.selected.start) ?? flagged[0]);
  };
  const step = (by) => () => play(pieces.beside(pieces.selected, by) ?? pieces.selected);
  const tools = (...list) =>
    h(
      ".row.tools",
      list.map(([label, key, action]) => button(label, action, { look: ".small", key })),
    );
  const box = h(
    ".stack",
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
        field(t("This piece is"), labels),
        about,
        missing,
        button(t("Confirm the cut"), confirm, { look: ".primary.good", picture: "check", key: "Enter" }),
      ),
    ),
    line,
    tools(
      [t("Play or pause"), "Space", () => (player.paused ? play() : player.pause())],
      [t("Previous piece"), "ArrowUp", step(-1)],
      [t("Next piece"), "ArrowDown", step(1)],
      [t("Next flagged"), "KeyF", nextFlagged],
      [t("Frame back"), "ArrowLeft", nudge(-1)],
      [t("Frame on"), "ArrowRight", nudge(1)],
      [t("Zoom in"), "Equal", () => line.zoom(1.5)],
      [t("Zoom out"), "Minus", () => line.zoom(1 / 1.5)],
    ),
    tools(
      [t("Start here"), "KeyI", edit((piece, now) => pieces.move(piece, "start", now))],
      [t("End here"), "KeyO", edit((piece, now) => pieces.move(piece, "end", now))],
      [t("Split"), "KeyS", edit((_, now) => pieces.split(now))],
      [t("Merge with next"), "KeyM", edit((piece) => pieces.merge(piece))],
      [t("New piece"), "KeyN", edit((_, now) => pieces.add(now), false)],
      [t("Remove"), "Delete", edit((piece) => pieces.remove(piece))],
      [t("Relabel"), "KeyL", () => labels.focus()],
      [t("Label onwards in order"), "KeyR", edit((piece) => pieces.labelOnwards(piece))],
      ["LosslessCut", null, losslessCut],
    ),
  );
  draw();
  const onshow = () => {
    tick();
    play(pieces.selected);
  };
  return Object.assign(box, { onshow, onundo: undo });
}

/** The cutter's reasons are in English. One that names glosses is shown as it is. */
function flagText(flag) {
  return flag.split("; ").map((reason) => {
    const [, takes, sentences] = reason.match(/^(\d+) takes for (\d+) /) ?? [];
    return written(
      takes
        ? t("The label is a guess. Takes: {takes}. Sentences: {sentences}.", { takes, sentences })
        : (FLAGS[reason] ?? reason),
    );
  });
}
