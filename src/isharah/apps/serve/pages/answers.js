// The types of what the server answers, for the type checker alone. Times are in seconds.

/** @typedef {{ megabytes: number }} Limits */
/** @typedef {{ reads: "keypoints" | "video" | "glosses", needs_token: boolean, limits: Limits }} Health */
/** @typedef {{ detail: string }} Failure */

/**
 * @typedef {object} TimedGloss
 * @property {string} gloss
 * @property {number | null} start
 * @property {number | null} end
 * @property {number | null} confidence
 */

/** @typedef {{ start?: number | null, end?: number | null, glosses: string[], text: string | null }} Sentence */
/** @typedef {{ glosses: TimedGloss[], text: string | null, sentences: Sentence[] }} Prediction */

// The camera's WebSocket

/** @import { Edge, Point } from "../static/skeleton.js" */
/** @typedef {{ edges: Edge[] }} Greeting the first message */

/**
 * @typedef {object} FrameAnswer
 * @property {number} time
 * @property {Sentence[]} sentences that ended with this frame
 * @property {Sentence | null} [pending] the sentence in progress, where it was read again
 * @property {Point[]} [points]
 * @property {number} [hands] how many were found
 */

// The parts of OpenAPI that the documentation page shows

/**
 * @typedef {object} Schema
 * @property {string} [$ref]
 * @property {string} [type]
 * @property {string} [format]
 * @property {string} [contentMediaType]
 * @property {string} [description]
 * @property {Schema[]} [anyOf]
 * @property {Schema} [items]
 * @property {Record<string, Schema>} [properties]
 */

/** @typedef {Record<string, { schema: Schema }>} Content by media type */

/**
 * @typedef {object} Operation
 * @property {string} summary
 * @property {{ content: Content }} [requestBody]
 * @property {Record<string, { description: string, content?: Content }>} responses
 */

/**
 * @typedef {object} OpenApi
 * @property {{ version: string }} info
 * @property {Record<string, Record<string, Operation>>} paths
 * @property {{ schemas: Record<string, Schema> }} components
 */

