// @ts-check
// Everything that a user can ask for. This one table gives the keys, the buttons and the help.

import { chooseNext, clear, mark, seek, setShow, showChosen } from "./choice.js";
import { edit } from "./draft.js";
import { finish } from "./export.js";
import { open } from "./file.js";
import { askName } from "./gallery.js";
import { isHearing, toggleHearing } from "./hearing.js";
import { lockNow } from "./lock.js";
import { nudge } from "./pointer.js";
import { answer, canAccept, visitNext } from "./queue.js";
import { $, SECOND, find } from "./shared.js";
import { site, stepCamera, stepDay } from "./site.js";
import { askSpan } from "./span.js";
import { changed, listing, target, view } from "./state.js";
import { zoomTimeline } from "./timeline.js";
import { isZoomed, toggleZoom, zoomBy } from "./zoom.js";

/**
 * @typedef {object} Command
 * @property {string[]} keys Such as "Ctrl Z". Those after an empty one are not in the help.
 * @property {string} help
 * @property {(which: number) => unknown} run Is told the place in `keys` of the one pressed.
 * @property {string[]} [buttons] The id of the button for each of the first keys.
 * @property {boolean} [needsFrame] Whether it acts on the frame that is on screen.
 * @property {() => unknown} [can]
 * @property {(which: number) => boolean} [isOn]
 */

const JUMP = 5 * SECOND;
const SHOWS = /** @type {const} */ (["nobody", "chosen", "everyone"]);
const TOOLS = /** @type {const} */ (["person", "area"]);
const ARROWS = ["←", "→", "↑", "↓"];

const isVideo = () => view.facts?.video;
const isEditable = () => view.shot?.index !== undefined;
/** -1 for the first of two keys, and 1 for the second. @param {number} which */
const way = (which) => (which % 2 ? 1 : -1);
const subject = () => target()?.person ?? [...view.chosen].at(-1);

/** The chosen people, and whoever was just drawn. */
const mergeable = () => [...new Set([...view.chosen, target()?.person ?? []].flat())];

/** Whether one person is chosen, and the selected box is on somebody unknown. */
const isAssignable = () =>
  view.chosen.size === 1 && target()?.person === null && target()?.label === "person";

function merge() {
  const follow = () => queueMicrotask(showChosen);
  if (isAssignable()) edit("assign", { track: target()?.track, person: subject() }, follow);
  else edit("merge", { people: mergeable() }, follow);
}

function back() {
  if (view.work?.following) return edit("stop following");
  site.marks = null;
  changed("day");
  if (!view.tool) return clear();
  view.tool = null;
  changed("choice");
}

/** @param {number} which */
function takeTool(which) {
  view.player?.pause();
  view.tool = view.tool === TOOLS[which] ? null : TOOLS[which];
  changed("choice");
}

/** @param {number} which */
function setSound(which) {
  const [start, end] = (view.marks ?? []).map((time) => time / SECOND);
  edit(["mute", "bleep", "unmute"][which], { start, end });
  view.marks = null;
  changed("choice");
}

