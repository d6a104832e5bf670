// @ts-check
// Keeps the page's copy of the draft in step with the server, which saves each edit before it answers.

import { showChosen } from "./choice.js";
import { $, Refusal, explain, json, post, sentence, sleep } from "./shared.js";
import { View, changed, view } from "./state.js";

/** @import { Work } from "./types.js" */

const BUSY_POLL_MS = 200;
const IDLE_POLL_MS = 2000; // Another tab may be editing too.
const TOAST_MS = 5000;

/** @type {Promise<unknown>} */
let lastEdit = Promise.resolve();
let unsaved = 0;
let toastTimer = 0;
/** @type {(value?: unknown) => void} */
let wake = () => {};

/** @param {string} text @param {"done" | "failed"} outcome */
export function toast(text, outcome = "done") {
  Object.assign($("toast"), { textContent: text, className: outcome, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(
    () => ($("toast").hidden = true),
    TOAST_MS * (outcome === "done" ? 1 : 2),
  );
}

/** Runs for as long as the file is open. @param {View} opened */
export async function watch(opened) {
  while (view === opened) {
    take(opened, await json(`${opened.path}/draft?revision=${opened.work?.revision ?? ""}`));
    const tasks = Object.values(opened.work?.tasks ?? {});
    const busy = opened.work?.following || tasks.some(({ done }) => !done);
    await new Promise((resolve) =>
      sleep(busy ? BUSY_POLL_MS : IDLE_POLL_MS).then((wake = resolve)),
    );
  }
}

/**
 * Edits reach the server in the order in which they were made.
 * @param {string} action
 * @param {object} details
 * @param {(made: number | null) => void} then Runs before the page is redrawn, if it succeeded.
 */
export function edit(action, details = {}, then = () => {}) {
  const opened = view;
  drawSaving(+1);
  lastEdit = lastEdit.then(async () => {
    try {
      const before = opened.draft?.corrections ?? 0;
      /** @type {Work} */
      const work = await post(`${opened.path}/edit`, { do: action, ...details });
      if (view !== opened) return;
      then(work.made ?? null);
      if (action === "undo") toast(undone(opened, work));
      else if (work.draft && work.draft.corrections > before)
        toast(work.draft.last_correction ?? "");
      take(opened, work);
      wake();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      toast(explain(error).filter(Boolean).map(sentence).join(". "), "failed");
      opened.player?.refresh();
    } finally {
      drawSaving(-1);
    }
  });
}

/** Resolves once every edit so far has been answered. */
export const settled = () => lastEdit;

/** @param {View} opened @param {Work} work */
function undone({ draft }, work) {
  const corrected = (work.draft?.corrections ?? 0) < (draft?.corrections ?? 0);
  return corrected ? `Undone: ${draft?.last_correction}` : "Undone.";
}

/** @param {View} opened @param {Work} work */
function take(opened, work) {
  const before = opened.work;
  if (view !== opened || work.revision < (before?.revision ?? 0)) return;
  view.work = work;
  const failure = work.tasks.follow?.error;
  if (failure && failure !== before?.tasks.follow?.error) {
    toast(`The box could not be followed: ${failure}`, "failed");
  }
  if (!work.draft) return changed("work");
  view.draft = work.draft;
  const inOrder = work.draft.people.toSorted(
    (a, b) => a.spans[0][0] - b.spans[0][0] || a.id - b.id,
  );
  view.people = new Map(inOrder.map((person) => [person.id, person]));
  view.moment = work.draft.queue.find(({ key }) => key === view.moment?.key) ?? null;
  const gone = [...view.chosen].filter((id) => !view.people.has(id));
  gone.forEach((id) => view.chosen.delete(id));
  changed("work", "draft", "choice");
  if (gone.length) showChosen();
  view.player?.refresh();
}

/** @param {number} more */
function drawSaving(more) {
  unsaved += more;
  $("saved").textContent = unsaved ? "Saving…" : view.draft?.can_undo ? "All edits saved" : "";
  $("saved").title = view.draft?.path ?? "";
  document.body.ariaBusy = String(unsaved > 0);
}

addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
