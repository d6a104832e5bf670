// @ts-check
// Fetches frames and keeps time. A shot is on screen from its `start` until its `end`.

import { bytes, decodeJpeg, sleep } from "./shared.js";

/** @import { Shot } from "./types.js" */
/** @typedef {{ shot: Shot, bitmap: ImageBitmap | VideoFrame | null }} Fetched */

const LONGEST_LAG_MS = 500; // Beyond it the clock waits, so a slow file plays slowly but plays.

export class Player {
  /** @type {Shot | null} */ shot = null;
  time = 0; // where the user wants to be, which `shot` may not have reached yet
  playing = false;
  #show = "";
  #speed = 1;
  #steps = 0;
  #epoch = 0; // An answer to an earlier epoch is stale.
  #reached = -1; // the latest epoch whose frame has been drawn; steps count from that frame
  #running = false;
  #closed = false;
  /** @type {(value?: unknown) => void} */ #wake = () => {};
  /** @type {((value?: unknown) => void)[]} Who waits in `arrived`. */ #waiting = [];

  /**
   * @param {string} path
   * @param {object} listeners
   * @param {(frame: Fetched) => void} listeners.draw
   * @param {(busy: boolean) => void} listeners.busy Hears whether a still frame is on its way.
   * @param {() => void} listeners.changed Hears of each start and stop.
   * @param {() => void} listeners.ended Hears that playing has reached the end.
   * @param {(error: unknown) => void} listeners.fail
   */
  constructor(path, { draw, busy, changed, ended, fail }) {
    this.path = path;
    this.draw = draw;
    this.busy = busy;
    this.changed = changed;
    this.ended = ended;
    this.fail = fail;
  }

  close() {
    this.#closed = true;
    this.#restart();
  }

  /** Fetches the frame again, after an edit. */
  refresh() {
    if (!this.playing) this.#restart();
  }

  /** Resolves once the frame that was asked for is on screen. */
  async arrived() {
    if (this.#isBusy) await new Promise((resolve) => this.#waiting.push(resolve));
  }

  pause() {
    if (this.playing) this.toggle();
  }

  /** @param {number} time */
  seek(time) {
    this.time = Math.max(0, Math.round(time));
    this.#steps = 0;
    this.#restart();
  }

  /** @param {number} direction */
  step(direction) {
    this.#steps = Math.max(-10, Math.min(10, this.#steps + direction));
    if (this.playing) this.toggle();
    else this.#run();
  }

  toggle() {
    this.playing = !this.playing;
    if (this.playing && this.shot?.last) this.time = 0;
    this.changed();
    this.#restart();
  }

  get show() {
    return this.#show;
  }

  set show(show) {
    if (show === this.#show) return;
    this.#show = show;
    this.#restart();
  }

  get speed() {
    return this.#speed;
  }

  set speed(speed) {
    this.#speed = speed;
    if (this.playing) this.#restart();
  }

  get #isBusy() {
    return this.#running && !this.playing;
  }

  #announce() {
    if (!this.#closed) this.busy(this.#isBusy);
    if (!this.#isBusy) this.#waiting.splice(0).forEach((resolve) => resolve());
  }

  #restart() {
    this.#epoch++;
    this.#wake();
    this.#run();
  }

  /** One request at a time: while scrubbing, the latest wish replaces those before it. */
  async #run() {
    if (this.#running) return this.#announce();
    this.#running = true;
    this.#announce();
    try {
      let epoch;
      do {
        epoch = this.#epoch;
        if (this.#closed) return;
        if (this.shot && this.#steps && this.#reached === epoch) {
          const direction = Math.sign(this.#steps);
          this.#steps -= direction;
          this.time = direction > 0 ? this.shot.end : Math.max(0, this.shot.start - 1);
        }
        const frame = await this.#fetch(this.time);
        this.#present(frame, epoch);
        if (this.playing && epoch === this.#epoch) await this.#play(frame.shot, epoch);
      } while (epoch !== this.#epoch || this.#steps);
    } catch (error) {
      this.playing = false;
      this.#steps = 0;
      if (this.#closed) return;
      this.changed();
      this.fail(error);
    } finally {
      this.#running = false;
      this.#announce();
    }
  }

  /** @param {Shot} shot The one on screen. @param {number} epoch */
  async #play(shot, epoch) {
    const perMs = 1000 * this.#speed;
    let zero = performance.now() - shot.start / perMs;
    while (!shot.last) {
      // Asks for the next frame while this one shows, or skips ahead if it is already due.
      const due = Math.round((performance.now() - zero) * perMs);
      const frame = await this.#fetch(Math.max(shot.end, due));
      const wait = zero + frame.shot.start / perMs - performance.now();
      if (wait < -LONGEST_LAG_MS) zero -= wait;
      if (wait > 0 && epoch === this.#epoch) {
        await new Promise((resolve) => sleep(wait).then((this.#wake = resolve)));
      }
      if (epoch !== this.#epoch) return frame.bitmap?.close();
      this.#present(frame, epoch);
      shot = frame.shot;
    }
    this.playing = false;
    this.changed();
    this.ended();
  }

  /** @param {number} time @returns {Promise<Fetched>} */
  async #fetch(time) {
    const show = this.#show;
    const body = await bytes(`${this.path}/frame?time=${time}&people=${show}`);
    const split = 4 + new DataView(body).getUint32(0);
    const shot = { ...JSON.parse(new TextDecoder().decode(body.slice(4, split))), show };
    const data = new Uint8Array(body, split);
    return { shot, bitmap: shot.failed ? null : await decodeJpeg(data) };
  }

  /** @param {Fetched} frame @param {number} epoch */
  #present({ shot, bitmap }, epoch) {
    // A late frame is fine while scrubbing, but never one of people who were hidden meanwhile.
    if (!this.#closed && shot.show === this.#show) {
      this.shot = shot;
      if (epoch === this.#epoch) [this.time, this.#reached] = [shot.start, epoch];
      this.draw({ shot, bitmap });
    }
    bitmap?.close();
  }
}
