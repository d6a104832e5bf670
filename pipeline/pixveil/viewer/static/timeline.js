// @ts-check
// Draws the ruler, the people and the damage, for the part of the video that is zoomed to.

import { choose, seek, setWindow } from "./choice.js";
import { isAdding } from "./pointer.js";
import { $, SECOND, clock, dataAt, element, find, tinted } from "./shared.js";
import { nameOf, on, view } from "./state.js";

/** @import { Person, Span } from "./types.js" */

const TICK_SECONDS = [
  0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600,
];
const MOST_TICKS = 10;
const LABEL_SHARE = 0.025; // of the width; a shorter bar has no room for a name
const WHEEL_PIXELS = 300; // of scrolling that double the scale

const scrub = find("scrub", HTMLInputElement);
/** @type {Person[][]} */
let lanes = [];

/** @returns {Span} */
export const visible = () => view.window ?? [0, view.duration || 1];

/** @param {Span} span */
export const isVisible = ([start, end]) => end > visible()[0] && start < visible()[1];

/** @template {HTMLElement} T @param {T} node @param {Span} span @param {Span} whole */
export function placed(node, [start, end], [from, to] = visible()) {
  node.style.left = `${(100 * (Math.max(start, from) - from)) / (to - from)}%`;
  node.style.width = `${(100 * (Math.min(end, to) - Math.max(start, from))) / (to - from)}%`;
  return node;
}

/** @param {MouseEvent} event */
export function timeAt({ clientX }) {
  const [{ left, width }, [from, to]] = [$("rail").getBoundingClientRect(), visible()];
  return Math.round(Math.min(to, from + (to - from) * Math.max(0, (clientX - left) / width)));
}

/** @param {number} factor */
export function zoomTimeline(factor, about = view.player?.time ?? 0) {
  const [from, to] = visible();
  const least = Math.max(1 / factor, SECOND / (to - from));
  setWindow([about - (about - from) * least, about + (to - about) * least]);
}

function drawRuler() {
  const [from, to] = visible();
  const most = (to - from) / SECOND / MOST_TICKS;
  const step = SECOND * (TICK_SECONDS.find((seconds) => seconds >= most) ?? Math.ceil(most));
  const ticks = [];
  for (let time = Math.ceil(from / step) * step; time < to - 0.04 * (to - from); time += step) {
    ticks.push(placed(element("span", {}, clock(time, +(step < SECOND))), [time, time + step]));
  }
  $("ticks").replaceChildren(...ticks);
  Object.assign(scrub, { min: Math.floor(from / 1000), max: Math.ceil(to / 1000) });
  $("overview").classList.toggle("zoomed", !!view.window);
  placed($("overview-part"), [from, to], [0, view.duration || 1]);
  const gaps = [...(view.survey?.gaps ?? []), ...view.failures].filter(isVisible);
  $("gaps").replaceChildren(...gaps.map((gap) => placed(element("span"), gap)));
}

/** Each person takes the first lane that is free when they appear. */
function packLanes() {
  /** @type {number[]} */
  const free = [];
  lanes = [];
  for (const person of view.people.values()) {
    let at = free.findIndex((time) => time <= person.spans[0][0]);
    if (at < 0) at = lanes.push([]) - 1;
    lanes[at].push(person);
    free[at] = person.spans[person.spans.length - 1][1] + view.duration / 1000;
  }
}

/** @param {Person[]} people */
function laneOf(people) {
  const [from, to] = visible();
  const bars = people.flatMap(({ id, name, spans }) =>
    spans.filter(isVisible).map((span) => {
      const text = span[1] - span[0] >= LABEL_SHARE * (to - from) ? name || String(id) : "";
      const bar = element("span", { className: "bar", title: nameOf(id) }, text);
      bar.classList.toggle("chosen", view.chosen.has(id));
      return placed(tinted(bar, id), span);
    }),
  );
  return bars.length ? [element("div", { className: "lane" }, ...bars)] : [];
}

/** Whoever is chosen moves to the top. */
function drawLanes() {
  const chosen = [...view.chosen].flatMap((id) => view.people.get(id) ?? []).map((one) => [one]);
  const others = lanes.map((lane) => lane.filter(({ id }) => !view.chosen.has(id)));
  $("lanes").replaceChildren(...[...chosen, ...others].flatMap(laneOf));
  $("range").hidden = !(view.marks && isVisible(view.marks));
  if (view.marks) placed($("range"), view.marks);
}

let lastTime = 0;

/** The window moves on when the playhead leaves it, but can be moved away from the playhead. */
function drawPlayhead() {
  const [time, [from, to]] = [view.player?.time ?? 0, visible()];
  const [moved, outside] = [time !== lastTime, time < from || time > to];
  lastTime = time;
  const rounded = time < from && (view.shot?.end ?? 0) > from; // Its frame began a little earlier.
  if (view.window && moved && outside && !rounded) {
    return setWindow([time - 0.1 * (to - from), time + 0.9 * (to - from)]);
  }
  const share = `${(100 * Math.max(0, time - from)) / (to - from)}%`;
  $("playhead").hidden = outside && !rounded;
  $("playhead").style.left = share;
  $("rail").style.setProperty("--at", share);
  Object.assign(scrub, { value: time / 1000, ariaValueText: clock(time, 2) });
}

on(["draft"], packLanes);
on(["window", "survey"], drawRuler);
on(["window", "survey", "choice"], drawLanes);
on(["window", "survey", "frame", "playing"], drawPlayhead);

scrub.oninput = () => seek(1000 * scrub.valueAsNumber);

$("lanes").onpointerdown = (event) => {
  if (event.button || event.offsetX > $("lanes").clientWidth) return;
  const [person, time] = [dataAt(event, "person"), timeAt(event)];
  seek(time);
  if (person === null || (view.chosen.has(+person) && !isAdding(event))) return;
  choose(+person, { add: isAdding(event) });
  $("lanes").scrollTop = 0;
};

$("overview").onpointerdown = $("overview").onpointermove = (event) => {
  if (!(event.buttons & 1) || !view.window) return;
  $("overview").setPointerCapture(event.pointerId);
  const { left, width } = $("overview").getBoundingClientRect();
  const [middle, half] = [
    (view.duration * (event.clientX - left)) / width,
    (view.window[1] - view.window[0]) / 2,
  ];
  setWindow([middle - half, middle + half]);
};

$("timeline").addEventListener("wheel", (event) => {
  const [from, to] = visible();
  const across = event.shiftKey ? event.deltaY || event.deltaX : event.deltaX;
  const scrolls =
    event.target instanceof Node && $("lanes").contains(event.target) && !event.ctrlKey;
  if (event.shiftKey || Math.abs(across) > Math.abs(event.deltaY)) {
    const by = ((to - from) * across) / $("rail").offsetWidth;
    setWindow([from + by, to + by]);
  } else if (scrolls) return;
  else zoomTimeline(2 ** (-event.deltaY / WHEEL_PIXELS), timeAt(event));
  event.preventDefault();
});
