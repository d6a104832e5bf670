// @ts-check
// Draws a day of a site: a row for each camera, with its footage, its gaps and its holds.

import { $, clamp, dataAt, element, find } from "./shared.js";
import { goTo, goToDay, localText, now, site, timeOfDay } from "./site.js";
import { changed, listing, on } from "./state.js";
import { placed } from "./timeline.js";

/** @import { CameraDay, Span } from "./types.js" */

const TICK_SECONDS = [1, 5, 15, 60, 300, 900, 1800, 3600, 7200, 10_800];
const MOST_TICKS = 12;
const SHORTEST_WINDOW = 10; // seconds
const SHORTEST_GAP = 2; // seconds
const WHEEL_PIXELS = 200; // of scrolling that double the scale
const DRAG_PIXELS = 4; // A shorter drag is a click.
const REACH_PIXELS = 4; // A click this near to footage goes to it.
const CROWDED = 0.1; // Footage that lies within less of its day than this share is zoomed to.

const date = find("date", HTMLInputElement);
/** @type {Span} */
let shown = site.day;
/** @type {Span | null} The day that the user zoomed in. Any other fits its footage. */
let zoomedDay = null;

/** @param {Span} span */
function zoomTo([from, to]) {
  const length = clamp(to - from, SHORTEST_WINDOW, site.day[1] - site.day[0]);
  const start = clamp((from + to - length) / 2, site.day[0], site.day[1] - length);
  shown = [start, start + length];
}

function fitDay() {
  const times = site.rows.flatMap(({ segments }) =>
    segments.flatMap(([, , ...span]) => [span[0], span[1]]),
  );
  const [from, to] = [
    times.reduce((a, b) => Math.min(a, b), Infinity),
    times.reduce((a, b) => Math.max(a, b), 0),
  ];
  const margin = (to - from) / 8;
  const crowded = times.length && to - from < CROWDED * (site.day[1] - site.day[0]);
  zoomTo(crowded ? [from - margin, to + margin] : site.day);
}

/** @param {string} className @param {Span} span @param {string} text */
function bar(className, span, text) {
  if (span[1] <= shown[0] || span[0] >= shown[1]) return [];
  const title = `${text}, ${span.map(timeOfDay).join(" to ")}`;
  return [placed(element("span", { className, title }), span, shown)];
}

/** @param {CameraDay} row */
function barsOf({ segments, deleted, holds }) {
  /** @type {Span[]} */
  const runs = [];
  for (const [, , start, end] of segments) {
    const last = runs.at(-1);
    if (last && start - last[1] <= SHORTEST_GAP) last[1] = Math.max(last[1], end);
    else runs.push([start, end]);
  }
  const gaps = runs.slice(1).map(([start], at) => /** @type {Span} */ ([runs[at][1], start]));
  return [
    ...runs.flatMap((run) => bar("footage", run, "Footage")),
    ...gaps.flatMap((gap) => bar("gap", gap, "No footage")),
    ...deleted.flatMap((span) => bar("deleted", span, "Deleted by retention")),
    ...segments.flatMap(([, , start, end, growing]) =>
      growing ? bar("growing", [start, end], "Being recorded") : [],
    ),
    ...holds.flatMap(({ span, id, reason }) => bar("hold", span, `Hold ${id}: ${reason}`)),
  ];
}

function drawTicks() {
  const [from, to] = shown;
  const step = TICK_SECONDS.find((seconds) => seconds >= (to - from) / MOST_TICKS) ?? 3600;
  const first = site.day[0] + Math.ceil((from - site.day[0]) / step) * step;
  const ticks = [];
  for (let time = first; time < to - 0.04 * (to - from); time += step) {
    const text = timeOfDay(time).slice(0, step < 60 ? 8 : 5);
    ticks.push(placed(element("span", {}, text), [time, time + step], shown));
  }
  $("day-ticks").replaceChildren(...ticks);
}