/** @type {Record<string, Command[]>} */
export const COMMANDS = {
  Play: [
    {
      keys: ["Space", "K"],
      help: "Play or pause",
      buttons: ["play"],
      can: isVideo,
      run: () => view.player?.toggle(),
    },
    {
      keys: ["←", "→"],
      help: "One frame",
      buttons: ["back", "forward"],
      can: isVideo,
      run: (which) => view.player?.step(way(which)),
    },
    {
      keys: ["Shift ←", "Shift →"],
      help: "Five seconds",
      run: (which) => seek((view.player?.time ?? 0) + way(which) * JUMP),
    },
    {
      keys: ["Home", "End"],
      help: "First or last frame",
      run: (which) => seek(which * view.duration),
    },
    {
      keys: ["Z"],
      help: "Zoom to the selected box, or back",
      buttons: ["zoom"],
      isOn: isZoomed,
      can: () => view.shot,
      run: toggleZoom,
    },
    {
      keys: ["-", "+", "", "="],
      help: "Zoom the picture, as the wheel does",
      run: (which) => zoomBy(1.5 ** way(which)),
    },
    {
      keys: [",", "."],
      help: "Zoom the timeline, as the wheel does",
      run: (which) => zoomTimeline(2 ** way(which)),
    },
    {
      keys: ["[", "]"],
      help: "Previous or next file",
      run: (which) => open(view.file + way(which)),
    },
  ],
  Show: [
    {
      keys: ["P", "C", "A"],
      help: "Protected, chosen people, or everyone",
      buttons: SHOWS.map((show) => `show-${show}`),
      can: () => view.player,
      isOn: (which) => view.show === SHOWS[which],
      run: (which) => ((view.moment = null), setShow(SHOWS[which])),
    },
    {
      keys: ["N", "Shift N"],
      help: "Next or previous person",
      run: (which) => chooseNext(-way(which)),
    },
    {
      keys: ["G"],
      help: "Pictures of everybody",
      buttons: ["pictures"],
      run: () => ((view.pictures = true), changed("choice")),
    },
    { keys: ["B"], help: "Outlines on or off", run: () => $("boxes").classList.toggle("plain") },
    { keys: ["Esc"], help: "Stop, or clear the choice and the marks", run: back },
    { keys: ["L"], help: "Lock the page", buttons: ["lock"], run: lockNow },
    {
      keys: ["?"],
      help: "This list",
      buttons: ["help-open"],
      run: () => find("help", HTMLDialogElement).showModal(),
    },
  ],
  Correct: [
    {
      keys: ["D", "Shift D"],
      help: "Draw a person, or a fixed area",
      buttons: ["draw", "draw-area"],
      can: isEditable,
      isOn: (which) => view.tool === TOOLS[which],
      run: takeTool,
    },
    {
      keys: [
        ...ARROWS.map((arrow) => `Alt ${arrow}`),
        "",
        ...ARROWS.map((arrow) => `Alt Shift ${arrow}`),
      ],
      help: "Move the box; with Shift, resize it",
      can: target,
      run: (which) => nudge([-1, 1, 0, 0][which % 5], [0, 0, -1, 1][which % 5], which > 4),
    },
    {
      keys: ["T"],
      needsFrame: true,
      help: "Track the box again from this frame on",
      buttons: ["follow"],
      can: () => isVideo() && target(),
      run: () => edit("follow", { track: target()?.track, frame: view.shot?.index }),
    },
    {
      keys: ["S"],
      needsFrame: true,
      help: "Split: from here on it is somebody else",
      buttons: ["split"],
      can: () => isVideo() && isEditable() && subject() !== undefined,
      run: () => edit("split", { person: subject(), frame: view.shot?.index }),
    },
    {
      keys: ["M"],
      help: "Merge the chosen people and the selected box",
      buttons: ["merge"],
      can: () => isAssignable() || mergeable().length > 1,
      run: merge,
    },
    {
      keys: ["R"],
      help: "Name the person",
      buttons: ["name-open"],
      can: () => subject() !== undefined,
      run: () => askName(subject() ?? 0),
    },
    {
      keys: ["Delete", "", "Backspace"],
      needsFrame: true,
      help: "Delete the box's track",
      buttons: ["delete"],
      can: target,
      run: () => edit("delete track", { track: target()?.track }),
    },
    {
      keys: ["Shift Delete", "", "Shift Backspace"],
      help: "Delete the chosen people",
      can: () => view.chosen.size,
      run: () => edit("delete people", { people: [...view.chosen] }),
    },
    {
      keys: ["Ctrl Z"],
      help: "Undo",
      buttons: ["undo"],
      can: () => view.draft?.can_undo,
      run: () => edit("undo"),
    },
    {
      keys: ["Ctrl Shift Z", "", "Ctrl Y"],
      help: "Redo",
      buttons: ["redo"],
      can: () => view.draft?.can_redo,
      run: () => edit("redo"),
    },
  ],
  "Check, mute and finish": [
    {
      keys: ["Q", "Shift Q"],
      help: "Next or previous moment of the queue",
      run: (which) => visitNext(-way(which)),
    },
    {
      keys: ["Y"],
      help: "Accept it",
      can: () => canAccept(view.moment),
      run: () => view.moment && answer(view.moment, true),
    },
    { keys: ["X"], help: "Dismiss it", run: () => view.moment && answer(view.moment, false) },
    {
      keys: ["F"],
      help: "Audit: find people who were missed",
      buttons: ["audit"],
      can: () => view.draft,
      run: () => edit(view.work?.tasks.audit?.done === false ? "stop audit" : "audit"),
    },
    {
      keys: ["I", "O"],
      needsFrame: true,
      help: "Mark where a span starts or ends",
      can: isVideo,
      run: (which) => mark(which ? "out" : "in"),
    },
    {
      keys: ["U", "V", "Shift U"],
      help: "Mute, bleep or restore the marked span",
      buttons: ["mute", "bleep", "unmute"],
      can: () => view.marks && view.work?.has_sound,
      run: setSound,
    },
    {
      keys: ["H"],
      help: "Hear the sound while playing",
      buttons: ["hear"],
      isOn: isHearing,
      can: () => view.work?.has_sound,
      run: toggleHearing,
    },
    {
      keys: ["E"],
      help: "Export the chosen people, or end a review",
      buttons: ["export-open"],
      can: () => listing.job === "review" || view.chosen.size,
      run: finish,
    },
  ],
  Site: [
    {
      keys: ["↑", "↓"],
      help: "Previous or next camera, at the same time",
      can: () => listing.cameras,
      run: (which) => stepCamera(way(which)),
    },
    {
      keys: ["PageUp", "PageDown"],
      help: "Previous or next day",
      buttons: ["day-before", "day-after"],
      can: () => listing.cameras,
      run: (which) => stepDay(way(which)),
    },
    {
      keys: ["Shift E"],
      help: "Export or hold a span, across segments",
      buttons: ["span-open"],
      can: () => listing.cameras,
      run: askSpan,
    },
  ],
};
