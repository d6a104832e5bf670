// @ts-check
// A site: which camera and day are shown, and playback from one segment into the next.
// Its times are Unix seconds, and are shown in the browser's time zone.

import { seek } from "./choice.js";
import { toast } from "./draft.js";
import { open } from "./file.js";
import { $, SECOND, explain, json, sleep } from "./shared.js";
import { blank } from "./stage.js";
import { changed, listing, on, reset, view } from "./state.js";

/** @import { CameraDay, Span, Stretch } from "./types.js" */

const DAY = 86_400;
const REFRESH_MS = 30_000;
const SHORTEST_GAP = 2; // Names have whole seconds, so a shorter one is none.
const SEGMENT = /^(?:([^/]*)\/)?(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z-[^/]*$/;

export const site = {
  camera: 0,
  /** @type {Span} From one midnight to the next. */ day: [0, DAY],
  /** @type {CameraDay[]} */ rows: [],
  /** @type {Span | null} What to export or hold. */ marks: null,
  /** @type {number | null} Where the playhead is, while no segment is open. */ parked: null,
};

/** @param {number} time */
export const timeOfDay = (time) => new Date(1000 * time).toTimeString().slice(0, 8);

/** Such as `2026-03-01T14:30:00`. @param {number} time */
export function localText(time) {
  const offset = 60 * new Date(1000 * time).getTimezoneOffset();
  return new Date(1000 * (time - offset)).toISOString().slice(0, 19);
}

/** @param {number} time @returns {Span} */
function dayOf(time) {
  const date = new Date(1000 * time);
  return [date.setHours(0, 0, 0, 0) / 1000, date.setHours(24, 0, 0, 0) / 1000];
}

/** The camera and the start of a segment, by its name. @param {number} file */
export function placeOf(file) {
  const match = listing.cameras && SEGMENT.exec(listing.names[file] ?? "");
  if (!match || listing.others?.includes(file)) return null;
  const [, folder, year, month, day, ...time] = match;
  const start = Date.parse(`${year}-${month}-${day}T${time.join(":")}Z`) / 1000;
  const camera = folder ? listing.cameras?.findIndex(({ name }) => name === folder) : 0;
  return Number.isNaN(start) ? null : { camera: camera ?? 0, start };
}

/** When what is on screen was recorded. */
export function now() {
  const place = placeOf(view.file);
  return place ? place.start + (view.player?.time ?? 0) / SECOND : site.parked;
}

/** @param {Span} span @returns {Promise<CameraDay[]>} */
async function rowsOf([start, end]) {
  /** @type {CameraDay[]} */
  const rows = await json(`day?start=${Math.max(0, start)}&end=${end}`);
  for (const [file, name] of rows.flatMap(({ segments }) => segments)) listing.names[file] = name;
  return rows;
}

/** Shows the day that has this time. @param {number} time */
export async function showDay(time) {
  const day = dayOf(time);
  if (day[0] !== site.day[0]) Object.assign(site, { day, rows: [] });
  const asked = site.day;
  const rows = await rowsOf(asked).catch((error) => toast(explain(error)[0], "failed"));
  if (site.day === asked && rows) site.rows = rows;
  changed("day");
}

const carried = () => ({ playing: !!view.player?.playing, everyone: view.show === "everyone" });

/** Shows a camera at a time, or says that it has nothing. @param {number} camera @param {number} time */
export async function goTo(camera, time) {
  if (time < site.day[0] || time >= site.day[1] || !site.rows.length) await showDay(time);
  if (camera !== site.camera) site.marks = null;
  const same = camera === site.camera;
  site.camera = camera;
  const row = site.rows[camera];
  const found = row?.segments.find(([, , start, end]) => start <= time && time < end);
  if (found && !found[4]) {
    const into = Math.round((time - found[2]) * SECOND);
    if (found[0] === view.file && view.player) seek(into);
    else open(found[0], into, { ...carried(), everyone: same && view.show === "everyone" });
  } else {
    const deleted = row?.deleted.some(([start, end]) => start <= time && time < end);
    const why = deleted ? "Retention deleted it." : "Nothing was recorded then, or it is gone.";
    park(time, found ? "It is still being recorded, and opens once its segment ends." : why);
  }
  changed("day");
}

/** @param {number} time @param {string} why */
function park(time, why) {
  reset(-1);
  site.parked = time;
  for (const id of ["facts", "verdict", "saved"]) $(id).replaceChildren();
  $("damage").hidden = $("cautions").hidden = true;
  $("verdict").dataset.state = "";
  document.body.dataset.kind = "none";
  blank("waiting", `No footage at ${timeOfDay(time)}`, site.rows[site.camera]?.error ?? why);
  changed("file");
}

/** Goes to the same time, or failing that to the day's nearest footage. @param {number} time */
export async function goToDay(time) {
  await showDay(time);
  const segments = site.rows[site.camera]?.segments.filter(([, , , , growing]) => !growing) ?? [];
  const near = segments.find(([, , , end]) => end > time) ?? segments.at(-1);
  const inside = near && near[2] <= time && time < near[3];
  await goTo(site.camera, near && !inside ? Math.max(near[2], site.day[0]) : time);
}

/** @param {number} direction */
export function stepDay(direction) {
  const date = new Date(1000 * (now() ?? site.day[0]));
  return goToDay(date.setDate(date.getDate() + direction) / 1000);
}

/** @param {number} direction */
export function stepCamera(direction) {
  const count = listing.cameras?.length ?? 1;
  return goTo((site.camera + direction + count) % count, now() ?? site.day[0]);
}

/** Plays on into the camera's next segment, if one begins within a day. */
async function playOn() {
  const [ended, place] = [view, placeOf(view.file)];
  if (!place) return;
  /** @param {CameraDay[]} rows @returns {(Stretch | undefined)[]} */
  const pairIn = (rows) => {
    const segments = rows[place.camera]?.segments ?? [];
    const at = segments.findIndex(([file]) => file === ended.file);
    return at < 0 ? [] : segments.slice(at, at + 2);
  };
  let [current, next] = pairIn(site.rows);
  if (!next || next[4]) {
    [current, next] = pairIn(await rowsOf([place.start, place.start + DAY]));
    showDay(site.day[0]);
  }
  if (view !== ended) return;
  if (!current || !next) return toast("No footage follows within a day.");
  if (next[4]) return toast("What follows is still being recorded.");
  open(next[0], 0, { ...carried(), playing: true, seamless: true });
  if (next[2] - current[3] > SHORTEST_GAP) {
    toast(`Skipped a gap, from ${timeOfDay(current[3])} to ${timeOfDay(next[2])}.`);
  }
}

/** Opens where the page was locked, or else the latest footage. @param {number | null} file */
export async function startSite(file, time = 0) {
  reset(-1);
  document.body.classList.add("site");
  const lasts = listing.cameras?.map(({ last }) => last ?? 0) ?? [];
  const latest = Math.max(...lasts);
  site.camera = Math.max(
    0,
    lasts.findIndex((last) => dayOf(last)[0] === dayOf(latest)[0]),
  );
  if (file !== null && file in listing.names) {
    await showDay(placeOf(file)?.start ?? latest);
    open(file, time);
  } else await goToDay(lasts[site.camera]);
  for (;;) {
    await sleep(REFRESH_MS);
    if (!$("shut").hidden) return;
    await showDay(site.day[0]);
  }
}

on([], () => {
  const place = placeOf(view.file);
  if (place) site.camera = place.camera;
  if (view.file >= 0) site.parked = null;
  if (place || site.parked !== null) {
    $("name").textContent = listing.cameras?.[site.camera].name ?? "";
    $("name").title = listing.names[view.file] ?? "";
  }
});

on(["frame"], () => {
  const time = view.shot && now();
  if (time && (time < site.day[0] - 1 || time >= site.day[1])) showDay(time);
});

on(["ended"], () => {
  if (view.shot?.last) playOn().catch((error) => toast(explain(error)[0], "failed"));
});
