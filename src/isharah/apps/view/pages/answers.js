// The types of what the server answers, for the type checker alone. Times are in seconds.

/** @import { Edge } from "../static/skeleton.js" */

/** @typedef {{ name: string, reads: "keypoints" | "video" | "glosses", writesGlosses: boolean, writesText: boolean }} Run */
/** @typedef {"train" | "dev" | "test"} Split */

/**
 * @typedef {object} Dataset
 * @property {string} name
 * @property {number} clips
 * @property {boolean} hasGlossesAndText
 * @property {string[]} signers
 * @property {[string, Split[]][]} protocols
 * @property {Edge[]} edges
 * @property {number} points in a frame
 * @property {Run | null} run
 */

/**
 * @typedef {object} Reading
 * @property {string[]} glosses
 * @property {string | null} text
 * @property {number | null} errors null if there is no label to compare with
 * @property {boolean[]} missed for each gloss of the label, whether the run failed to read it
 * @property {boolean[]} mistaken for each gloss that was read, whether it is wrong
 * @property {"train" | "dev" | null} use
 * @property {string | null} fault
 */

/** @typedef {{ frames: number, fps: number, isAssumed: boolean }} Clock */

/**
 * @typedef {object} Summary
 * @property {string} id
 * @property {string[]} glosses
 * @property {string | null} text
 * @property {string | null} signer
 * @property {[string, Split][]} splits by protocol
 * @property {Clock | null} clock null for a clip that is only labels
 * @property {boolean} isPending whether the run is still to read it
 * @property {Reading | null} reading
 */

/**
 * The run's work on the clips of a search. The last three count only clips that are new to it.
 * @typedef {{ readable: number, pending: number, scored: number, wrong: number, words: number }} Progress
 */

/** @typedef {{ total: number, page: number, pages: number, clips: Summary[], progress: Progress | null }} Results */

/** @typedef {[number, number, number, number]} Box left, top, width and height, in the keypoints' units */

/**
 * @typedef {object} Framing
 * @property {Box} signer
 * @property {Box | null} picture the video's frame, if the keypoints are measured in it
 * @property {number} stretch how much wider a unit of x is than one of y
 */

/**
 * @typedef {object} Details
 * @property {[number, number][] | null} times of each gloss
 * @property {string | null} sentence
 * @property {[string, string][]} attributes
 * @property {{ name: string, start: number | null, end: number | null } | null} video
 * @property {boolean} hasKeypoints
 * @property {Framing | null} framing null if no point was found
 */

/** @typedef {Summary & Details} Clip */
/** @typedef {{ gloss: string, start: number, end: number, confidence?: number }} Sign */
/** @typedef {{ reading: Reading | null, signs: Sign[], aligned: Sign[], unlearnt: string[] }} Timing */
