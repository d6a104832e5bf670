// @ts-check
// Opens a file, and draws what is said of it as a whole: its name, its check and its clock.

import { setShow } from "./choice.js";
import { watch } from "./draft.js";
import { Player } from "./player.js";
import { $, SECOND, clock, explain, find, json, percent, sleep } from "./shared.js";
import { blank, drawFrame } from "./stage.js";
import { View, changed, listing, reset, view } from "./state.js";

/** @import { Facts, Shot, Survey } from "./types.js" */

const POLL_MS = 400;
const PAUSE_MS = 500;

/** @param {unknown} error */
export const fail = (error) => blank("failed", ...explain(error));

/**
 * @param {number} file
 * @param {number} time
 * @param {{ playing?: boolean, everyone?: boolean, seamless?: boolean }} manner With `seamless`,
 *   the last picture stays until the first new one comes.
 */
export async function open(file, time = 0, { playing, everyone, seamless } = {}) {
  if (!(file in listing.names)) return;
  const opened = reset(file);
  $("name").textContent = listing.names[file];
  $("file-list").querySelector("[aria-current]")?.removeAttribute("aria-current");
  const listed = $("file-list").querySelector(`[data-file="${file}"]`);
  listed?.setAttribute("aria-current", "true");
  listed?.scrollIntoView({ block: "nearest" });
  for (const id of ["facts", "clock", "frame", "verdict", "saved"]) $(id).replaceChildren();
  $("damage").hidden = $("cautions").hidden = $("toast").hidden = true;
  $("verdict").dataset.state = "";
  $("screen").ariaBusy = "false";
  if (seamless) $("boxes").replaceChildren();
  else {
    document.body.dataset.kind = "none";
    blank("waiting", "Opening…");
  }
  changed("file");
  try {
    /** @type {Facts} */
    const facts = await json(opened.path);
    if (view !== opened) return;
    view.facts = facts;
    document.body.dataset.kind = facts.video ? "video" : "picture";
    const size = `${facts.width}×${facts.height}`;
    $("facts").textContent = [facts.mode ?? "not protected yet", facts.cipher, size]
      .filter(Boolean)
      .join(" · ");
    view.player = new Player(view.path, {
      draw,
      busy: (busy) => ($("screen").ariaBusy = String(busy)),
      changed: () => changed("playing"),
      ended: () => changed("ended"),
      fail,
    });
    view.player.speed = Number(find("speed", HTMLSelectElement).value);
    setShow(listing.job === "review" || everyone ? "everyone" : "nobody");
    view.player.seek(time);
    if (playing) view.player.toggle();
    await Promise.all([check(opened), untilPaused(opened).then(() => watch(opened))]);
  } catch (error) {
    if (view === opened) fail(error);
  }
}

/** In a site, the search for people waits for a pause: it would slow playback. @param {View} opened */
async function untilPaused(opened) {
  if (!listing.cameras) return;
  do await sleep(PAUSE_MS);
  while (view === opened && opened.player?.playing);
}

/** @param {import("./player.js").Fetched} frame */
function draw(frame) {
  const shot = (view.shot = frame.shot);
  drawFrame(frame);
  if (shot.show === "all" && !view.pictures) view.pictures = true;
  else for (const id of shot.show.match(/\d+/g) ?? []) view.seen.add(Number(id));
  // The length that the file states counts only until the check has found the true one.
  const stated = view.survey?.done && !view.survey.damage ? 0 : shot.duration;
  const before = view.duration;
  view.duration = Math.max(view.duration, stated, shot.end);
  if (shot.failed) noteFailure(shot);
  $("clock").textContent = `${clock(shot.start, 2)} / ${clock(view.duration, 2)}`;
  $("frame").textContent = shot.failed ? "" : `frame ${shot.number}`;
  if (shot.failed || view.duration !== before) changed("survey");
  changed("frame");
}

/** Damage to a sealed original has no time until a frame is tried. @param {Shot} shot */
function noteFailure({ start, end }) {
  const near = view.failures.find(([from, to]) => start <= to && from <= end);
  if (near) near.splice(0, 2, Math.min(near[0], start), Math.max(near[1], end));
  else view.failures.push([start, end]);
}

/** @param {View} opened */
async function check(opened) {
  while (view === opened && !opened.survey?.done) {
    if (opened.survey) await sleep(POLL_MS);
    const survey = view === opened && (await json(`${opened.path}/survey`));
    if (view === opened) takeSurvey(survey);
  }
}

/** @param {Survey} survey */
function takeSurvey(survey) {
  view.survey = survey;
  const passed = survey.done && !survey.damage;
  view.duration = passed ? survey.reached : Math.max(view.duration, survey.reached);
  if (survey.damage) view.duration = Math.max(view.duration, view.shot?.duration ?? 0);
  if (survey.done && survey.damage && view.duration > survey.reached + SECOND / 100) {
    survey.gaps.push([survey.reached, view.duration]);
  }
  const checking = `Verifying${percent(survey.progress)}`;
  $("verdict").dataset.state = survey.damage ? "damaged" : passed ? "verified" : "checking";
  $("verdict").textContent = survey.damage ? "Damaged" : passed ? "Verified" : checking;
  $("damage").hidden = !survey.damage;
  $("damage").textContent = `Damaged: ${survey.damage}. Only what passes its check is shown.`;
  $("cautions").hidden = !survey.cautions.length;
  $("cautions").textContent = `Note: ${survey.cautions.join("; ")}.`;
  changed("survey");
}
