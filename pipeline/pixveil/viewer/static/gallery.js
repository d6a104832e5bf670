// @ts-check
// A card for each person, in the order in which they appear.

import { choose } from "./choice.js";
import { edit } from "./draft.js";
import { isAdding } from "./pointer.js";
import { portraitOf, showsAll } from "./portraits.js";
import { $, clock, dataAt, element, find, percent, tinted } from "./shared.js";
import { listing, nameOf, on, view } from "./state.js";

const list = $("people");
const search = find("search", HTMLInputElement);
const SEARCH_FROM = 12; // people

/** @type {Map<number, HTMLElement>} Cards are kept, and with them their pictures and the focus. */
const cards = new Map();
/** @type {Set<number | null>} */
let present = new Set();
/** @type {number | undefined} */
let scrolledTo;

/** @param {number} id */
function newCard(id) {
  const texts = ["name", "times"].map((className) => element("span", { className }));
  const card = tinted(element("button", { className: "card" }, portraitOf(id), ...texts), id);
  cards.set(id, card);
  return card;
}

function drawCards() {
  for (const [id, card] of cards) {
    if (!view.people.has(id) && cards.delete(id)) card.remove();
  }
  const wanted = search.value.trim().toLowerCase();
  let next = list.firstElementChild;
  for (const { id, spans } of view.people.values()) {
    const card = cards.get(id) ?? newCard(id);
    if (card === next) next = card.nextElementSibling;
    else list.insertBefore(card, next);
    const times = `${clock(spans[0][0])}–${clock(spans[spans.length - 1][1])}`;
    [nameOf(id), view.facts?.video ? times : ""].forEach((text, at) => {
      if (card.children[at + 1].textContent !== text) card.children[at + 1].textContent = text;
    });
    card.title = nameOf(id);
    card.hidden = !(nameOf(id).toLowerCase().includes(wanted) || String(id) === wanted);
  }
  $("count").textContent = String(view.people.size || "");
  search.hidden = view.people.size < SEARCH_FROM && !wanted;
}

function drawChosen() {
  for (const [id, card] of cards) {
    const pressed = String(view.chosen.has(id));
    if (card.ariaPressed !== pressed) card.ariaPressed = pressed;
  }
  const last = [...view.chosen].at(-1);
  if (last !== undefined && last !== scrolledTo)
    cards.get(last)?.scrollIntoView({ block: "nearest" });
  scrolledTo = last;
  $("pictures").hidden = showsAll() || !view.people.size;
}

function drawPresent() {
  const now = new Set(view.facts?.video ? view.placed.map(({ person }) => person) : []);
  for (const id of [...present, ...now])
    cards.get(id ?? -1)?.classList.toggle("present", now.has(id));
  present = now;
}

function hint() {
  const task = view.work?.tasks.people;
  if (!view.facts) return "";
  if (!view.facts.has_tracks) return "This mode encrypts every pixel, and has no tracks.";
  if (task?.error) return `The people cannot be listed: ${task.error}`;
  if (listing.cameras && !view.work) return "Pause to find the people of this segment.";
  if (!view.draft) return `Finding the people…${percent(task?.progress ?? null)}`;
  if (!view.people.size) return "Nobody was found. Drag a box around anybody whom you see.";
  if (listing.job === "review") return "Drag a box around anybody who was missed.";
  return "Click someone to reveal only them. Shift-click adds more.";
}

/** @param {number} id */
export function askName(id) {
  const [dialog, field] = [
    find("rename", HTMLDialogElement),
    find("rename-name", HTMLInputElement),
  ];
  $("rename-title").textContent = `Name person ${id}`;
  field.value = view.people.get(id)?.name ?? "";
  find("rename-form", HTMLFormElement).onsubmit = () =>
    edit("rename", { person: id, name: field.value });
  dialog.showModal();
  field.select();
}

on([], () => (search.value = ""));
on(["draft"], drawCards);
on(["choice"], drawChosen);
on(["frame"], drawPresent);
on(["work", "playing"], () => {
  const task = view.work?.tasks.people;
  $("people-hint").textContent = hint();
  $("skip").hidden = !task || task.done || task.progress === null;
});

$("skip").onclick = () => edit("skip search");
search.oninput = drawCards;
$("people").onclick = (event) => {
  const id = dataAt(event, "person");
  if (id !== null) choose(Number(id), { add: isAdding(event), go: true });
};
