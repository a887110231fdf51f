// The edits that a reviewer makes to a cut, before confirming it. Pieces stay in order of time and never overlap.

const SHORTEST = 0.1; // seconds

export class Pieces {
  #earlier = [];

  constructor(pieces, duration, sentences) {
    Object.assign(this, { all: pieces.map((each) => ({ ...each })), duration, sentences });
    this.selected = this.all[0];
  }

  at = (time) => this.all.find((each) => each.start <= time && time < each.end);
  beside = (piece, step) => this.all[this.all.indexOf(piece) + step];
  missing = () => this.sentences.filter(({ id }) => !this.all.some((each) => each.sentence === id));

  remember() {
    this.#earlier.push([structuredClone(this.all), this.all.indexOf(this.selected)]);
  }

  undo() {
    const [all, at] = this.#earlier.pop() ?? [];
    if (all) Object.assign(this, { all, selected: all[at] });
    return Boolean(all);
  }

  move(piece, edge, time) {
    const low = edge === "start" ? (this.beside(piece, -1)?.end ?? 0) : piece.start + SHORTEST;
    const high = edge === "end" ? (this.beside(piece, 1)?.start ?? this.duration) : piece.end - SHORTEST;
    piece[edge] = Math.min(high, Math.max(low, time));
  }

  split(time) {
    const piece = this.at(time);
    if (!piece || time - piece.start < SHORTEST || piece.end - time < SHORTEST) return;
    this.#insert(time, piece.end);
    piece.end = time;
  }

  add(time) {
    const end = Math.min(time + 3, this.all.find((each) => each.start >= time)?.start ?? this.duration);
    if (!this.at(time) && end - time >= SHORTEST) this.#insert(time, end);
  }

  merge(piece) {
    const next = this.beside(piece, 1);
    if (!next) return;
    Object.assign(piece, { end: next.end, sentence: piece.sentence ?? next.sentence });
    this.all.splice(this.all.indexOf(next), 1);
  }

  remove(piece) {
    this.selected = this.beside(piece, 1) ?? this.beside(piece, -1);
    this.all.splice(this.all.indexOf(piece), 1);
  }

  /** A sentence labels one piece, so another that had it goes unused. */
  label(piece, sentence) {
    for (const each of this.all) if (each.sentence === sentence) each.sentence = null;
    Object.assign(piece, { sentence, flag: "" });
  }

  /** Give the pieces after this one the sentences after its own, which mends labels that slipped by one. */
  labelOnwards(piece) {
    const next = this.sentences.slice(this.sentences.findIndex(({ id }) => id === piece.sentence) + 1);
    const later = this.all.slice(this.all.indexOf(piece) + 1);
    if (piece.sentence) later.forEach((each, at) => this.label(each, next[at]?.id ?? null));
  }

  replace(pieces) {
    Object.assign(this, { all: pieces, selected: pieces[0] });
  }

  #insert(start, end) {
    this.selected = { start, end, sentence: this.missing()[0]?.id ?? null };
    this.all = [...this.all, this.selected].sort((a, b) => a.start - b.start);
  }
}
