// Draws the ruler, the tracks and the damage. Positions are shares of the duration.

import { $, SECOND, clock, element, tinted } from "./shared.js";

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600];
const MOST_TICKS = 10;
const LABEL_SHARE = 0.025; // of the width; a shorter bar has no room for its number

function placed(node, [start, end], duration) {
  node.style.left = `${(100 * start) / duration}%`;
  node.style.width = `${(100 * (Math.min(end, duration) - start)) / duration}%`;
  return node;
}

export function drawRuler(duration) {
  const most = duration / SECOND / MOST_TICKS;
  const step = SECOND * (TICK_SECONDS.find((seconds) => seconds >= most) ?? Math.ceil(most));
  const ticks = [];
  for (let time = 0; time < 0.96 * duration; time += step) {
    ticks.push(placed(element("span", {}, clock(time)), [time, time + step], duration));
  }
  $("ticks").replaceChildren(...ticks);
  $("scrub").max = Math.ceil(duration / 1000);
}

/** Each track takes the first lane that is free when it appears. */
export function drawTracks(tracks, duration) {
  const lanes = [];
  for (const { track, label, spans } of tracks.toSorted((a, b) => a.spans[0][0] - b.spans[0][0])) {
    let lane = lanes.find(({ free }) => free <= spans[0][0]);
    if (!lane) lanes.push((lane = { node: element("div", { className: "lane" }) }));
    lane.free = spans.at(-1)[1] + duration / 400;
    for (const span of spans) {
      const text = span[1] - span[0] >= LABEL_SHARE * duration ? track : "";
      const bar = element("span", { className: "bar", title: `${label} ${track}` }, text);
      lane.node.append(placed(tinted(bar, track), span, duration));
    }
  }
  $("lanes").replaceChildren(...lanes.map(({ node }) => node));
}

export function drawGaps(gaps, duration) {
  $("gaps").replaceChildren(...gaps.map((gap) => placed(element("span"), gap, duration)));
}

export function drawRange(range, duration) {
  $("range").hidden = !range;
  if (range) placed($("range"), range, duration);
}

export function drawPlayhead(time, duration) {
  $("timeline").style.setProperty("--at", Math.min(1, time / duration));
  $("scrub").value = time / 1000;
  $("scrub").ariaValueText = clock(time, 2);
}
