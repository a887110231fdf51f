// The page's state, which lives in the address after its #. That part survives the visit that hands over a token.

const DEFAULTS = {
  q: "",
  field: "any",
  signer: "",
  protocol: "",
  split: "",
  order: "worst",
  unused: "",
  page: "1",
  clip: "",
  at: "", // the second at which the clip is paused
  show: "both",
  speed: "1",
};
export const LONGEST_QUERY = 200;
export const SPEEDS = ["0.25", "0.5", "1", "2"];
/** @type {Record<string, (value: string) => boolean>} */
const IS_VALID = {
  q: (value) => value.length <= LONGEST_QUERY,
  field: (value) => ["gloss", "text"].includes(value),
  order: (value) => value === "dataset",
  unused: (value) => value === "1",
  page: (value) => /^[1-9]\d{0,8}$/.test(value),
  at: (value) => /^\d{1,8}(\.\d+)?$/.test(value),
  show: (value) => ["video", "skeleton"].includes(value),
  speed: (value) => SPEEDS.includes(value),
};

/** @typedef {typeof DEFAULTS} State */

/** @returns {State} */
export function state() {
  const given = [...new URLSearchParams(location.hash.slice(1))];
  const valid = given.filter(([name, value]) => Object.hasOwn(DEFAULTS, name) && (IS_VALID[name]?.(value) ?? true));
  return { ...DEFAULTS, ...Object.fromEntries(valid) };
}

/** @param {Partial<State>} changes */
export function linkTo(changes) {
  const entries = Object.entries({ ...state(), ...changes });
  return `#${new URLSearchParams(entries.filter(([name, value]) => value && value !== Reflect.get(DEFAULTS, name)))}`;
}

/**
 * Change the state, which fires `hashchange`. Only a step that is `remembered` is one that Back returns from.
 * @param {Partial<State>} changes
 */
export function go(changes, remembered = false) {
  if (remembered) history.pushState(null, "", linkTo(changes));
  else history.replaceState(null, "", linkTo(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export const NO_SEARCH = { q: "", field: "any", signer: "", split: "", unused: "", page: "1" };

/** The part of the state that chooses which clips are listed. */
export function search() {
  const { q, field, signer, protocol, split, order, unused, page } = state();
  return { q, field, signer, protocol, split, order, unused: unused || "0", page };
}
