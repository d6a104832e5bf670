// @ts-check
// Plays the sound beside the frames, a second at a time, muted and bleeped as it will be.

import { toast } from "./draft.js";
import { SECOND, bytes, explain } from "./shared.js";
import { changed, on, view } from "./state.js";

/** @typedef {{ zero: number, next: number, output: GainNode }} Run `zero` is on the audio clock. */

const RATE = 16000; // Hz, of the server's samples
const AHEAD = 2; // seconds that are fetched before they are due
const MOST_DRIFT = 0.25; // seconds between sound and picture, after which the sound starts afresh
const BLEEP = { hz: 1000, level: 0.1 };

/** @type {AudioContext | null} It is null while the sound is off. */
let context = null;
/** @type {Run | null} */
let run = null;

export const isHearing = () => context !== null;

export function toggleHearing() {
  stop();
  context?.close();
  context = context ? null : new AudioContext();
  changed("playing");
}

function stop() {
  run?.output.disconnect();
  run = null;
}

function keepUp() {
  const { player, shot, work } = view;
  if (!context || !shot || !work?.has_sound || !player?.playing || player.speed !== 1)
    return stop();
  const [now, zero] = [shot.start / SECOND, context.currentTime - shot.start / SECOND];
  if (!run || Math.abs(zero - run.zero) > MOST_DRIFT) {
    stop();
    run = { zero, next: Math.floor(now), output: new GainNode(context) };
    run.output.connect(context.destination);
  }
  while (run.next < shot.end / SECOND + AHEAD) {
    schedule(context, run, run.next++).catch((error) => toast(explain(error)[0], "failed"));
  }
}

/** @param {AudioContext} audio @param {Run} into @param {number} second */
async function schedule(audio, into, second) {
  const whole = new Int16Array(await bytes(`${view.path}/sound/${second}`));
  if (into !== run) return;
  const samples = Float32Array.from(whole, (sample) => sample / 32768);
  for (const { start, end, kind } of view.draft?.muted ?? []) {
    const last = Math.min(RATE, (end - second) * RATE);
    for (let at = Math.max(0, Math.floor((start - second) * RATE)); at < last; at++) {
      samples[at] =
        kind === "bleep" ? BLEEP.level * Math.sin((2 * Math.PI * BLEEP.hz * at) / RATE) : 0;
    }
  }
  const buffer = new AudioBuffer({ length: RATE, sampleRate: RATE });
  buffer.copyToChannel(samples, 0);
  const source = new AudioBufferSourceNode(audio, { buffer });
  source.connect(into.output);
  const late = Math.max(0, audio.currentTime - into.zero - second);
  source.start(into.zero + second + late, late);
}

on(["frame", "playing"], keepUp);
