// @ts-check
// The server locks itself when nobody uses the page. The page then reloads, to forget all it held.

import { $, json, sleep } from "./shared.js";
import { listing, view } from "./state.js";

const POLL_MS = 1000;
const PRESENCE_MS = 10_000; // the least time between two reports that somebody is there
const PLACE = "place";

let reported = 0;

/** The file and the time at which the page was locked. @returns {[number | null, number]} */
export function placeToResume() {
  const place = sessionStorage.getItem(PLACE);
  sessionStorage.removeItem(PLACE);
  return JSON.parse(place ?? "[null, 0]");
}

export async function lockNow() {
  await json("lock", { method: "POST" });
  forget();
}

function forget() {
  if (view.player) sessionStorage.setItem(PLACE, JSON.stringify([view.file, view.player.time]));
  document.body.hidden = true;
  location.reload();
}

/** @param {string} headline @param {string} detail */
function shut(headline, detail) {
  view.player?.close();
  const cover = Object.assign($("shut"), { hidden: false });
  cover.children[0].textContent = headline;
  cover.children[1].textContent = detail;
  for (const canvas of document.querySelectorAll("canvas")) canvas.width = 0;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  for (const part of document.querySelectorAll("body > :not(#shut)"))
    part.toggleAttribute("hidden", true);
}

/** @param {boolean} locked Whether the page was loaded so. */
export async function watchLock(locked) {
  if (locked) shut("Locked", "Press Enter in the terminal that runs pixveil. Every edit is saved.");
  try {
    while ((await json("lock")).locked === locked) await sleep(POLL_MS);
    forget();
  } catch {
    shut("pixveil has stopped", "Run the command again to carry on. Every finished edit is saved.");
  }
}

for (const type of ["pointermove", "pointerdown", "keydown", "wheel"]) {
  addEventListener(type, () => {
    const path = view.facts ? view.path : listing.cameras && "files";
    if (!path || Date.now() - reported < PRESENCE_MS) return;
    reported = Date.now();
    json(path).catch(() => {});
  });
}
