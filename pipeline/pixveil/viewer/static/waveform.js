// @ts-check
// Draws the sound and its muted spans. A drag across it marks a span.

import { seek } from "./choice.js";
import { $, SECOND, bytes, element, find, percent } from "./shared.js";
import { View, changed, on, view } from "./state.js";
import { isVisible, placed, timeAt, visible } from "./timeline.js";

/** @import { Muted, Span } from "./types.js" */

const PEAK = SECOND / 100; // the time that each of the server's peaks stands for
const DRAG_PIXELS = 3;

const canvas = find("wave", HTMLCanvasElement);
/** @type {WeakMap<View, Uint8Array>} */
const loaded = new WeakMap();

/** @param {Muted} muted @returns {Span} */
const spanOf = ({ start, end }) => [Math.round(start * SECOND), Math.round(end * SECOND)];

async function load() {
  const [opened, task] = [view, view.work?.tasks.sound];
  const reading = task && !task.done && task.progress !== null;
  $("sound").hidden = !(opened.work?.has_sound || reading || task?.error);
  if (!opened.work?.has_sound || loaded.has(opened)) return;
  loaded.set(opened, new Uint8Array());
  loaded.set(opened, new Uint8Array(await bytes(`${opened.path}/waveform`)));
  drawWave();
}

function drawWave() {
  const [[from, to], peaks] = [visible(), loaded.get(view) ?? []];
  const width = (canvas.width = Math.round(canvas.clientWidth * devicePixelRatio));
  const height = (canvas.height = Math.round(canvas.clientHeight * devicePixelRatio));
  const context = canvas.getContext("2d");
  if (!context || !peaks.length) return;
  context.fillStyle = getComputedStyle(canvas).color;
  const peakAt = (/** @type {number} */ x) => Math.floor((from + ((to - from) * x) / width) / PEAK);
  for (let x = 0; x < width; x++) {
    let loudest = peaks[peakAt(x)] ?? 0;
    for (let at = peakAt(x), end = peakAt(x + 1); at < end; at++) {
      if (peaks[at] > loudest) loudest = peaks[at];
    }
    const bar = Math.max(1, (loudest / 255) ** 2 * height);
    context.fillRect(x, (height - bar) / 2, 1, bar);
  }
}

function drawMuted() {
  const spans = (view.draft?.muted ?? []).filter((muted) => isVisible(spanOf(muted)));
  const nodes = spans.map((muted) => {
    const text = muted.kind === "mute" ? "Muted" : "Bleep";
    return placed(element("span", { className: muted.kind }, text), spanOf(muted));
  });
  $("muted").replaceChildren(...nodes);
}

function drawNote() {
  const task = view.work?.tasks.sound;
  let note =
    view.marks || view.draft?.muted.length ? "" : "Drag across the sound to mute or bleep it";
  if (task && !task.done) note = `Reading the sound…${percent(task.progress)}`;
  $("wave-note").textContent = task?.error ? `The sound cannot be read: ${task.error}` : note;
}

/** The buttons stand beside the marked span, on the side that has more room. */
function drawTools() {
  const [tools, marks, [from, to]] = [$("sound-tools"), view.marks, visible()];
  tools.hidden = !marks;
  if (!marks) return;
  const [start, end] = marks.map((time) => (100 * (time - from)) / (to - from));
  const beside = (/** @type {number} */ share) => `clamp(4px, ${share}% + 6px, 100% - 220px)`;
  tools.style.left = start < 100 - end ? beside(end) : "";
  tools.style.right = start < 100 - end ? "" : beside(100 - start);
}

on(["work"], load);
on(["work", "choice"], drawNote);
on(["window", "choice"], drawTools);
on(["window", "survey"], drawWave);
on(["window", "survey", "draft"], drawMuted);
new ResizeObserver(drawWave).observe(canvas);

// A click on a muted span marks it, so that it can be restored.
$("sound").onpointerdown = (down) => {
  if (down.button || down.target instanceof HTMLButtonElement) return;
  const [strip, start] = [$("sound"), timeAt(down)];
  const spans = (view.draft?.muted ?? []).map(spanOf);
  view.marks = spans.find(([from, to]) => from <= start && start < to) ?? null;
  changed("choice");
  strip.setPointerCapture(down.pointerId);
  strip.onpointermove = (move) => {
    if (Math.abs(move.clientX - down.clientX) < DRAG_PIXELS) return;
    view.marks = [Math.min(start, timeAt(move)), Math.max(start, timeAt(move))];
    placed($("range"), view.marks).hidden = false;
  };
  strip.onlostpointercapture = () => {
    strip.onpointermove = strip.onlostpointercapture = null;
    seek(view.marks?.[0] ?? start);
    changed("choice");
  };
};
