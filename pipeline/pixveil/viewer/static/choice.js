// @ts-check
// Who is chosen and who shows, where the playhead is, and the marks.

import { clamp } from "./shared.js";
import { changed, extentOf, listing, on, view } from "./state.js";

/** @import { Span } from "./types.js" */

const ZOOM_SHARE = 0.6; // The timeline zooms to people who appear for less of the video than this.

/** @param {number} time */
export function seek(time) {
  view.player?.seek(clamp(time, 0, view.duration));
  changed("playing");
}

/** @param {number} person */
export function choose(person, { add = false, go = false } = {}) {
  const { chosen } = view;
  const alone = chosen.size === 1 && (view.show === "chosen" || listing.job === "review");
  const drop = chosen.has(person) && (add || alone);
  if (!add) chosen.clear();
  if (drop) chosen.delete(person);
  else chosen.add(person);
  view.moment = null;
  if (drop || go) view.picked = null;
  const spans = view.people.get(person)?.spans ?? [];
  const time = view.player?.time ?? 0;
  if (go && !drop && !spans.some(([from, to]) => from <= time && time < to)) seek(spans[0][0]);
  showChosen();
}

/** In a review everybody shows anyway, and choosing somebody only selects them. */
export function showChosen() {
  const extent = extentOf(view.chosen);
  const length = extent ? extent[1] - extent[0] : Infinity;
  const zooms = extent && length < ZOOM_SHARE * view.duration;
  setWindow(zooms ? [extent[0] - length / 8, extent[1] + length / 8] : null);
  if (listing.job === "review" && view.show !== "chosen") setShow(view.show);
  else setShow(view.chosen.size ? "chosen" : listing.job === "view" ? "nobody" : "everyone");
}

/** @param {number} direction */
export function chooseNext(direction) {
  const ids = [...view.people.keys()];
  const at = ids.indexOf([...view.chosen].at(-1) ?? -1);
  const next = ids.at(at < 0 ? Math.min(0, direction) : (at + direction) % ids.length);
  view.chosen.clear();
  if (next !== undefined) choose(next, { go: true });
}

/** @param {import("./state.js").View["show"]} show */
export function setShow(show) {
  if (show === "chosen" && !view.chosen.size) return;
  view.show = show;
  changed("choice");
}

export function clear() {
  view.chosen.clear();
  view.marks = view.picked = view.moment = null;
  showChosen();
}

/** @param {"in" | "out"} side */
export function mark(side) {
  const { shot, duration } = view;
  if (!shot) return;
  const [from, to] = view.marks ?? [0, duration];
  if (side === "in") view.marks = [shot.start, to > shot.start ? to : duration];
  else view.marks = [from < shot.end ? from : 0, shot.end];
  changed("choice");
}

const SHORTEST_WINDOW = 1e6;

/** @param {Span | null} span */
export function setWindow(span) {
  const length = span ? Math.max(span[1] - span[0], SHORTEST_WINDOW) : Infinity;
  const from = span ? clamp((span[0] + span[1] - length) / 2, 0, view.duration - length) : 0;
  view.window = length < view.duration ? [from, from + length] : null;
  changed("window");
}

// Two people who may be one can be compared only if both show.
on(["choice"], () => {
  if (!view.player) return;
  const compared = view.moment?.kind === "join" ? view.moment.people : [];
  const ids = new Set([...(view.show === "chosen" ? view.chosen : []), ...compared]);
  view.player.show = view.show === "everyone" ? "all" : [...ids].sort((a, b) => a - b).join(",");
});
