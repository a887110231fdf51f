// The types of what the server answers, for the type checker alone. Times within a recording are in seconds.

/** @typedef {"signer" | "reviewer" | "annotator" | "expert" | "lead"} Role */
/** @typedef {"record" | "watch" | "review" | "annotate" | "reference" | "manage"} Right */
/** @typedef {"female" | "male" | "other"} Gender */
/** @typedef {"deaf" | "hard-of-hearing" | "hearing"} Hearing */
/** @typedef {"research" | "public" | "keypoints"} Use */
/** @typedef {"cut" | "signing" | "accepted" | "separate" | "retake"} Stage */
/** @typedef {"signs" | "incomplete" | "framing" | "light"} Reason for a retake */
/** @typedef {"dark" | "hands"} Warning sent in one string, with spaces between */
/** @typedef {"take" | "batch" | "reference" | "terms"} Kind of a recording */
/** @typedef {Stage | "annotate" | "approve" | "rename" | "reference" | "import" | "retire" | "restore"} Action */
/** @typedef {0 | 1} Bit SQLite's boolean */
/** @typedef {Record<string, never>} Nothing */
/** @typedef {{ code: string, values: Record<string, string | number> }} Cause of a refusal, for `t` */

// People and consent

/**
 * @typedef {object} Me
 * @property {number} id
 * @property {string} handle
 * @property {string} code
 * @property {string} name
 * @property {Role} role
 * @property {Right[]} rights
 * @property {boolean} consented
 * @property {boolean} shared whether other people use this browser
 * @property {string} corpus its name
 * @property {string} key the corpus's
 * @property {string | null} language the corpus's written one
 * @property {number} upload_limit megabytes
 */

/**
 * @typedef {object} Details
 * @property {string} name
 * @property {number | null} age
 * @property {Gender | null} gender
 * @property {Hearing | null} hearing
 * @property {string} phone
 */

/**
 * @typedef {object} Account
 * @property {number} id
 * @property {string} code
 * @property {Role} role
 * @property {Agreement | null} agreement
 * @property {Bit} linked
 * @property {string | null} asked_to_withdraw when
 * @property {string | null} opened when their link was first used
 */

/** @typedef {Account & Details & Record<Use, Bit | null>} Person */
/** @typedef {{ name: string, code: string, link: string, qr: string }} Invitation */
/** @typedef {{ path: string }} Copy */
/** @typedef {{ releases: Copy[], backups: Copy[], drafts: (Copy & { deleted: boolean })[] }} Withdrawal */
/** @typedef {{ key: string, people: number[] }} Withdrawn */
/** @typedef {{ id: number, texts: Record<string, string>, video: number | null }} Terms */
/** @typedef {{ references: string[], signed_terms: boolean }} Losses */

/**
 * @typedef {object} Consent
 * @property {Terms} terms
 * @property {(Record<Use, Bit> & { terms: number }) | null} given
 * @property {string | null} asked_to_withdraw when
 * @property {string[]} leads their names
 * @property {string} contact
 */

// Recording

/**
 * @typedef {object} BatchSentence
 * @property {number} id
 * @property {string} text
 * @property {number | null} reference
 * @property {number | null} duration of the reference
 * @property {boolean} sent
 * @property {{ reason: Reason, note: string } | null} retake
 */

/** @typedef {{ sentences: BatchSentence[], sent: number, total: number, checking: number }} Batch */

/**
 * @typedef {object} Upload
 * @property {number} id
 * @property {number} received bytes, which is where the next chunk starts
 * @property {number | null} receipt
 * @property {boolean} repeat whether the corpus had the video already
 */

/**
 * @typedef {object} Receipt
 * @property {number} id
 * @property {string} at
 * @property {"waiting" | "cut" | "done" | "failed"} stage
 * @property {Bit} cached
 * @property {string} warnings
 * @property {number} sentences how many
 * @property {string | null} text of the first
 */

// Reviewing and annotating

