// @ts-check
// The last step: an export, or in a review the command to run. The page never holds a file.

import { settled } from "./draft.js";
import { moments } from "./queue.js";
import {
  $,
  clock,
  counted,
  element,
  explain,
  find,
  json,
  post,
  sentence,
  sleep,
} from "./shared.js";
import { changed, extentOf, listing, nameOf, view } from "./state.js";

const POLL_MS = 200;
const VIDEO_FORMATS = { ".mp4": "MP4, plays anywhere", ".mkv": "Matroska, exact pixels" };
const PICTURE_FORMATS = { ".png": "PNG, exact pixels", ".jpg": "JPEG, smaller" };

const dialog = find("export", HTMLDialogElement);
/** @param {string} name */
const menu = (name) => find(`export-${name}`, HTMLSelectElement);
/** @param {string | number} value @param {string} text */
const option = (value, text) => element("option", { value: String(value) }, text);

/** @typedef {() => { path: string, body: object }} Request What the dialog's fields ask for. */

/** @type {Request} */
let request = () => ({ path: "", body: {} });
let writing = false;

function unsettled() {
  const left = (listing.job === "view" ? moments() : (view.draft?.queue ?? [])).length;
  return left
    ? `${counted(left, "moment")} in the queue ${left > 1 ? "are" : "is"} not settled.`
    : "";
}

export async function finish() {
  await settled();
  if (listing.job === "view") return offerExport();
  $("finish-command").textContent = (await json("files")).next_command;
  $("finish-left").textContent = view.work?.following
    ? "A box is still being followed."
    : unsettled();
  $("finish-copy").textContent = "Copy";
  find("finish", HTMLDialogElement).showModal();
}

function offerExport() {
  view.moment = null; // The frame behind the dialog then shows only who is exported.
  changed("choice");
  if (!writing) {
    const [people, video] = [[...view.chosen].sort((a, b) => a - b), view.facts?.video];
    const named = Object.entries({
      "Between the marks": view.marks,
      "While they appear": extentOf(people),
    });
    const ranges = named.flatMap(([name, span]) => (video && span ? [{ name, span }] : []));
    const { path } = view;
    request = () => {
      const [start, end] = ranges[Number(menu("time").value)]?.span ?? [null, null];
      return { path, body: { people, start, end, sound: !!menu("sound").value } };
    };
    const times = ranges.map(
      ({ name, span }) => `${name}, ${span.map((t) => clock(t, 1)).join(" to ")}`,
    );
    menu("time").replaceChildren(
      ...[...times, "The whole video"].map((text, at) => option(at, text)),
    );
    prepare("file", `Export ${people.map(nameOf).join(", ")}`, !!video);
    offerSound();
    report("unsettled", unsettled());
  }
  dialog.showModal();
}

/** @param {string} title @param {Request} asks @param {() => void} fill Sets the span's fields. */
export function offerSpan(title, asks, fill) {
  if (!writing) {
    request = asks;
    prepare("span", title, true);
    fill();
    report("", "");
  }
  dialog.showModal();
}

/** @param {"file" | "span"} kind @param {string} title @param {boolean} video */
function prepare(kind, title, video) {
  dialog.dataset.of = kind;
  find("span-fields", HTMLFieldSetElement).disabled = kind === "file";
  $("export-title").textContent = title;
  const formats = Object.entries(video ? VIDEO_FORMATS : PICTURE_FORMATS);
  menu("format").replaceChildren(...formats.map(([suffix, text]) => option(suffix, text)));
}

function offerSound() {
  const [task, muted] = [view.work?.tasks.sound, view.draft?.muted.length];
  const keep = muted ? `Keep it, but for ${counted(muted, "muted span")}` : "Keep all of it";
  const has = view.work?.has_sound || (task && !task.done);
  menu("sound").replaceChildren(...(has ? [option("keep", keep)] : []), option("", "Leave it out"));
  $("export-sound-row").hidden = !has;
}

/** @param {string} outcome @param {string} text */
export function report(outcome, text) {
  $("export-result").dataset.outcome = outcome;
  $("export-result").textContent = text;
  $("export-close").className = outcome === "saved" ? "primary" : "";
  $("export-start").className = outcome === "saved" ? "" : "primary";
}

/** @param {boolean} value */
function setWriting(value) {
  writing = find("export-start", HTMLButtonElement).disabled = value;
  $("export-progress").hidden = !value;
  $("export-close").textContent = value ? "Cancel" : "Close";
}

async function write() {
  const reason = find("export-reason", HTMLInputElement).value || null;
  const { path, body } = request();
  let state = await post(`${path}/export`, { ...body, suffix: menu("format").value, reason });
  while (!state.written && !state.error) {
    find("export-progress", HTMLProgressElement).value = state.progress;
    await sleep(POLL_MS);
    state = await json("export");
  }
  if (state.error) return report("failed", `Nothing was saved: ${state.error}`);
  const lines = [`Saved ${state.path}`];
  if (state.report) lines.push(`Its report is ${state.report}`);
  lines.push(...state.warnings.map(sentence));
  if (state.damage) lines.push(`The file is damaged: ${state.damage}.`);
  if (state.gaps.length) lines.push(`Left out: ${state.gaps.join(", ")}.`);
  report(state.damage ? "damaged" : "saved", lines.join("\n"));
}

$("export-form").onsubmit = async (event) => {
  event.preventDefault();
  report("", "");
  setWriting(true);
  await write().catch((error) => {
    report("failed", `Nothing was saved: ${explain(error).filter(Boolean).join("; ")}`);
  });
  setWriting(false);
  if (!dialog.open) dialog.showModal();
  $("export-close").focus();
};

$("export-close").onclick = () => {
  if (writing) json("export", { method: "DELETE" }).catch(() => {});
  else dialog.close();
};

$("finish-copy").onclick = async () => {
  await navigator.clipboard.writeText($("finish-command").textContent ?? "");
  $("finish-copy").textContent = "Copied";
};
