// @ts-check
// Draws the frame and the boxes over it.

import { $, element, find, paint, sleep, tinted } from "./shared.js";
import { nameOf, on, target, view } from "./state.js";

/** @import { Box, Placed } from "./types.js" */

const UNSEARCHED = ["not searched", "frame"]; // the labels that the server gives such a frame
const AREAS = new Map([
  ["person", "Perhaps somebody. If it is the chosen person, click it and merge"],
  ["motion", "Movement, or a margin. It gives way to a chosen person"],
  ["zone", "An area that is always hidden"],
]);
const EDGES = ["n", "e", "s", "w", "nw", "ne", "se", "sw"];
const LONGEST_WAIT_MS = 250; // for a frame without people who were just hidden

const canvas = find("picture", HTMLCanvasElement);

/** @param {"waiting" | "failed"} kind */
export function blank(kind, headline = "", detail = "") {
  canvas.width = 0; // Drops the pixels, and not only the sight of them.
  view.placed = [];
  $("boxes").replaceChildren();
  Object.assign($("notice"), { hidden: false, className: kind });
  $("notice").children[0].textContent = headline;
  $("notice").children[1].textContent = detail;
}

/** @param {import("./player.js").Fetched} frame */
export function drawFrame({ shot, bitmap }) {
  if (!view.facts) return;
  const { width, height, video } = view.facts;
  if (bitmap) {
    paint(canvas, bitmap);
    $("screen").style.setProperty("--ratio", String((width * shot.aspect) / height));
    $("notice").hidden = true;
    view.placed = (shot.boxes ?? []).map(([track, person, label, ...box]) => {
      return { track, person, label, box };
    });
  } else {
    const detail = "It was altered or is missing, so none of it is shown.";
    blank("failed", `This ${video ? "frame" : "picture"} failed its check`, detail);
  }
  const { start, show, failed, number = "", index = "" } = shot;
  Object.assign($("screen").dataset, { file: view.file, start, show, failed, number, index });
}

/** @template {HTMLElement} T @param {T} node @param {Box} box */
export function positioned(node, [left, top, right, bottom]) {
  const { width = 1, height = 1 } = view.facts ?? {};
  const shares = [top / height, 1 - right / width, 1 - bottom / height, left / width];
  node.style.inset = shares.map((share) => `${100 * share}%`).join(" ");
  return node;
}

/** @param {Placed} placed @param {boolean} isTarget */
function boxOf({ track, person, label, box }, isTarget) {
  const node = positioned(element("div", { className: "box" }), box);
  node.dataset.track = String(track);
  node.classList.toggle("target", isTarget);
  for (const edge of isTarget ? EDGES : []) {
    node.appendChild(element("i")).dataset.edge = edge;
  }
  if (person === null) {
    node.classList.toggle("motion", label === "motion");
    return Object.assign(node, { title: AREAS.get(label) ?? `An area: ${label}` });
  }
  node.append(element("span", {}, view.people.get(person)?.name ? nameOf(person) : String(person)));
  node.classList.toggle("chosen", view.chosen.has(person));
  node.classList.toggle("at-top", box[1] < 0.04 * (view.facts?.height ?? 0));
  return tinted(node, person);
}

function drawBoxes() {
  const { shot, moment } = view;
  if (!shot || !$("notice").hidden || $("boxes").dataset.dragging) return;
  // People lie over areas, and small boxes over large ones, so that each can be clicked.
  const depth = (/** @type {Placed} */ { person, box: [left, top, right, bottom] }) =>
    (right - left) * (bottom - top) + (person === null ? 2 ** 40 : 0);
  const aimed = target();
  const nodes = view.placed
    .filter(({ label }) => !UNSEARCHED.includes(label))
    .sort((a, b) => depth(b) - depth(a))
    .map((placed) => boxOf(placed, placed === aimed));
  if (shot.regions?.some(([, , , , track, label]) => track < 0 && UNSEARCHED.includes(label))) {
    const text = "This frame was not searched for people, so all of it is covered.";
    nodes.splice(0, nodes.length, element("div", { className: "box whole" }, text));
  }
  if (moment?.box && moment.frame === shot.index) {
    nodes.push(positioned(element("div", { className: "box alarm" }), moment.box));
  }
  $("boxes").replaceChildren(...nodes);
}

on(["frame", "choice"], drawBoxes);

on(["choice"], async () => {
  const { player } = view;
  await sleep(LONGEST_WAIT_MS);
  const stale =
    player && view.player === player && view.shot?.show && view.shot.show !== player.show;
  if (stale && $("notice").hidden) blank("waiting");
});