/**
 * @template Item
 * @typedef {object} Queue
 * @property {Item[]} next
 * @property {number} waiting
 * @property {number} waiting_elsewhere in the sister queue
 * @property {string | null} colleague who else has the item open
 */

/** @typedef {{ change: number }} Change which can be undone */
/** @typedef {{ gloss?: string, translation?: string, reason?: Reason | null, note?: string }} Label */
/** @typedef {{ action: Action, person: string | null, at: string, undone: Bit, old: Label, new: Label }} Edit */

/**
 * A span of a recording. With no sentence it goes unused.
 * @typedef {object} Segment
 * @property {number} start
 * @property {number} end
 * @property {number | null} sentence
 * @property {number | null} [id] the clip that it was
 * @property {string} [flag] why it needs a look: reasons in English, between semicolons
 * @property {Stage | "unused"} [stage]
 * @property {number} [version]
 * @property {boolean} [displaced] whether it is unused only because the editor gave its sentence to another
 */

/**
 * @typedef {object} Cut
 * @property {number} id the recording's
 * @property {number} version
 * @property {"cut" | "done"} stage
 * @property {string} signer
 * @property {number} duration
 * @property {number} fps
 * @property {string} warnings
 * @property {number[]} movement
 * @property {Required<Segment>[]} segments
 * @property {{ id: number, code: string, text: string, reference: number | null }[]} sentences
 * @property {Edit[]} history
 */

/**
 * What the checking model read.
 * @typedef {object} Check
 * @property {number} doubt
 * @property {string[]} recognised
 * @property {["added" | "dropped" | "changed" | "moved", string, string][]} changes
 */

/**
 * A clip and its reference.
 * @typedef {object} Comparison
 * @property {number} id
 * @property {number} version
 * @property {number} recording
 * @property {number} start
 * @property {number} end
 * @property {Stage} stage
 * @property {string} signer
 * @property {string} warnings
 * @property {string} note
 * @property {{ code: string, text: string, gloss: string, reference: number | null }} sentence
 * @property {Check | null} check
 * @property {Edit[]} history
 */

/**
 * What an annotator is shown.
 * @typedef {object} Sheet
 * @property {number} id
 * @property {number} version
 * @property {string} gloss
 * @property {string} translation
 * @property {string | null} author
 * @property {string | null} approver
 * @property {boolean} may_approve
 * @property {{ recording: number, start: number, end: number, note: string } | null} take
 * @property {Record<"code" | "text" | "source_text" | "source_gloss", string> & { reference: number | null }} sentence
 * @property {Edit[]} history
 */

/** @typedef {"accepted" | "separate" | "retake"} Verdict */
/** @typedef {{ tried: number, agreed: number }} Agreement with the experts, in practice */
/** @typedef {{ verdict: Verdict, expected: Verdict, reason: Reason | null, note: string }} Marked */
/** @typedef {{ gloss: string, count: number, alike: string[] }} LexiconEntry */

// Running the corpus

/**
 * @typedef {object} ClipRow
 * @property {number} id
 * @property {number} recording
 * @property {string} code
 * @property {string} text
 * @property {number | null} reference
 * @property {number} start
 * @property {number} end
 * @property {number | null} doubt
 * @property {string} warnings
 * @property {Reason | null} reason
 */

/**
 * @typedef {object} SentenceRow
 * @property {number} id
 * @property {string} code
 * @property {string} text
 * @property {string} topic
 * @property {string} gloss
 * @property {number | null} reference
 * @property {boolean} waiting whether a reference is being prepared
 * @property {boolean} damaged whether the last one that was sent could not be
 * @property {string | null} duplicate_of
 * @property {Bit} retired
 * @property {Bit} approved
 */

/** @typedef {{ added: number, unchanged: number, duplicates: Record<string, string>, ignored: string[] }} Added */
/** @typedef {{ id: number, code: string, allows: Use[], stages: Record<Stage, number> }} SignerProgress */

