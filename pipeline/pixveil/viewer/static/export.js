// The export dialog. The server writes the file; the page never holds it.

import { $, clock, element, json, sleep } from "./shared.js";

const POLL_MS = 200;
const VIDEO_FORMATS = { ".mp4": "MP4, plays anywhere", ".mkv": "Matroska, exact pixels" };
const PICTURE_FORMATS = { ".png": "PNG, exact pixels", ".jpg": "JPEG, smaller" };

let offered = null;
let writing = false;

const option = (value, text) => element("option", { value }, text);

/** `marked` and `present` are ranges of time, or null. */
export function offerExport({ file, video, tracks, marked, present }) {
  if (!writing) {
    const ranges = [
      ["Between the marks", marked],
      ["While they appear", present],
    ].filter(([, range]) => video && range);
    offered = { file, tracks, ranges: [...ranges.map(([, range]) => range), [null, null]] };
    const named = ranges.map(([name, [from, to]]) => `${name}, ${clock(from, 1)} to ${clock(to, 1)}`);
    const formats = Object.entries(video ? VIDEO_FORMATS : PICTURE_FORMATS);
    $("export-time").replaceChildren(...[...named, "The whole video"].map((n, i) => option(i, n)));
    $("export-format").replaceChildren(...formats.map((format) => option(...format)));
    $("export-title").textContent = `Export track${tracks.length > 1 ? "s" : ""} ${tracks.join(", ")}`;
    report("", "");
  }
  $("export").showModal();
}

function report(outcome, text) {
  $("export-result").dataset.outcome = outcome;
  $("export-result").textContent = text;
}

function setWriting(value) {
  writing = $("export-start").disabled = value;
  $("export-progress").hidden = !value;
  $("export-close").textContent = value ? "Cancel" : "Close";
}

async function write() {
  const [start, end] = offered.ranges[$("export-time").value];
  const suffix = $("export-format").value;
  const reason = $("export-reason").value || null;
  const body = JSON.stringify({ tracks: offered.tracks, start, end, suffix, reason });
  let state = await json(`files/${offered.file}/export`, { method: "POST", body });
  while (!state.written && !state.error) {
    $("export-progress").value = state.progress;
    await sleep(POLL_MS);
    state = await json("export");
  }
  if (state.error) throw new Error(state.error);
  const lines = [`Saved ${state.path}`, ...state.warnings];
  if (state.damage) lines.push(`The file is damaged: ${state.damage}.`);
  if (state.gaps.length) lines.push(`Left out: ${state.gaps.join(", ")}.`);
  report(state.damage ? "damaged" : "saved", lines.join("\n"));
}

$("export").querySelector("form").onsubmit = async (event) => {
  event.preventDefault();
  report("", "");
  setWriting(true);
  await write().catch((error) => report("failed", `Nothing was saved: ${error.message}`));
  setWriting(false);
  if (!$("export").open) $("export").showModal();
  $("export-close").focus();
};

$("export-close").onclick = () => {
  if (writing) json("export", { method: "DELETE" }).catch(() => {});
  else $("export").close();
};
