// Keyboard shortcuts. Letters go by the key's place, so that they work in an Arabic layout too.
import { h } from "../static/dom.js";
import { t } from "../static/i18n.js";

/**
 * @typedef {object} Actions
 * @property {() => void} find
 * @property {(step: 1 | -1) => void} move
 * @property {() => void} close
 * @property {HTMLElement} list
 * @property {() => { toggle: () => void, step: (frames: number) => void } | null | undefined} player
 */

/** @param {Actions} actions */
export function listenForKeys({ find, move, close, list, player }) {
  addEventListener("keydown", (event) => {
    const { target, key, code } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || !(target instanceof Element)) return;
    if (target.matches("select, input[type=search]")) return;
    const [isInList, own] = [list.contains(target), player()];
    if (key === "/" || code === "Slash") find();
    else if (code === "KeyJ" || (isInList && key === "ArrowDown")) move(1);
    else if (code === "KeyK" || (isInList && key === "ArrowUp")) move(-1);
    else if (key === "Escape") close();
    else if (own && key === " " && !target.matches("button")) own.toggle();
    else if (own && key === "ArrowRight") own.step(1);
    else if (own && key === "ArrowLeft") own.step(-1);
    else return;
    event.preventDefault();
  });
}

export function keyHints() {
  /** @type {(action: string, ...keys: string[]) => HTMLElement} */
  const hint = (action, ...keys) =>
    h(
      "span",
      h(
        "span",
        { dir: "ltr" },
        keys.map((key) => h("kbd", key)),
      ),
      action,
    );
  return h(
    "p.note.keys",
    hint(t("Next or previous clip"), "J", "K"),
    hint(t("Play or pause"), t("Space")),
    hint(t("One frame"), "←", "→"),
  );
}
