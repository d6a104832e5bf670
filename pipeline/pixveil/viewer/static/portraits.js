// @ts-check
// Pictures of people. Each is fetched once it is in sight, and once its person may be shown.

import { bytes, decodeJpeg, element, paint, tinted } from "./shared.js";
import { listing, on, view } from "./state.js";

/** @type {Set<HTMLCanvasElement>} */
const inSight = new Set();
let fetching = false;

const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (target instanceof HTMLCanvasElement) inSight[isIntersecting ? "add" : "delete"](target);
  }
  fill();
});

export const showsAll = () => listing.job === "review" || view.pictures;

/** @param {number} id */
export function portraitOf(id) {
  const canvas = tinted(element("canvas", { width: 0, height: 0 }), id);
  observer.observe(canvas);
  return element("span", { className: "portrait" }, canvas);
}

/** A split or a merge changes a person's times, and perhaps their best frame. @param {number} id */
const versionOf = (id) => view.people.get(id)?.spans.join();

/** @param {HTMLCanvasElement} canvas */
function isWanted({ dataset, isConnected }) {
  const id = Number(dataset.person);
  return isConnected && (showsAll() || view.seen.has(id)) && dataset.version !== versionOf(id);
}

/** One at a time, since each costs the server a seek, and frames come first. */
async function fill() {
  if (fetching) return;
  fetching = true;
  for (let canvas; (canvas = [...inSight].find(isWanted)); ) {
    const id = Number(canvas.dataset.person);
    canvas.dataset.version = versionOf(id);
    try {
      const image = await decodeJpeg(new Uint8Array(await bytes(`${view.path}/portrait/${id}`)));
      paint(canvas, image);
      image.close();
      canvas.classList.add("filled");
    } catch {
      canvas.title = "There is no picture of them.";
    }
  }
  fetching = false;
}

on(["frame", "choice"], fill);
