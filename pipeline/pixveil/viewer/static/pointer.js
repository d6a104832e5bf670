// @ts-check
// The pointer on the frame: a click chooses, and a drag draws, moves, resizes or pans.

import { choose } from "./choice.js";
import { edit } from "./draft.js";
import { $, clamp, dataAt, element } from "./shared.js";
import { positioned } from "./stage.js";
import { changed, target, view } from "./state.js";
import { pan } from "./zoom.js";

/** @import { Box, Placed } from "./types.js" */

const DRAG_PIXELS = 5; // of the screen; a shorter drag is a click
const SMALLEST = 2; // pixels of the picture, along a box's side
const NUDGE_SHARE = 0.05; // of a box's shorter side, for each press of a key
const NUDGE_PAUSE_MS = 400; // after which a run of presses is saved as one edit

const layer = $("boxes");

/** @param {MouseEvent} event */
export const isAdding = (event) => event.shiftKey || event.ctrlKey || event.metaKey;

/** In pixels of the picture. @param {PointerEvent} event */
function pointAt({ clientX, clientY }) {
  const { left, top, width, height } = layer.getBoundingClientRect();
  const size = view.facts ?? { width: 1, height: 1 };
  return [
    Math.round(clamp((clientX - left) / width, 0, 1) * size.width),
    Math.round(clamp((clientY - top) / height, 0, 1) * size.height),
  ];
}

/** @param {Box} box @param {string} edges Such as "nw". @param {number[]} by @returns {Box} */
function dragged([left, top, right, bottom], edges, [across, down]) {
  const xs = [left + across * +edges.includes("w"), right + across * +edges.includes("e")];
  const ys = [top + down * +edges.includes("n"), bottom + down * +edges.includes("s")];
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

/** Stands in for a box until the edit is saved. @param {Placed} [placed] */
function ghostOf(placed) {
  layer.dataset.dragging = "yes";
  const node = placed && layer.querySelector(`[data-track="${placed.track}"]`);
  if (node instanceof HTMLElement) return node;
  return layer.appendChild(element("div", { className: "box drawn" }));
}

/** @param {Box} box @param {number} frame @param {Placed | undefined} placed @param {boolean} area */
function finish(box, frame, placed, area) {
  delete layer.dataset.dragging;
  view.tool = null;
  if (box[2] - box[0] < SMALLEST || box[3] - box[1] < SMALLEST) return changed("choice");
  if (placed) placed.box = box; // It must not jump back while the frame is fetched again.
  const action = placed ? "place" : area ? "draw area" : "draw";
  edit(action, { track: placed?.track, frame, box }, (made) => {
    view.picked = made ?? placed?.track ?? null;
  });
}

$("boxes").oncontextmenu = (event) => event.preventDefault();

// The box is looked up at once, since while playing it is replaced before the button comes up.
$("boxes").onpointerdown = (down) => {
  const [opened, frame, origin] = [view, view.shot?.index, pointAt(down)];
  const placed = view.placed.find(({ track }) => String(track) === dataAt(down, "track"));
  const edges = dataAt(down, "edge") ?? (placed ? "nesw" : "se");
  const pans = down.button !== 0 || down.altKey;
  const canEdit = frame !== undefined && !(placed && view.player?.playing);
  /** @type {Box} */
  const start = placed?.box ?? [origin[0], origin[1], origin[0], origin[1]];
  /** @type {HTMLElement | null} */
  let ghost = null;
  let [box, last] = [start, down];
  layer.setPointerCapture(down.pointerId);

  layer.onpointermove = (move) => {
    if (pans) pan(move.clientX - last.clientX, move.clientY - last.clientY);
    last = move;
    const far = Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) > DRAG_PIXELS;
    if (pans || !canEdit || !(far || ghost)) return;
    view.player?.pause();
    const now = pointAt(move);
    box = dragged(start, edges, [now[0] - origin[0], now[1] - origin[1]]);
    positioned((ghost ??= ghostOf(placed)), box);
  };

  layer.onpointerup = layer.onpointercancel = (up) => {
    layer.onpointermove = layer.onpointerup = layer.onpointercancel = null;
    if (up.type === "pointercancel" || view !== opened) {
      delete layer.dataset.dragging;
      changed("choice");
    } else if (ghost && frame !== undefined) {
      finish(box, view.shot?.index ?? frame, placed, view.tool === "area");
    } else if (!pans) {
      view.picked = placed?.track ?? null;
      if (placed && placed.person !== null) choose(placed.person, { add: isAdding(down) });
      else changed("choice");
    }
  };
};

/** @type {{ box: Box, timer: number } | null} */
let nudged = null;

/** Moves or resizes a box by key. @param {number} across @param {number} down @param {boolean} resize */
export function nudge(across, down, resize) {
  const [opened, placed, frame] = [view, target(), view.shot?.index];
  if (!placed || frame === undefined) return;
  view.player?.pause();
  const [left, top, right, bottom] = placed.box;
  const step = Math.max(1, Math.round(NUDGE_SHARE * Math.min(right - left, bottom - top)));
  const box = dragged(nudged?.box ?? placed.box, resize ? "se" : "nesw", [
    across * step,
    down * step,
  ]);
  positioned(ghostOf(placed), box);
  clearTimeout(nudged?.timer);
  const save = () => {
    nudged = null;
    if (view === opened) finish(box, frame, placed, false);
    else delete layer.dataset.dragging;
  };
  nudged = { box, timer: setTimeout(save, NUDGE_PAUSE_MS) };
}
