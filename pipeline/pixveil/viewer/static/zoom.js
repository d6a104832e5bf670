// @ts-check
// Magnifies the frame: about the pointer, or on somebody, whom it then keeps in the middle.

import { $, clamp } from "./shared.js";
import { changed, on, target, view } from "./state.js";

const MOST = 16;
const PERSON_SHARE = 0.45; // of the picture's side that somebody who is zoomed to takes up
const WHEEL_PIXELS = 400; // of scrolling that double the size

let [scale, x, y] = [1, 0.5, 0.5]; // The point of the picture in the middle, in shares of it.
let follows = false;
let zoomed = view;

export const isZoomed = () => scale > 1;

/** @param {number} factor @param {{ clientX: number, clientY: number }} [pointer] */
export function zoomBy(factor, pointer) {
  const [before, { left, top, width, height }] = [scale, $("screen").getBoundingClientRect()];
  scale = clamp(scale * factor, 1, MOST);
  if (pointer && !follows) {
    x += ((pointer.clientX - left) / width - x) * (1 - before / scale);
    y += ((pointer.clientY - top) / height - y) * (1 - before / scale);
  }
  draw();
  changed("playing");
}

/** @param {number} across @param {number} down In pixels of the screen. */
export function pan(across, down) {
  follows = false;
  x -= across / $("screen").offsetWidth;
  y -= down / $("screen").offsetHeight;
  draw();
}

export function toggleZoom() {
  const [box, facts] = [target()?.box ?? view.moment?.box, view.facts];
  follows = !isZoomed();
  if (!box || !facts || !follows) return zoomBy(follows ? 2 : 0);
  const share = Math.max((box[2] - box[0]) / facts.width, (box[3] - box[1]) / facts.height);
  zoomBy(Math.max(1.5, PERSON_SHARE / share));
}

function draw() {
  const [screen, stage] = [$("screen"), $("stage")];
  const box = follows && !$("boxes").dataset.dragging && (target()?.box ?? view.moment?.box);
  if (box && view.facts) {
    x = (box[0] + box[2]) / 2 / view.facts.width;
    y = (box[1] + box[3]) / 2 / view.facts.height;
  }
  screen.style.setProperty("--zoom", String(scale));
  const spareX = Math.min(0.5, stage.clientWidth / 2 / (screen.offsetWidth || 1));
  const spareY = Math.min(0.5, stage.clientHeight / 2 / (screen.offsetHeight || 1));
  [x, y] = isZoomed() ? [clamp(x, spareX, 1 - spareX), clamp(y, spareY, 1 - spareY)] : [0.5, 0.5];
  screen.style.translate = `${-100 * x}% ${-100 * y}%`;
  follows &&= isZoomed();
}

on(["frame"], () => {
  if (zoomed !== view) [zoomed, scale] = [view, 1];
  else if (!follows) return;
  draw();
});

$("stage").addEventListener("wheel", (event) => {
  event.preventDefault();
  zoomBy(2 ** (-event.deltaY / WHEEL_PIXELS), event);
});
new ResizeObserver(draw).observe($("stage"));
