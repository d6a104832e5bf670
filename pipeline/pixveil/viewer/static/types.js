// @ts-check
// What the server sends. Times are microseconds unless they say otherwise.

/** @typedef {[start: number, end: number]} Span */
/** @typedef {[left: number, top: number, right: number, bottom: number]} Box In picture pixels. */

/**
 * @typedef {object} Listing
 * @property {"view" | "review"} job
 * @property {string[]} names
 * @property {string} [exports]
 * @property {string | null} [reason]
 * @property {string} [next_command]
 * @property {{ name: string, last: number | null }[]} [cameras] Of a site.
 * @property {number[]} [others] In a site, the files that are no camera's segments.
 */

/** @typedef {[file: number, name: string, start: number, end: number, growing: boolean]} Stretch */

/**
 * @typedef {object} CameraDay Its times are Unix seconds.
 * @property {Stretch[]} segments
 * @property {Span[]} deleted
 * @property {{ span: Span, id: string, reason: string }[]} holds
 * @property {string | null} error
 */

/**
 * @typedef {object} Facts
 * @property {boolean} video
 * @property {boolean} has_tracks
 * @property {number} width
 * @property {number} height
 * @property {string} [mode]
 * @property {string} [cipher]
 */

/**
 * @typedef {object} Survey The check of a whole file, so far.
 * @property {boolean} done
 * @property {number} progress
 * @property {string | null} damage
 * @property {string[]} cautions
 * @property {number} reached
 * @property {Span[]} gaps
 */

/**
 * @typedef {object} Shot One frame, which is on screen from `start` until `end`.
 * @property {number} start
 * @property {number} end
 * @property {boolean} last
 * @property {boolean} failed
 * @property {number} duration
 * @property {number} aspect
 * @property {string} show Who shows: nobody for "", "all", or ids.
 * @property {number} [number] Counted from 1.
 * @property {number} [index] Its number in the draft, which edits go by.
 * @property {[...Box, track: number, label: string][]} [regions] What the file hides.
 * @property {[track: number, person: number | null, label: string, ...Box][]} [boxes]
 */

/** @typedef {{ track: number, person: number | null, label: string, box: Box }} Placed */
/** @typedef {{ id: number, name: string, label: string, spans: Span[] }} Person */
/** @typedef {{ start: number, end: number, kind: "mute" | "bleep" }} Muted In seconds. */

/**
 * @typedef {object} Moment An item of the queue.
 * @property {"showing" | "join" | "doubt" | "break"} kind
 * @property {string} key
 * @property {number} frame
 * @property {number} time
 * @property {number[]} people
 * @property {string} text
 * @property {Box | null} box
 */

/**
 * @typedef {object} Draft
 * @property {Person[]} people
 * @property {Muted[]} muted
 * @property {Moment[]} queue
 * @property {number} corrections
 * @property {string | null} last_correction
 * @property {boolean} can_undo
 * @property {boolean} can_redo
 * @property {string} path
 */

/** @typedef {{ done: boolean, progress: number | null, error: string | null }} Task */

/**
 * @typedef {object} Work What the server is doing with a file, and its draft if that has changed.
 * @property {number} revision
 * @property {Partial<Record<"people" | "sound" | "follow" | "audit", Task>>} tasks
 * @property {boolean} following
 * @property {boolean} has_sound
 * @property {Draft} [draft]
 * @property {number | null} [made] The track or the person that an edit made.
 */

export {};
