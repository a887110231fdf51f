// The edits that a reviewer makes to a cut, before confirming it. Segments stay in order of time and never overlap.

/** @import { Cut, Segment } from "./answers.js" */

const SHORTEST = 0.1; // seconds
const LEFT_OVER = /takes for|not a listed sentence/; // the cutter's flags

export class Segments {
  /** @type {{ all: Segment[], at: number }[]} */
  #earlier = [];

  /**
   * @param {Segment[]} segments
   * @param {number} duration
   * @param {Cut["sentences"]} sentences
   */
  constructor(segments, duration, sentences) {
    this.all = segments.map((each) => ({ ...each }));
    this.duration = duration;
    this.sentences = sentences;
    /** @type {Segment | undefined} */
    this.selected = this.all[0];
  }

  /** @param {number} time */
  at = (time) => this.all.find((each) => each.start <= time && time < each.end);
  /** @type {(segment: Segment, step: number) => Segment | undefined} */
  beside = (segment, step) => this.all[this.all.indexOf(segment) + step];
  missing = () => this.sentences.filter(({ id }) => !this.all.some((each) => each.sentence === id));

  remember() {
    this.#earlier.push({ all: structuredClone(this.all), at: this.selected ? this.all.indexOf(this.selected) : -1 });
  }

  undo() {
    const earlier = this.#earlier.pop();
    if (!earlier) return false;
    this.all = earlier.all;
    this.selected = earlier.all[earlier.at];
    return true;
  }

  /**
   * @param {Segment} segment
   * @param {"start" | "end"} edge
   * @param {number} time
   */
  move(segment, edge, time) {
    const low = edge === "start" ? (this.beside(segment, -1)?.end ?? 0) : segment.start + SHORTEST;
    const high = edge === "end" ? (this.beside(segment, 1)?.start ?? this.duration) : segment.end - SHORTEST;
    segment[edge] = Math.min(high, Math.max(low, time));
  }

  /**
   * Start or end a segment at `time`. It is the selected one if that can reach there, and otherwise the one at
   * `time` or, in a rest, the one that starts after it or ended before it. A neighbour in the way is shortened.
   * @param {"start" | "end"} edge
   * @param {number} time
   * @returns {boolean} whether there was such a segment
   */
  place(edge, time) {
    const [way, far] = edge === "start" ? /** @type {const} */ ([1, "end"]) : /** @type {const} */ ([-1, "start"]);
    /** @type {(from: number, to: number) => boolean} */
    const hasRoom = (from, to) => way * (to - from) >= SHORTEST;
    /** @param {Segment} [segment] */
    const reaches = (segment) => {
      const neighbour = segment && this.beside(segment, -way);
      return segment && hasRoom(time, segment[far]) && (!neighbour || hasRoom(neighbour[edge], time));
    };
    const nearest = (way > 0 ? this.all : [...this.all].reverse()).find((each) => way * (each[far] - time) > 0);
    const segment = [this.selected, nearest].find(reaches);
    if (!segment) return false;
    const neighbour = this.beside(segment, -way);
    if (neighbour && way * (neighbour[far] - time) > 0) neighbour[far] = time;
    segment[edge] = time;
    this.selected = segment;
    return true;
  }

  /** @param {number} time */
  split(time) {
    const segment = this.at(time);
    if (!segment || time - segment.start < SHORTEST || segment.end - time < SHORTEST) return;
    this.#insert(time, segment.end);
    segment.end = time;
  }

  /** @param {number} time */
  add(time) {
    const end = Math.min(time + 3, this.all.find((each) => each.start >= time)?.start ?? this.duration);
    if (!this.at(time) && end - time >= SHORTEST) this.#insert(time, end);
  }

  /** @param {Segment} segment */
  merge(segment) {
    const next = this.beside(segment, 1);
    if (!next) return;
    Object.assign(segment, { end: next.end, sentence: segment.sentence ?? next.sentence });
    this.all.splice(this.all.indexOf(next), 1);
  }

  /** @param {Segment} segment */
  remove(segment) {
    this.selected = this.beside(segment, 1) ?? this.beside(segment, -1);
    this.all.splice(this.all.indexOf(segment), 1);
  }

  /**
   * A sentence labels one segment, so another that had it goes unused.
   * @param {Segment} segment
   * @param {number | null} sentence
   */
  label(segment, sentence) {
    const holder = this.all.find((each) => sentence && each.sentence === sentence);
    if (holder) Object.assign(holder, { sentence: null, displaced: true });
    Object.assign(segment, { sentence, flag: "", displaced: false });
  }

  /**
   * Give the segments after this one the sentences after its own, which mends labels that slipped by one.
   * Unused segments stay so, unless they only lost their label to another, or came after the list had run out.
   * @param {Segment} segment
   */
  labelOnwards(segment) {
    const next = this.sentences.slice(this.sentences.findIndex(({ id }) => id === segment.sentence) + 1);
    if (!segment.sentence) return;
    const later = this.all.slice(this.all.indexOf(segment) + 1);
    const used = later.filter((each) => each.sentence || each.displaced);
    const pushedOff = next.slice(used.length).filter(({ id }) => later.some((each) => each.sentence === id));
    const spare = later.filter((each) => each.start > (used.at(-1) ?? segment).start && each.flag?.match(LEFT_OVER));
    for (const [at, each] of [...used, ...spare.slice(0, pushedOff.length)].entries())
      if (each.sentence !== next[at]?.id) this.label(each, next[at]?.id ?? null);
  }

  /** @param {Segment[]} segments */
  replace(segments) {
    Object.assign(this, { all: segments, selected: segments[0] });
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  #insert(start, end) {
    this.selected = { start, end, sentence: this.missing()[0]?.id ?? null };
    this.all = [...this.all, this.selected].sort((a, b) => a.start - b.start);
  }
}
