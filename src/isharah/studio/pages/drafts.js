// What a person has begun or decided, kept in their browser so that leaving the page loses nothing.
import { recall, remember } from "/static/remember.js";
import { api, me } from "./api.js";

/**
 * @template Value
 * @typedef {{ read: () => Value | undefined, write: (value?: Value) => void }} Draft writing nothing forgets it
 */

/** @typedef {{ change: number, summary: string, id?: number }} Decision */

const UNDO_DEPTH = 50;

/**
 * @template Value
 * @param {string} name
 * @returns {Draft<Value>}
 */
export function draft(name) {
  const key = `isharah-${me.key}-${me.handle}-${name}`;
  return {
    read: () => JSON.parse(recall(key) ?? "null") ?? undefined,
    write: (value) => remember(key, JSON.stringify(value)),
  };
}

/**
 * Fill a field from its draft, and keep what is typed there.
 * @template {HTMLInputElement | HTMLTextAreaElement} Field
 * @param {Draft<string>} typed
 * @param {Field} field
 */
export function drafted(typed, field) {
  field.value = typed.read() ?? field.value;
  field.addEventListener("input", () => typed.write(field.value));
  return field;
}

/**
 * A page's decisions that can be undone.
 * @param {string} page
 */
export function decisions(page) {
  /** @type {Draft<Decision[]>} */
  const stack = draft(`decisions/${page}`);
  const all = () => stack.read() ?? [];
  return {
    last: () => all().at(-1),
    /** @param {Decision} decision */
    add: (decision) => stack.write([...all(), decision].slice(-UNDO_DEPTH)),
    /**
     * One that the server refuses to undo is dropped too, so that it doesn't bar the way to earlier ones.
     * @param {Decision} decision
     */
    async undo({ change }) {
      const drop = () => stack.write(all().filter((each) => each.change !== change));
      await api("DELETE", `changes/${change}`).catch((error) => {
        if ([403, 404, 409].includes(error.status)) drop();
        throw error;
      });
      drop();
    },
  };
}
