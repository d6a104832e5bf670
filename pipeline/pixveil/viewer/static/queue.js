// @ts-check
// The moments that most need a look. Once people are chosen, it lists those that concern them.

import { seek, showChosen } from "./choice.js";
import { edit } from "./draft.js";
import { portraitOf } from "./portraits.js";
import { $, clock, element, percent, sentence } from "./shared.js";
import { changed, extentOf, nameOf, on, view } from "./state.js";
import { isVisible, placed } from "./timeline.js";

/** @import { Moment } from "./types.js" */

const MOST_ROWS = 40; // The rest move up as these are dealt with.
const MOST_FLAGS = 300;
/** What accepting and dismissing are called. */
const ANSWERS = {
  showing: ["Hide them", "Nobody"],
  join: ["Same person", "Different"],
  doubt: ["", "Looks right"],
  break: ["", "Looks right"],
};

/** @type {Map<string, HTMLElement>} */
let rows = new Map();

/** @returns {Moment[]} */
export function moments() {
  const [all, extent] = [view.draft?.queue ?? [], extentOf(view.chosen)];
  if (!extent) return all;
  return all.filter(({ people, time }) =>
    people.length
      ? people.some((id) => view.chosen.has(id))
      : extent[0] <= time && time < extent[1],
  );
}

/** @param {Moment | undefined} moment */
function visit(moment) {
  if (!moment) return;
  view.player?.pause();
  [view.moment, view.picked] = [moment, null];
  seek(moment.time);
  changed("choice");
  rows.get(moment.key)?.scrollIntoView({ block: "nearest" });
}

/** @param {number} direction */
export function visitNext(direction) {
  const listed = moments();
  const at = listed.findIndex(({ key }) => key === view.moment?.key);
  visit(listed.at(at < 0 ? Math.min(0, direction) : (at + direction) % listed.length));
}

/** @param {Moment | null} moment */
export const canAccept = (moment) => !!moment && !!ANSWERS[moment.kind][0];

/** Settles a moment, and goes on to the next. @param {Moment} moment @param {boolean} yes */
export function answer(moment, yes) {
  const [opened, at] = [view, moments().findIndex(({ key }) => key === moment.key)];
  // This waits until the page has taken in the answer's draft.
  const goOn = () => queueMicrotask(() => view === opened && visit(moments()[at]));
  if (!yes) return edit("dismiss", { key: moment.key }, goOn);
  if (moment.box) {
    return edit("draw", { frame: moment.frame, box: moment.box }, (made) => (view.picked = made));
  }
  const people = moment.people.toSorted((a, b) => +view.chosen.has(b) - +view.chosen.has(a));
  edit("merge", { people }, () => {
    if (view.chosen.size) queueMicrotask(showChosen);
    goOn();
  });
}

/** @param {Moment} moment */
function titleOf({ kind, people, text }) {
  if (kind === "showing") return "Somebody may show";
  if (kind === "join") return `${people.map(nameOf).join(" and ")} ${text}`;
  if (kind === "break") return `${nameOf(people[0])} ${text}`;
  return people.length ? `${people.map(nameOf).join(", ")}: ${text}` : sentence(text);
}

/** @param {Moment} moment */
function newRow(moment) {
  const time = element(
    "span",
    { className: "quiet" },
    view.facts?.video ? clock(moment.time, 1) : "",
  );
  const go = element(
    "button",
    { className: "go", onclick: () => visit(moment) },
    element("span"),
    time,
  );
  const faces = moment.kind === "join" ? moment.people.map(portraitOf) : [];
  const buttons = ANSWERS[moment.kind].flatMap((text, no) => {
    const [className, title] = no ? ["no", "X"] : ["yes", "Y"];
    return text
      ? element("button", { className, title, onclick: () => answer(moment, !no) }, text)
      : [];
  });
  const answers = element("div", { className: "answers" }, ...faces, ...buttons);
  return element("div", { className: `moment ${moment.kind}` }, go, answers);
}

function drawRows() {
  const listed = moments();
  const current = listed.findIndex(({ key }) => key === view.moment?.key);
  const first = Math.max(0, current + 5 - MOST_ROWS);
  const shown = listed.slice(first, first + MOST_ROWS).map((moment) => {
    const row = rows.get(moment.key) ?? newRow(moment);
    Object.assign(row.children[0].children[0], { textContent: titleOf(moment) });
    row.classList.toggle("current", moment.key === view.moment?.key);
    return /** @type {const} */ ([moment.key, row]);
  });
  const same = [...rows.keys()].join() === shown.map(([key]) => key).join();
  rows = new Map(shown);
  if (!same) $("queue").replaceChildren(...rows.values());
  $("queue-count").textContent = String(listed.length || "");
  $("checks").hidden = !view.draft;
}

function drawFlags() {
  const flagged = moments().filter(({ time }) => isVisible([time, time + 1]));
  const flags = flagged.slice(0, MOST_FLAGS).map(({ kind, time }) => {
    return placed(element("span", { className: kind }), [time, time]);
  });
  $("flags").replaceChildren(...flags);
}

function drawAudit() {
  const task = view.work?.tasks.audit;
  const found = view.draft?.queue.some(({ kind }) => kind === "showing");
  let note = moments().length ? "" : "Nothing is waiting for a look.";
  if (task?.done && !found) note = "The audit finds nobody who shows.";
  if (task && !task.done) note = `Searching for missed people…${percent(task.progress)}`;
  $("queue-note").textContent = task?.error ? `The audit failed: ${task.error}` : note;
  $("queue-note").className = task?.error ? "failed" : "quiet";
  $("audit").textContent = task && !task.done ? "Stop" : "Audit";
}

on(["choice"], drawRows);
on(["choice", "window", "survey"], drawFlags);
on(["choice", "work"], drawAudit);
