// Joins the player, the timeline and the list of people, for one file at a time.

import { offerExport } from "./export.js";
import { Player } from "./player.js";
import { $, SECOND, clock, element, json, sleep, tinted } from "./shared.js";
import * as timeline from "./timeline.js";

const POLL_MS = 400;
const UNSEARCHED = "not searched"; // the label that the server gives such a frame
const JUMP = 5 * SECOND;
const LONGEST_WAIT_MS = 250; // for a frame without people who were just hidden

let names = [];
let view = null; // all that belongs to the open file

async function open(file) {
  if (!(file in names)) return;
  view?.player?.close();
  const opened = { file, show: "nobody", chosen: new Set(), tracks: [], gaps: [], seen: [] };
  view = Object.assign(opened, { duration: 0, marks: null, survey: null, player: null });
  $("name").textContent = names[file];
  $("file-list").querySelector("[aria-current]")?.removeAttribute("aria-current");
  $("file-list").children[file].ariaCurrent = "true";
  for (const id of ["facts", "clock", "frame", "verdict", "people", "count", "people-hint"]) {
    $(id).replaceChildren();
  }
  $("damage").hidden = true;
  $("verdict").dataset.state = "";
  document.body.dataset.kind = "none";
  document.body.classList.remove("playing");
  blank("waiting", "Opening…");
  drawChoice();
  try {
    const facts = await json(`files/${file}`);
    if (view !== opened) return;
    view.facts = facts;
    document.body.dataset.kind = facts.video ? "video" : "picture";
    $("facts").textContent = `${facts.mode} · ${facts.cipher} · ${facts.width}×${facts.height}`;
    view.player = new Player(file, { draw, changed: drawPlaying, fail });
    view.player.speed = Number($("speed").value);
    view.player.seek(0);
    drawChoice();
    while (!opened.survey?.done) {
      if (opened.survey) await sleep(POLL_MS);
      const survey = view === opened && (await json(`files/${file}/survey`));
      if (view !== opened) return;
      takeSurvey(survey);
    }
  } catch (error) {
    if (view === opened) fail(error);
  }
}

function blank(kind, headline = "", detail = "") {
  $("picture").width = 0; // Drops the pixels, and not only the sight of them.
  $("boxes").replaceChildren();
  Object.assign($("notice"), { hidden: false, className: kind });
  $("notice").children[0].textContent = headline;
  $("notice").children[1].textContent = detail;
}

function fail(error) {
  blank("failed", error.message, error.hint ?? "");
}

function draw(shot, bitmap) {
  const { width, height } = view.facts;
  if (shot.failed) {
    const detail = "It was altered or is missing, so none of it is shown.";
    blank("failed", `This ${view.facts.video ? "frame" : "picture"} failed its check`, detail);
    noteFailure(shot);
  } else {
    const canvas = $("picture");
    const size = [bitmap.displayWidth ?? bitmap.width, bitmap.displayHeight ?? bitmap.height];
    if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
    canvas.getContext("2d").drawImage(bitmap, 0, 0);
    $("screen").style.setProperty("--ratio", (width * shot.aspect) / height);
    $("notice").hidden = true;
    drawBoxes(shot.regions, width, height);
  }
  // The length that the file states counts only until the survey has found the true one.
  const stated = view.survey?.done && !view.survey.damage ? 0 : shot.duration;
  setDuration(Math.max(view.duration, stated, shot.end));
  $("clock").textContent = `${clock(shot.start, 2)} / ${clock(view.duration, 2)}`;
  $("frame").textContent = shot.failed ? "" : `frame ${shot.number}`;
  timeline.drawPlayhead(view.player.time, view.duration);
  const { start, show, failed, number = "" } = shot;
  Object.assign($("screen").dataset, { file: view.file, start, show, failed, number });
}

function drawBoxes(regions, width, height) {
  const area = ([left, top, right, bottom]) => (right - left) * (bottom - top);
  // Small boxes lie on top, so that each one can be clicked.
  const boxes = regions.toSorted((a, b) => area(b) - area(a));
  $("boxes").replaceChildren(
    ...boxes.map(([left, top, right, bottom, track, label]) => {
      const box = element("div", { className: "box" });
      box.style.inset = [top / height, 1 - right / width, 1 - bottom / height, left / width]
        .map((share) => `${100 * share}%`)
        .join(" ");
      if (label === UNSEARCHED) {
        const textContent = "This frame was not searched for people, so all of it is covered.";
        return Object.assign(box, { className: "box whole", textContent });
      }
      if (track < 0) return Object.assign(box, { title: `${label}, with no track` });
      box.append(element("span", {}, track));
      box.classList.toggle("chosen", view.chosen.has(track));
      box.classList.toggle("at-top", top < 0.04 * height);
      return tinted(box, track);
    }),
  );
}