/**
 * @typedef {object} Progress
 * @property {number} sentences
 * @property {number} references
 * @property {number} approved sentences
 * @property {number} separate_approved takes
 * @property {number} signers
 * @property {number} clips
 * @property {number} waiting recordings that are being prepared
 * @property {Record<Stage, number>} stages
 * @property {SignerProgress[]} by_signer
 * @property {{ id: number, person: string, error: string | null }[]} failures
 * @property {{ size: number, error: string | null, at: string } | null} model
 * @property {boolean} pretrained whether checking models start from a trained run
 * @property {boolean} training
 * @property {string[]} asked_to_withdraw codes
 * @property {{ path: string, audience: Use, at: string }[]} releases
 * @property {{ path: string, purpose: Use | "backup", codes: string[] }[]} outdated
 */

// Routes

/**
 * What each queue holds, by its path.
 * @typedef {{ cuts: Cut, signing: Comparison, "annotations/sentences": Sheet, "annotations/clips": Sheet }} Queues
 */

/**
 * Each route's method, its path under /api/, and its answer.
 * @typedef {(
 *   | ["GET", "me", Me]
 *   | ["DELETE", "me", Nothing]
 *   | ["GET", "consent", Consent]
 *   | ["POST", "consent", { consented: boolean }]
 *   | ["POST", "terms", { version: number }]
 *   | ["PUT", "contact", Nothing]
 *   | ["POST", "consent/withdrawal", Nothing]
 *   | ["DELETE", `receipts/${number}`, Nothing]
 *   | ["DELETE", `uploads?${string}`, Nothing]
 *   | ["GET", "batch", Batch]
 *   | ["GET", "receipts", Receipt[]]
 *   | ["POST", "uploads", Upload]
 *   | ["PUT", `uploads/${number}?offset=${number}`, Upload]
 *   | { [Path in keyof Queues]: ["GET", Path, Queue<Queues[Path]>] }[keyof Queues]
 *   | { [Path in keyof Queues]: ["GET", `${Path}/${number}`, Queues[Path]] }[keyof Queues]
 *   | ["PUT", `${keyof Queues}/${number}`, Change]
 *   | ["POST", `${keyof Queues}/${number}/approval`, Change]
 *   | ["POST", `cuts/${number}/losslesscut?${string}`, Segment[]]
 *   | ["DELETE", `holds/${number}`, Nothing]
 *   | ["DELETE", `changes/${number}`, Nothing]
 *   | ["GET", "practice", { clip: Comparison | null, agreement: Agreement | null }]
 *   | ["PUT", `practice/${number}`, Marked]
 *   | ["GET", "guidelines", { text: string }]
 *   | ["PUT", "guidelines", Nothing]
 *   | ["GET", "lexicon", LexiconEntry[]]
 *   | ["GET", "lexicon/near", Record<string, string[]>]
 *   | ["POST", "lexicon/renamings", Change]
 *   | ["GET", "progress", Progress]
 *   | ["GET", "clips", { signer: string, total: number, rows: ClipRow[] }]
 *   | ["GET", "sentences", { total: number, rows: SentenceRow[] }]
 *   | ["POST", `sentences?${string}`, Added]
 *   | ["PUT", `sentences/${number}/retired`, Change]
 *   | ["GET", "people", Person[]]
 *   | ["POST", `people?role=${string}`, Invitation]
 *   | ["GET", `people/${number}/losses`, Losses]
 *   | ["PUT", `people/${number}`, Nothing]
 *   | ["DELETE", `people/${number}`, Withdrawal]
 *   | ["POST", `people/${number}/link`, Invitation]
 *   | ["DELETE", `people/${number}/link`, Nothing]
 * )} Route
 */

/**
 * @template {Route[0]} Method
 * @typedef {Extract<Route, [Method, string, unknown]>[1]} PathOf
 */

/**
 * @template Method, Path
 * @template [Each=Route]
 * @typedef {Each extends [Method, infer Form, infer Body] ? (Path extends Form ? Body : never) : never} Answer
 */

