// @ts-check
// All that the page knows of the open file. A module that changes it says so with `changed`.

/** @import { Draft, Facts, Listing, Moment, Person, Placed, Shot, Span, Survey, Work } from "./types.js" */

export class View {
  /** @type {Facts | null} */ facts = null;
  /** @type {Survey | null} */ survey = null;
  /** @type {Work | null} */ work = null;
  /** @type {Draft | null} */ draft = null;
  /** @type {Map<number, Person>} */ people = new Map();
  /** @type {import("./player.js").Player | null} */ player = null;
  /** @type {Shot | null} */ shot = null;
  /** @type {Placed[]} The boxes of `shot`. */ placed = [];
  duration = 0;
  /** @type {Span[]} Damage that was met while playing. */ failures = [];

  /** @type {"nobody" | "chosen" | "everyone"} */ show = "nobody";
  /** @type {Set<number>} Whom an export or a merge takes. */ chosen = new Set();
  /** @type {Set<number>} Who has been shown, and so is in the disclosure log. */ seen = new Set();
  /** Whether the gallery shows everybody. */ pictures = false;
  /** @type {number | null} The track that was last clicked, moved or drawn. */ picked = null;
  /** @type {"person" | "area" | null} What a drag draws, even over a box. */ tool = null;
  /** @type {Moment | null} */ moment = null;
  /** @type {Span | null} What to export, mute or bleep. */ marks = null;
  /** @type {Span | null} The part that the timeline is zoomed to. */ window = null;

  /** @param {number} file */
  constructor(file) {
    this.file = file;
    this.path = `files/${file}`;
  }
}

/** @type {Listing} */
export const listing = { job: "view", names: [] };
export let view = new View(0);

/** @param {number} file */
export function reset(file) {
  view.player?.close();
  return (view = new View(file));
}

/** @typedef {"file" | "frame" | "playing" | "survey" | "work" | "draft" | "choice" | "window" | "ended" | "day"} Topic */

/** @type {[Topic[], () => void][]} */
const listeners = [];

/** Opening a file concerns every listener. @param {Topic[]} topics @param {() => void} listener */
export const on = (topics, listener) => listeners.push([["file", ...topics], listener]);

/** @param {Topic[]} topics */
export function changed(...topics) {
  for (const [wanted, listener] of listeners) {
    if (wanted.some((topic) => topics.includes(topic))) listener();
  }
}

/** @param {number} id */
export function nameOf(id) {
  const person = view.people.get(id);
  const label = person?.label ?? "person";
  return person?.name || `${label.charAt(0).toUpperCase()}${label.slice(1)} ${id}`;
}

/** From when the first of some people appears until the last has gone. @param {Iterable<number>} ids */
export function extentOf(ids) {
  const times = [...ids].flatMap((id) => view.people.get(id)?.spans.flat() ?? []);
  times.sort((a, b) => a - b);
  return times.length ? /** @type {Span} */ ([times[0], times[times.length - 1]]) : null;
}

/** The box that an edit is about: the picked one, or else that of the person chosen last. */
export function target() {
  const last = [...view.chosen].at(-1);
  return (
    view.placed.find(({ track }) => track === view.picked) ??
    view.placed.find(({ person }) => person === last)
  );
}
