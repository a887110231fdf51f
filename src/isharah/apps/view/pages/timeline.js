// Glosses along a clip's time, which runs from left to right in every language, as in video players.
import { fill, h } from "../static/dom.js";
import { decimal, t } from "../static/i18n.js";

/** @import { Clock, Sign } from "./answers.js" */

/** @typedef {{ caption: string, signs: Sign[], wrong: boolean[], isEstimate: boolean, words: Element[] }} Tier */
// A tier's `words` are its glosses written out elsewhere, which light up with them.

/**
 * @param {Clock | null} clock
 * @param {(seconds: number) => void} jump
 */
export function createTimeline(clock, jump) {
  const tiers = h(".tiers");
  const playhead = h(".playhead", { hidden: !clock });
  const element = h(".timeline", { dir: "ltr" }, tiers, playhead);
  /** @type {[Sign, Element | undefined][]} */
  let blocks = [];
  let [shown, duration] = [-1, 1];
  /** @param {number} seconds */
  const share = (seconds) => `${100 * Math.max(0, Math.min(1, seconds / duration))}%`;

  /** @param {Sign} sign */
  function described({ gloss, start, end, confidence }) {
    const when = clock?.isAssumed
      ? t("{gloss}: frames {start} to {end}", {
          gloss,
          start: Math.round(start * clock.fps) + 1,
          end: Math.round(end * clock.fps),
        })
      : t("{gloss}: {start} to {end} s", { gloss, start: decimal(start), end: decimal(end) });
    return confidence === undefined ? when : `${when} (${t("{share}% sure", { share: Math.round(100 * confidence) })})`;
  }

  /**
   * Signs that overlap, as the two hands' may, go in separate lanes.
   * @param {Tier} tier
   */
  function lanesOf({ signs, wrong, isEstimate, words }) {
    /** @type {{ end: number, element: HTMLElement }[]} */
    const lanes = [];
    for (const [at, sign] of signs.entries()) {
      let lane = lanes.find(({ end }) => end <= sign.start + duration / 100);
      if (!lane) {
        lane = { end: 0, element: h(".lane") };
        lanes.push(lane);
      }
      const title = described(sign);
      const style = { left: share(sign.start), width: share(Math.min(sign.end, duration) - sign.start) };
      const properties = { title, "aria-label": title, style, onclick: () => jump(sign.start) };
      const block = h("button.sign", properties, h("bdi", sign.gloss));
      block.classList.toggle("bad", Boolean(wrong[at]));
      block.classList.toggle("estimate", isEstimate);
      blocks.push([sign, block], [sign, words[at]]);
      lane.end = sign.end;
      lane.element.append(block);
    }
    return lanes.map((lane) => lane.element);
  }

  /** @param {Tier[]} given */
  function show(given) {
    [blocks, shown] = [[], -1];
    const ends = given.flatMap((tier) => tier.signs.map((sign) => sign.end));
    duration = clock ? clock.frames / clock.fps : Math.max(...ends) || 1;
    const timed = given.filter((tier) => tier.signs.length);
    fill(
      tiers,
      timed.map((tier) => h(".tier", h("p.note", { dir: document.dir }, tier.caption), lanesOf(tier))),
    );
  }

  /** @param {number} seconds */
  function moveTo(seconds) {
    if (seconds === shown) return;
    shown = seconds;
    playhead.style.left = share(seconds);
    for (const [{ start, end }, block] of blocks) block?.classList.toggle("now", start <= seconds && seconds < end);
  }

  return { element, show, moveTo };
}