/** Damage to a sealed original has no time until a frame is tried. */
function noteFailure({ start, end }) {
  const near = view.seen.find(([from, to]) => start <= to && from <= end);
  if (near) near.splice(0, 2, Math.min(near[0], start), Math.max(near[1], end));
  else view.seen.push([start, end]);
  timeline.drawGaps([...view.gaps, ...view.seen], view.duration || end);
}

function setDuration(duration) {
  if (duration === view.duration) return;
  view.duration = duration;
  drawTimeline();
}

function drawTimeline() {
  const duration = view.duration || 1;
  timeline.drawRuler(duration);
  timeline.drawTracks(view.tracks, duration);
  timeline.drawGaps([...view.gaps, ...view.seen], duration);
  timeline.drawPlayhead(view.player.time, duration);
  drawChoice();
}

function takeSurvey(survey) {
  Object.assign(view, { survey, tracks: survey.tracks, gaps: survey.gaps });
  const passed = survey.done && !survey.damage;
  view.duration = passed ? survey.reached : Math.max(view.duration, survey.reached);
  if (survey.damage) view.duration = Math.max(view.duration, view.player.shot?.duration ?? 0);
  if (survey.done && survey.damage && view.duration > survey.reached + SECOND / 100) {
    view.gaps.push([survey.reached, view.duration]);
  }
  const checking = `Verifying ${Math.floor(100 * survey.progress)}%`;
  $("verdict").dataset.state = survey.damage ? "damaged" : passed ? "verified" : "checking";
  $("verdict").textContent = survey.damage ? "Damaged" : passed ? "Verified" : checking;
  $("damage").hidden = !survey.damage;
  $("damage").textContent = `Damaged: ${survey.damage}. Only what passes its check is shown.`;
  drawPeople();
  drawTimeline();
}

/** Rows are kept as the survey goes on, and with them the keyboard's focus. */
function drawPeople() {
  const list = $("people");
  view.tracks.forEach(({ track, label, spans }, place) => {
    let row = list.children[place];
    if (row?.dataset.track !== String(track)) {
      const box = element("input", { type: "checkbox" });
      box.onchange = () => choose(track, { add: true, go: true });
      const name = element("span", { className: "label" }, `${label} ${track}`);
      const made = element("label", {}, box, name, element("span", { className: "quiet" }));
      row = list.insertBefore(tinted(made, track), row ?? null);
    }
    const times = `${clock(spans[0][0])}–${clock(spans.at(-1)[1])}`;
    row.lastChild.textContent = view.facts.video ? times : "";
  });
  $("count").textContent = view.tracks.length || "";
  let hint = view.survey.done ? "This file has no tracks." : "Looking through the file…";
  if (view.tracks.length) hint = "Click someone to reveal only them. Shift-click adds more.";
  if (!view.facts.has_tracks) hint = "This mode encrypts every pixel, and has no tracks.";
  $("people-hint").textContent = hint;
}

function choose(track, { add = false, go = false } = {}) {
  const { chosen, player } = view;
  const alone = view.show === "chosen" && chosen.size === 1;
  const drop = chosen.has(track) && (add || alone);
  if (!add) chosen.clear();
  if (drop) chosen.delete(track);
  else chosen.add(track);
  const spans = view.tracks.find((known) => known.track === track)?.spans;
  const present = spans?.some(([from, to]) => from <= player.time && player.time < to);
  setShow(chosen.size ? "chosen" : "nobody");
  if (go && !drop && spans && !present) player.seek(spans[0][0]);
}

function chooseNext(direction) {
  const numbers = view.tracks.map(({ track }) => track);
  const at = numbers.indexOf([...view.chosen].at(-1));
  const next = numbers.at(at < 0 ? Math.min(0, direction) : (at + direction) % numbers.length);
  view.chosen.clear();
  if (next !== undefined) choose(next, { go: true });
}

const chosenTracks = () => [...view.chosen].sort((a, b) => a - b);

function setShow(show) {
  if (show === "chosen" && !view.chosen.size) return;
  const { player } = view;
  const asked = { nobody: "", chosen: chosenTracks().join(","), everyone: "all" }[show];
  view.show = show;
  view.asked = player.show = asked;
  drawChoice();
  sleep(LONGEST_WAIT_MS).then(() => {
    const stale = view.player === player && player.shot?.show && player.shot.show !== view.asked;
    if (stale && $("notice").hidden) blank("waiting");
  });
}

function drawChoice() {
  for (const show of ["nobody", "chosen", "everyone"]) {
    $(`show-${show}`).ariaPressed = view.show === show;
    $(`show-${show}`).disabled = !view.player || (show === "chosen" && !view.chosen.size);
  }
  for (const node of document.querySelectorAll("[data-track]")) {
    const chosen = view.chosen.has(Number(node.dataset.track));
    node.classList.toggle("chosen", chosen);
    if (node.control) node.control.checked = chosen;
  }
  document.body.dataset.show = view.show;
  $("export-open").disabled = !view.chosen.size;
  timeline.drawRange(view.marks, view.duration);
}

