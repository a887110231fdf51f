// Keys and clicks. A key presses the visible button that names it, and a double press acts once.
import { find } from "/static/dom.js";

/** @typedef {{ code: string } | { x: number, y: number }} Press */

const SETTLING_MS = 500; // the usual limit of a double click
const SAME_PLACE = 40; // pixels, about a fingertip
/** @type {Record<string, string | undefined>} */
const TWINS = { Backspace: "Delete", NumpadEnter: "Enter", NumpadAdd: "Equal", NumpadSubtract: "Minus" };
const main = find("main");
/** @type {Press | undefined} */
let latest;
/** @type {Press | undefined} */
let spent;
/** @type {number | undefined} */
let timer;

/** Call it when something new comes under the hand. For a moment, the last press can't be repeated onto it. */
export function settle() {
  spent = latest;
  document.body.toggleAttribute("data-settling", Boolean(spent));
  clearTimeout(timer);
  timer = setTimeout(() => {
    spent = undefined;
    document.body.removeAttribute("data-settling");
  }, SETTLING_MS);
}

/**
 * @param {Event} event
 * @param {Press} press
 * @param {boolean} isRepeat
 */
function admit(event, press, isRepeat) {
  if (isRepeat) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else latest = press;
}

/**
 * The number pad's keys count as their twins, which are arrows and Delete when Num Lock is off.
 * @param {KeyboardEvent} event
 */
const codeOf = ({ code, key }) =>
  TWINS[code] ?? (/^(Arrow|Delete)/.test(key) ? key : code.replace(/^Numpad(?=\d)/, "Digit"));

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { target } = event,
    code = codeOf(event);
  if (!(target instanceof Element) || event.ctrlKey || event.metaKey || event.altKey) return;
  const isTyping = target.matches("input:not([type=checkbox]), textarea, select");
  if (code === "Enter" ? !target.matches("textarea") : !isTyping) {
    const isHeld = event.repeat && ["Enter", "Space"].includes(code);
    admit(event, { code }, isHeld || (spent !== undefined && "code" in spent && spent.code === code));
  }
  if (event.defaultPrevented || document.querySelector("dialog[open]")) return;
  if (isTyping) return code === "Escape" && main.focus();
  if (["Enter", "Space"].includes(code) && target.matches("a, button, summary, input")) return;
  const named = [...main.querySelectorAll(`[data-key="${code}"]:enabled`)];
  const pressed = named.find((each) => each instanceof HTMLElement && each.offsetParent);
  if (!pressed) return;
  event.preventDefault();
  if (!event.repeat || code.startsWith("Arrow"))
    pressed.dispatchEvent(new MouseEvent("click", { shiftKey: event.shiftKey }));
}

/** @param {MouseEvent} event */
function onClick(event) {
  const { x, y, detail } = event;
  if (detail)
    admit(event, { x, y }, spent !== undefined && "x" in spent && Math.hypot(x - spent.x, y - spent.y) < SAME_PLACE);
}

addEventListener("keydown", onKey, { capture: true });
addEventListener("click", onClick, { capture: true });
// After a click, Enter and Space go back to being shortcuts.
main.addEventListener(
  "click",
  (event) => event.detail && document.activeElement?.matches("[data-key]") && main.focus({ preventScroll: true }),
);
