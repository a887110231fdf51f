// The open clip: its player, its timeline, its label beside the run's reading, and what else is known of it.
import { directionOf } from "../static/direction.js";
import { fill, h } from "../static/dom.js";
import { decimal, number, t } from "../static/i18n.js";
import { linkTo, NO_SEARCH } from "./address.js";
import { ask, onRefusal } from "./api.js";
import { captioned, glossLine, lengthOf, splitName, textLine, verdict } from "./parts.js";
import { createPlayer } from "./player.js";
import { createTimeline } from "./timeline.js";

/** @import { Child } from "../static/dom.js" */
/** @import { Clip, Dataset, Reading, Timing } from "./answers.js" */

/**
 * @param {Clip} clip
 * @param {Dataset} dataset
 * @param {AbortSignal} signal
 */
export function createClip(clip, dataset, signal) {
  const { clock, glosses, times } = clip;
  /** @type {Timing | null} null until the run has answered */
  let timing = null;
  const timeline = createTimeline(clock, (seconds) => player?.jump(seconds));
  const player = clock && createPlayer(clip, clock, dataset, signal, { onTime: timeline.moveTo, onLength: show });
  if (player) timeline.element.prepend(player.slider);
  const untimed = h("p.note.untimed", t("The label is untimed: only the order of its glosses is known."));
  const [chips, notes, labels, details] = [h(".row"), h(".notes"), h(".labels.pair"), h("dl")];

  function show() {
    const reading = timing ? timing.reading : clip.reading;
    fill(labels, comparison(clip, reading, dataset));
    const [labelWords, readWords] = [1, 2].map((row) => [
      ...labels.querySelectorAll(`:scope > :nth-child(${row}) .glosses > *`),
    ]);
    const own = times?.map(([start, end], at) => ({ gloss: glosses[at], start, end }));
    const aligned = timing?.aligned.map(({ gloss, start, end }) => ({ gloss, start, end })) ?? [];
    timeline.show([
      {
        caption: own ? t("Label, with the dataset's times") : t("Label, with times that the run estimates"),
        signs: own ?? aligned,
        wrong: reading?.missed ?? [],
        isEstimate: !own,
        words: labelWords,
      },
      {
        caption: t("Reading"),
        signs: timing?.signs ?? [],
        wrong: reading?.mistaken ?? [],
        isEstimate: true,
        words: readWords,
      },
    ]);
    const isUntimed = glosses.length > 0 && !own && !aligned.length && (timing || !dataset.run);
    untimed.hidden = !(clock && isUntimed);
    const unlearnt = timing?.unlearnt.join(" ");
    const remarks = [
      !clock && t("This clip has no video or keypoints."),

      unlearnt && t("The run never learnt: {glosses}", { glosses: unlearnt }),
      clock?.isAssumed && t("The frame rate is unknown, so this plays at {fps} frames a second.", { fps: clock.fps }),
    ];
    fill(
      notes,
      remarks.map((remark) => remark && h("p.note", remark)),
    );
    fill(details, facts(clip));
    fill(chips, verdict({ reading, isPending: clip.isPending && !timing }, dataset));
  }

  /** Its links carry the rest of the address, so they follow it. */
  function update() {
    player?.update();
    for (const link of labels.querySelectorAll("a")) link.href = searchFor(link.textContent);
  }

  show();
  if (dataset.run)
    ask("reading", { id: clip.id }, signal).then(
      (/** @type {Timing} */ answer) => {
        timing = answer;
        show();
      },
      onRefusal(({ message }) => notes.append(h("p.notice.warn", t("The run can't read this clip."), message))),
    );
  const body = [
    player?.stage,
    player?.controls,
    (player || times) && timeline.element,
    untimed,
    labels,
    notes,
    details,
  ];
  return { chips, body, player, update };
}

/** @param {string} gloss */
const searchFor = (gloss) => linkTo({ ...NO_SEARCH, q: `"${gloss.replaceAll('"', "")}"`, clip: "", at: "" });

/**
 * @param {Clip} clip
 * @param {Reading | null} reading
 * @param {Dataset} dataset
 */
function comparison({ glosses, text }, reading, { run }) {
  const dir = directionOf([...glosses, ...(reading?.glosses ?? [])]);
  /** @type {(own: string[], wrong?: boolean[]) => HTMLElement} */
  const linked = (own, wrong) => {
    const line = glossLine(own, wrong, dir);
    for (const word of line.children)
      fill(word, h("a", { href: searchFor(word.textContent), title: t("Find this gloss") }, word.textContent));
    return line;
  };
  const label = glosses.length > 0 && linked(glosses, run?.writesGlosses ? reading?.missed : []);
  const sentence = text && textLine(text);
  const rows = [captioned(t("Label"), label || sentence ? [label, sentence] : h("span.note", t("No label")))];
  if (reading?.fault)
    rows.push(h("p.notice.warn", h("span", t("The run can't read this clip."), " ", h("bdi", reading.fault))));
  else if (reading) {
    const read = run?.writesGlosses && reading.glosses.length > 0 && linked(reading.glosses, reading.mistaken);
    const written = reading.text && textLine(reading.text);
    rows.push(captioned(t("Reading"), read || written ? [read, written] : h("span.note", t("Nothing"))));
  }
  return rows;
}

/** @param {Clip} clip */
function facts({ signer, sentence, splits, clock, video, attributes }) {
  const span = video?.end && t("{start} to {end} s", { start: decimal(video.start ?? 0), end: decimal(video.end) });
  /** @type {[string, Child][]} */
  const known = [
    [t("Signer"), signer],
    [t("Sentence"), sentence],
    ...splits.map(
      ([protocol, split]) =>
        /** @type {[string, Child]} */ ([t("Split in {protocol}", { protocol }), splitName(split)]),
    ),
    [t("Length"), clock && lengthOf(clock)],
    [t("Frames a second"), clock && !clock.isAssumed && number(clock.fps, { maximumFractionDigits: 2 })],
    [t("Video"), video?.name],
    [t("Span"), span || null],
    ...attributes,
  ];
  return known.map(([name, value]) => value && h("div", h("dt.note", h("bdi", name)), h("dd", h("bdi", value))));
}