function drawPlaying() {
  document.body.classList.toggle("playing", view.player.playing);
  $("play").ariaLabel = view.player.playing ? "Pause" : "Play";
}

function seek(time) {
  view.player.seek(Math.min(time, view.duration));
  timeline.drawPlayhead(view.player.time, view.duration);
}

function mark(side) {
  const { shot } = view.player;
  if (!shot || !view.facts.video) return;
  const [from, to] = view.marks ?? [0, view.duration];
  if (side === "in") view.marks = [shot.start, to > shot.start ? to : view.duration];
  else view.marks = [from < shot.end ? from : 0, shot.end];
  drawChoice();
}

function reset() {
  view.chosen.clear();
  view.marks = null;
  setShow("nobody");
}

function exportChosen() {
  if (!view.chosen.size) return;
  const spans = view.tracks.filter(({ track }) => view.chosen.has(track)).flatMap((t) => t.spans);
  const known = view.survey?.done && spans.length;
  const present = known ? [Math.min(...spans.flat()), Math.max(...spans.flat())] : null;
  const { file, facts, marks: marked } = view;
  offerExport({ file, video: facts.video, tracks: chosenTracks(), marked, present });
}

const move = (direction, far) =>
  far ? seek(view.player.time + direction * JUMP) : view.player.step(direction);

const ANY_TIME = {
  "?": () => $("help").showModal(),
  "[": () => open(view.file - 1),
  "]": () => open(view.file + 1),
};
const WITH_A_FILE = {
  " ": () => view.player.toggle(),
  k: () => view.player.toggle(),
  arrowleft: (shift) => move(-1, shift),
  arrowright: (shift) => move(1, shift),
  home: () => seek(0),
  end: () => seek(view.duration),
  p: () => setShow("nobody"),
  c: () => setShow("chosen"),
  a: () => setShow("everyone"),
  n: (shift) => chooseNext(shift ? -1 : 1),
  escape: reset,
  i: () => mark("in"),
  o: () => mark("out"),
  e: exportChosen,
  b: () => $("boxes").classList.toggle("plain"),
};

// After a click, Space should play, and not press the same control again. The focus is dropped by
// the next key, since a timer that the click sets can run later than that.
let clicked = false;
document.addEventListener("pointerup", ({ target }) => (clicked = !target.closest("select")));

document.onkeydown = (event) => {
  const inDialog = document.querySelector("dialog[open]");
  if (clicked && !inDialog) document.activeElement.blur();
  clicked = false;
  const key = event.key.toLowerCase();
  const action = ANY_TIME[key] ?? (view?.player && WITH_A_FILE[key]);
  // Some layouts type brackets with AltGr, which arrives as Ctrl and Alt together.
  const modified = event.metaKey || event.ctrlKey !== event.altKey;
  const taken = key === " " && document.activeElement.matches("button, select, [type=checkbox]");
  if (!action || modified || taken || inDialog) return;
  event.preventDefault();
  action(event.shiftKey);
};

const trackAt = ({ target }) => target.closest("[data-track]")?.dataset.track;
const adding = (event) => event.shiftKey || event.ctrlKey || event.metaKey;

// On `pointerdown`, because while playing a box is replaced before a click could finish.
$("boxes").onpointerdown = (event) => {
  if (trackAt(event) && !event.button) choose(Number(trackAt(event)), { add: adding(event) });
};
$("lanes").onpointerdown = (event) => {
  if (event.button || event.offsetX > $("lanes").clientWidth) return;
  const { left, width } = $("rail").getBoundingClientRect();
  if (trackAt(event)) choose(Number(trackAt(event)), { add: adding(event) });
  seek((view.duration * (event.clientX - left)) / width);
};
$("scrub").oninput = () => seek(1000 * $("scrub").value);
$("play").onclick = () => view.player.toggle();
$("back").onclick = () => move(-1);
$("forward").onclick = () => move(1);
$("speed").onchange = () => (view.player.speed = Number($("speed").value));
$("export-open").onclick = exportChosen;
$("help-open").onclick = ANY_TIME["?"];
for (const show of ["nobody", "chosen", "everyone"]) {
  $(`show-${show}`).onclick = () => setShow(show);
}

try {
  const library = await json("files");
  names = library.names;
  $("export-folder").textContent = library.exports;
  $("export-reason").value = library.reason ?? "";
  $("files").hidden = names.length < 2;
  names.forEach((name, file) => {
    $("file-list").append(element("button", { title: name, onclick: () => open(file) }, name));
  });
  open(0);
} catch (error) {
  fail(error);
}
