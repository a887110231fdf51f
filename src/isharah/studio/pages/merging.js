// Three-way merges of a person's unsent edits with a colleague's. Where the two collide, the colleague's stand.

/** @import { Segment } from "./answers.js" */

/**
 * @template Value
 * @typedef {object} Edits
 * @property {Value} base what the server had when they were made
 * @property {Value} mine
 * @property {Value} [overruled] one's own version from before a collision, until it is used or the item is decided
 */

const PLACE = /** @type {const} */ (["start", "end", "sentence"]);

/**
 * What to show of a draft, now that the server has `theirs`.
 * @template Value
 * @param {Edits<Value> | undefined} edits
 * @param {Value} theirs
 * @param {(base: Value, mine: Value, theirs: Value) => { merged: Value, collided: boolean }} merge
 * @returns {Edits<Value>}
 */
export function rebased(edits, theirs, merge) {
  if (!edits) return { base: theirs, mine: theirs };
  const { merged, collided } = merge(edits.base, edits.mine, theirs);
  return { base: theirs, mine: merged, overruled: collided ? edits.mine : edits.overruled };
}

/**
 * @template {object} Value
 * @param {Value} base
 * @param {Value} mine
 * @param {Value} theirs
 * @param {readonly (keyof Value)[]} names
 */
export function mergeFields(base, mine, theirs, names = /** @type {(keyof Value)[]} */ (Object.keys(base))) {
  const edited = names.filter((name) => mine[name] !== base[name] && mine[name] !== theirs[name]);
  const free = edited.filter((name) => theirs[name] === base[name]);
  const merged = { ...theirs };
  for (const name of free) merged[name] = mine[name];
  return { merged, collided: free.length < edited.length };
}

/** @type {(one?: Segment, other?: Segment) => boolean} */
const isSame = (one, other) => PLACE.every((name) => one?.[name] === other?.[name]);
/** @type {(one: Segment, other: Segment) => boolean} */
const clash = (one, other) =>
  (one.start < other.end && other.start < one.end) || (one.sentence !== null && one.sentence === other.sentence);

/**
 * @param {Segment[]} base
 * @param {Segment[]} mine
 * @param {Segment[]} theirs
 */
export function mergeSegments(base, mine, theirs) {
  /** @type {(list: Segment[], id: Segment["id"]) => Segment | undefined} */
  const find = (list, id) => list.find((each) => id && each.id === id);
  if (base.length === theirs.length && base.every((each) => isSame(each, find(theirs, each.id))))
    return { merged: mine.map((each) => ({ ...each, stage: find(theirs, each.id)?.stage })), collided: false };

  let collided = base.some((was) => !find(theirs, was.id) && find(mine, was.id) && !isSame(was, find(mine, was.id)));
  const merged = mine.filter((each) => !find(base, each.id) && !theirs.some((other) => isSame(each, other)));
  for (const their of theirs) {
    const was = find(base, their.id),
      my = find(mine, their.id);
    if (was && my) {
      const fields = mergeFields(was, my, their, PLACE);
      const isWhole = fields.merged.start < fields.merged.end;
      merged.push(isWhole && !isSame(fields.merged, their) ? fields.merged : their);
      collided ||= fields.collided || !isWhole;
    } else if (!isSame(was, their)) {
      merged.push(their);
      collided ||= Boolean(was);
    }
  }
  // Edits of different segments can still overlap, or give two of them one sentence. Then mine gives way.
  /** @param {Segment} one */
  const givesWay = (one) => !theirs.includes(one) && merged.some((other) => other !== one && clash(one, other));
  for (let at = merged.findIndex(givesWay); at >= 0; at = merged.findIndex(givesWay)) {
    merged.splice(at, 1, ...theirs.filter((each) => each.id === merged[at].id && !merged.includes(each)));
    collided = true;
  }
  return { merged: merged.sort((a, b) => a.start - b.start), collided };
}
