// @ts-check
// A span of a camera's time, which may cross segments: its export, and its hold.

import { settled, toast } from "./draft.js";
import { offerSpan, report } from "./export.js";
import { $, SECOND, element, explain, find, post } from "./shared.js";
import { localText, placeOf, showDay, site, timeOfDay } from "./site.js";
import { View, changed, listing, nameOf, on, view } from "./state.js";

/** @import { Span } from "./types.js" */

const fields = ["span-from", "span-to"].map((id) => find(id, HTMLInputElement));
const who = find("span-who", HTMLSelectElement);

/** @type {Map<number, { people: number[], names: string }>} Who was chosen in each segment. */
const choices = new Map();
/** @type {{ opened: View, names: string } | null} The open segment, once its people are known. */
let choosing = null;
/** @type {Span} */
let offered = [0, 0];

/** The server keeps a segment's people as they were when they were chosen. */
async function remember() {
  if (!choosing) return;
  const { opened, names } = choosing;
  const people = [...opened.chosen];
  choices.delete(opened.file);
  if (!people.length) return;
  try {
    await settled();
    await post(`${opened.path}/chosen`, { people });
    choices.set(opened.file, { people, names });
  } catch (error) {
    toast(`The choice of ${names} was not kept: ${explain(error)[0]}`, "failed");
  }
}

/** A field that is as it was offered keeps its time, even in the hour that repeats in autumn. */
const typedSpan = () =>
  fields.map(({ value }, at) => {
    const time = new Date(value).getTime() / 1000;
    return localText(time) === localText(offered[at]) ? offered[at] : time;
  });

/** Those of the camera's choices that may lie in the span. */
function choicesInSpan() {
  const [start, end] = typedSpan();
  const segments = site.rows[site.camera]?.segments ?? [];
  return [...choices]
    .flatMap(([file, choice]) => {
      const [place, stop] = [placeOf(file), segments.find(([each]) => each === file)?.[3]];
      const inside = place?.camera === site.camera && place.start < end && (stop ?? end) > start;
      return inside ? [{ file, start: place.start, ...choice }] : [];
    })
    .sort((a, b) => a.start - b.start);
}

function describeChoices() {
  if (!fields.every((field) => field.value)) return;
  const lines = choicesInSpan().map(
    ({ start, names }) => `${names} in the segment of ${timeOfDay(start)}`,
  );
  const none = "Nobody is chosen. Pause in each segment, and click the person there.";
  $("span-chosen").hidden = who.value !== "chosen";
  $("span-chosen").replaceChildren(
    ...(lines.length ? lines : [none]).map((line) => element("div", {}, line)),
  );
}

function request() {
  const [start, end] = typedSpan();
  const pairs = choicesInSpan().map(({ file, people }) => [file, ...people]);
  const people = who.value === "all" ? "all" : who.value === "chosen" ? pairs : [];
  return { path: `cameras/${site.camera}`, body: { start, end, people } };
}

/** The marks on the day, or else those in the segment, or else the segment. @returns {Span} */
function marked() {
  const start = placeOf(view.file)?.start ?? site.parked ?? site.day[0];
  const [from, to] = view.marks ?? [0, view.duration || 60 * SECOND];
  return site.marks ?? [Math.floor(start + from / SECOND), Math.ceil(start + to / SECOND)];
}

export async function askSpan() {
  view.player?.pause();
  await remember();
  offerSpan(`A span of ${listing.cameras?.[site.camera].name}`, request, () => {
    offered = marked();
    fields.forEach((field, at) => (field.value = localText(offered[at])));
    who.value = choicesInSpan().length ? "chosen" : "nobody";
    describeChoices();
  });
}

$("span-hold").onclick = async () => {
  if (!find("export-form", HTMLFormElement).reportValidity()) return;
  const [[start, end], reason] = [typedSpan(), find("export-reason", HTMLInputElement).value];
  try {
    const { id } = await post(`cameras/${site.camera}/hold`, { start, end, reason });
    report(
      "saved",
      `Held as ${id}\nRetention keeps it until you run: pixveil hold release DIR ${id}`,
    );
    await showDay(site.day[0]);
  } catch (error) {
    report("failed", `Nothing was held: ${explain(error).filter(Boolean).join("; ")}`);
  }
};

for (const field of [...fields, who]) field.oninput = describeChoices;

on([], () => {
  remember();
  choosing = null;
});

on(["draft", "choice"], () => {
  if (!view.draft || !placeOf(view.file)) return;
  const returning = !choosing;
  choosing ??= { opened: view, names: "" };
  if (returning) {
    for (const id of choices.get(view.file)?.people ?? []) {
      if (view.people.has(id)) view.chosen.add(id);
    }
  }
  choosing.names = [...view.chosen].map(nameOf).join(", ");
  if (returning && view.chosen.size) changed("choice");
});
