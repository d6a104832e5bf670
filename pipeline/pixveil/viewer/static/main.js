// @ts-check
// Starts the page. The other modules draw their parts whenever `state.js` says that it changed.

import "./controls.js";
import "./day.js";
import "./waveform.js";
import { fail, open } from "./file.js";
import { placeToResume, watchLock } from "./lock.js";
import { $, LOCKED, Refusal, element, find, json } from "./shared.js";
import { startSite } from "./site.js";
import { listing } from "./state.js";

try {
  const { job, names, exports, reason } = Object.assign(listing, await json("files"));
  document.body.dataset.job = job;
  $("export-open").textContent = job === "review" ? "Finish…" : "Export…";
  $("export-folder").textContent = exports ?? "";
  find("export-reason", HTMLInputElement).value = reason ?? "";
  // A site's segments are on its timeline instead.
  const listed = listing.others ?? [...listing.names.keys()];
  $("files").hidden = listed.length < (listing.cameras ? 1 : 2);
  for (const file of listed) {
    const button = element(
      "button",
      { title: names[file], onclick: () => open(file) },
      names[file],
    );
    button.dataset.file = String(file);
    $("file-list").append(button);
  }
  const [file, time] = placeToResume();
  if (listing.cameras) startSite(file, time).catch(fail);
  else open(file !== null && file in names ? file : 0, time);
  watchLock(false);
} catch (error) {
  if (error instanceof Refusal && error.status === LOCKED) watchLock(true);
  else fail(error);
}