function draw() {
  if (!listing.cameras) return;
  if (zoomedDay !== site.day) fitDay();
  if (document.activeElement !== date) date.value = localText(site.day[0]).slice(0, 10);
  if (!$("cameras").children.length) {
    listing.cameras.forEach(({ name }, camera) => {
      const onclick = () => goTo(camera, now() ?? site.day[0]);
      const track = element("div", { className: "track" });
      track.dataset.camera = String(camera);
      $("cameras").append(element("button", { title: name, onclick }, name), track);
    });
  }
  $("cameras")
    .querySelectorAll(".track")
    .forEach((track, camera) => {
      const [row, current] = [site.rows[camera], camera === site.camera];
      const marks = current && site.marks ? bar("marks", site.marks, "Marked") : [];
      const error = row?.error ? [element("em", {}, row.error)] : [];
      track.replaceChildren(...(row ? barsOf(row) : []), ...marks, ...error);
      for (const node of [track, track.previousElementSibling]) {
        if (node) node.ariaCurrent = String(current);
      }
    });
  drawTicks();
  drawPlayhead();
}

function drawPlayhead() {
  const time = listing.cameras ? now() : null;
  $("day-clock").textContent = time === null ? "" : timeOfDay(time);
  $("day-playhead").hidden = time === null || time < shown[0] || time > shown[1];
  $("day-playhead").style.left = `${(100 * ((time ?? 0) - shown[0])) / (shown[1] - shown[0])}%`;
}

const secondsPerPixel = () => (shown[1] - shown[0]) / $("day-ticks").offsetWidth;

/** @param {MouseEvent} event */
function timeAt({ clientX }) {
  const time =
    shown[0] + (clientX - $("day-ticks").getBoundingClientRect().left) * secondsPerPixel();
  return clamp(time, shown[0], shown[1] - 0.001);
}

/** @param {number} camera @param {number} time */
function nearestFootage(camera, time) {
  const reach = REACH_PIXELS * secondsPerPixel();
  const segments = site.rows[camera]?.segments ?? [];
  if (segments.some(([, , start, end]) => start <= time && time < end)) return time;
  const near = segments.find(([, , start, end]) => start - reach <= time && time < end + reach);
  return near ? clamp(time, near[2], Math.max(near[2], near[3] - 1)) : time;
}

/** @type {{ camera: number, time: number, x: number, moved: boolean } | null} */
let drag = null;

$("cameras").onpointerdown = (event) => {
  const camera = dataAt(event, "camera");
  if (event.button || camera === null) return;
  drag = { camera: Number(camera), time: timeAt(event), x: event.clientX, moved: false };
  $("cameras").setPointerCapture(event.pointerId);
};

$("cameras").onpointermove = (event) => {
  if (!drag || !(drag.moved || Math.abs(event.clientX - drag.x) >= DRAG_PIXELS)) return;
  if (!drag.moved && drag.camera !== site.camera) goTo(drag.camera, drag.time);
  drag.moved = true;
  const ends = [drag.time, timeAt(event)];
  site.marks = [Math.floor(Math.min(...ends)), Math.ceil(Math.max(...ends))];
  changed("day");
};

$("cameras").onpointerup = () => {
  if (drag && !drag.moved) goTo(drag.camera, nearestFootage(drag.camera, drag.time));
  drag = null;
};

$("cameras").addEventListener("wheel", (event) => {
  if (dataAt(event, "camera") === null) return;
  const [[from, to], about] = [shown, timeAt(event)];
  const across = event.shiftKey ? event.deltaY || event.deltaX : event.deltaX;
  const scale = Math.max(2 ** (event.deltaY / WHEEL_PIXELS), SHORTEST_WINDOW / (to - from));
  if (event.shiftKey || Math.abs(across) > Math.abs(event.deltaY)) {
    zoomTo([from + across * secondsPerPixel(), to + across * secondsPerPixel()]);
  } else zoomTo([about - (about - from) * scale, about + (to - about) * scale]);
  zoomedDay = site.day;
  event.preventDefault();
  draw();
});

date.onchange = () => {
  const time = new Date(`${date.value}T${timeOfDay(now() ?? site.day[0])}`).getTime() / 1000;
  if (time > 0) goToDay(time);
};

$("zone").textContent = Intl.DateTimeFormat().resolvedOptions().timeZone;
on(["day"], draw);
on(["frame", "playing"], drawPlayhead);
