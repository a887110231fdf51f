// Which way a label runs.

export const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;

/**
 * An Arabic sentence may start with a gloss in Latin letters, which `dir=auto` would follow.
 * @param {string[]} glosses
 */
export const directionOf = (glosses) => (glosses.some((gloss) => RIGHT_TO_LEFT.test(gloss)) ? "rtl" : "ltr");
