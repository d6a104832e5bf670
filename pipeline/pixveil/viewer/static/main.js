// @ts-check
// Starts the page. The other modules draw their parts whenever `state.js` says that it changed.

import "./controls.js";
import "./waveform.js";
import { fail, open } from "./file.js";
import { placeToResume, watchLock } from "./lock.js";
import { $, LOCKED, Refusal, element, find, json } from "./shared.js";
import { listing } from "./state.js";

try {
  const { job, names, exports, reason } = Object.assign(listing, await json("files"));
  document.body.dataset.job = job;
  $("export-open").textContent = job === "review" ? "Finish…" : "Export…";
  $("export-folder").textContent = exports ?? "";
  find("export-reason", HTMLInputElement).value = reason ?? "";
  $("files").hidden = names.length < 2;
  listing.names.forEach((name, file) => {
    $("file-list").append(element("button", { title: name, onclick: () => open(file) }, name));
  });
  const [file, time] = placeToResume();
  open(file in names ? file : 0, time);
  watchLock(false);
} catch (error) {
  if (error instanceof Refusal && error.status === LOCKED) watchLock(true);
  else fail(error);
}
