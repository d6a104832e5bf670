// @ts-check
// Joins the table of commands to the keyboard, the buttons and the help.

import { COMMANDS } from "./commands.js";
import { $, element, find } from "./shared.js";
import { changed, on, view } from "./state.js";

/** @type {Record<string, string>} */
const KEY_NAMES = {
  " ": "Space",
  Escape: "Esc",
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
};

const commands = Object.values(COMMANDS).flat();
const buttons = commands.flatMap((command) =>
  (command.buttons ?? []).map((id, which) => ({
    node: find(id, HTMLButtonElement),
    command,
    which,
  })),
);

/** As `commands.js` writes it. @param {KeyboardEvent} event */
function nameOf({ key, shiftKey, ctrlKey, altKey, metaKey }) {
  // Layouts differ in which signs need Shift, or AltGr, which arrives as Ctrl and Alt together.
  const sign = /^[^\p{L} ]$/u.test(key);
  if (sign && ctrlKey === altKey && !metaKey) return key;
  const held = [(ctrlKey || metaKey) && "Ctrl", altKey && "Alt", shiftKey && "Shift"].filter(
    Boolean,
  );
  return [...held, KEY_NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key)].join(" ");
}

/**
 * A correction just after a seek is meant for the frame that is still on its way.
 * @param {import("./commands.js").Command} command
 * @param {number} which
 */
async function perform(command, which) {
  const opened = view;
  if (command.needsFrame) await view.player?.arrived();
  if (view === opened && (!command.can || command.can())) command.run(which);
}

// After a click, Space should play, and not press the same control again. The focus is dropped by
// the next key, since a timer that the click sets can run later than that.
let clicked = false;
document.addEventListener("pointerup", ({ target }) => {
  clicked = target instanceof Element && !target.closest("select, [type=search], [type=date]");
});

document.onkeydown = (event) => {
  const [name, inDialog] = [nameOf(event), document.querySelector("dialog[open]")];
  const typing = document.activeElement?.matches("[type=search], [type=date]");
  const leaves = typing ? name === "Enter" : clicked && !inDialog;
  if (leaves && document.activeElement instanceof HTMLElement) document.activeElement.blur();
  clicked = false;
  const taken = name === "Space" && document.activeElement?.matches("button, select");
  const command = commands.find(({ keys }) => keys.includes(name));
  if (!command || taken || typing || inDialog || !$("shut").hidden) return;
  event.preventDefault();
  perform(command, command.keys.indexOf(name));
};

for (const { node, command, which } of buttons) {
  node.onclick = () => perform(command, which);
  node.title = `${node.title || command.help} (${command.keys[which].replaceAll(" ", "+")})`;
}

$("help-keys").append(
  ...Object.entries(COMMANDS).map(([title, group]) => {
    const rows = group.flatMap(({ keys, help }) => {
      const listed = keys.includes("") ? keys.slice(0, keys.indexOf("")) : keys;
      const short = listed.length > 3 ? ["Alt ← → ↑ ↓"] : listed;
      return [
        element("dt", {}, ...short.map((key) => element("kbd", {}, key))),
        element("dd", {}, help),
      ];
    });
    return element(
      "section",
      { className: title === "Site" ? "of-site" : "" },
      element("h3", {}, title),
      element("dl", {}, ...rows),
    );
  }),
);

const speed = find("speed", HTMLSelectElement);
speed.onchange = () => {
  if (view.player) view.player.speed = Number(speed.value);
  changed("playing");
};

function drawControls() {
  for (const { node, command, which } of buttons) {
    const unable = !!command.can && !command.can();
    node.disabled = unable || (node.id === "show-chosen" && !view.chosen.size);
    if (command.isOn) node.ariaPressed = String(command.isOn(which));
  }
  const { body } = document;
  body.classList.toggle("playing", !!view.player?.playing);
  body.classList.toggle("audible", !!view.work?.has_sound);
  body.classList.toggle("drawing", !!view.tool);
  body.classList.toggle("trackless", view.facts?.has_tracks === false);
  if (body.dataset.show !== view.show) body.dataset.show = view.show;
  $("play").ariaLabel = view.player?.playing ? "Pause" : "Play";
  $("following").hidden = !view.work?.following;
}

drawControls(); // Until a file is open, there is nothing that most buttons could do.
on(["frame", "playing", "work", "choice"], drawControls);
