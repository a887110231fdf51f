// Texts that outlive a page. Where the browser's storage is absent, refused or full, they last as long as the page.

/** @typedef {"localStorage" | "sessionStorage"} Place */

/** @type {Map<string, string | undefined>} */
const unstored = new Map();

/**
 * @param {string} key
 * @param {Place} place
 */
export function recall(key, place = "localStorage") {
  try {
    return unstored.has(key) ? unstored.get(key) : (window[place].getItem(key) ?? undefined);
  } catch {
    return undefined;
  }
}

/**
 * @param {string} key
 * @param {string | undefined} text or nothing, to forget it
 * @param {Place} place
 */
export function remember(key, text, place = "localStorage") {
  try {
    if (text === undefined) window[place].removeItem(key);
    else window[place].setItem(key, text);
    unstored.delete(key);
  } catch {
    unstored.set(key, text);
  }
}
