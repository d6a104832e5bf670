// @ts-check
// What every part of the page uses. Times are microseconds.

export const SECOND = 1e6;
export const LOCKED = 423;
export const UNREACHABLE = 0;

/** @param {string} id */
export const $ = (id) => find(id, HTMLElement);

/** @template {HTMLElement} T @param {string} id @param {new () => T} kind @returns {T} */
export function find(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new TypeError(`#${id} is no ${kind.name}`);
  return found;
}

/**
 * The only way that elements are made, so text from a file is never parsed as HTML.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** The nearest `data-NAME` around an event's target. @param {Event} event @param {string} name */
export function dataAt({ target }, name) {
  const around = target instanceof Element ? target.closest(`[data-${name}]`) : null;
  return around?.getAttribute(`data-${name}`) ?? null;
}

export class Refusal extends Error {
  /** @param {string} message @param {string | null} hint @param {number} status */
  constructor(message, hint, status) {
    super(message);
    this.hint = hint;
    this.status = status;
  }
}

/** A headline and a hint. @param {unknown} error @returns {[string, string]} */
export const explain = (error) =>
  error instanceof Refusal ? [error.message, error.hint ?? ""] : [String(error), ""];

/** @param {string} path @param {RequestInit} [options] */
export async function request(path, options) {
  let response;
  try {
    response = await fetch(path, options);
  } catch {
    throw new Refusal("pixveil has stopped", "Run the command again.", UNREACHABLE);
  }
  if (response.ok) return response;
  const { error, hint } = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(error, hint, response.status);
}

/** @param {string} path @param {RequestInit} [options] */
export const json = async (path, options) => (await request(path, options)).json();

/** @param {string} path @param {object} body */
export const post = (path, body) => json(path, { method: "POST", body: JSON.stringify(body) });

/** @param {string} path */
export const bytes = async (path) => (await request(path)).arrayBuffer();

/**
 * A Blob is the second choice, since a browser may spill its bytes to disk.
 * @param {Uint8Array<ArrayBuffer>} data
 * @returns {Promise<ImageBitmap | VideoFrame>}
 */
export async function decodeJpeg(data) {
  if (!window.ImageDecoder) return createImageBitmap(new Blob([data], { type: "image/jpeg" }));
  const decoder = new ImageDecoder({ data, type: "image/jpeg" });
  try {
    return (await decoder.decode()).image;
  } finally {
    decoder.close();
  }
}

/** @param {HTMLCanvasElement} canvas @param {ImageBitmap | VideoFrame | HTMLCanvasElement} image */
export function paint(canvas, image) {
  const [width, height] =
    "displayWidth" in image
      ? [image.displayWidth, image.displayHeight]
      : [image.width, image.height];
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.getContext("2d")?.drawImage(image, 0, 0);
}

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number} count @param {string} thing */
export const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;

/** @param {number | null} progress */
export const percent = (progress) => (progress === null ? "" : ` ${Math.floor(100 * progress)}%`);

/** @param {number} time */
export function clock(time, decimals = 0) {
  const unit = 10 ** decimals;
  const steps = Math.floor((time * unit) / SECOND);
  const seconds = Math.floor(steps / unit);
  const two = (/** @type {number} */ number) => String(number % 60).padStart(2, "0");
  const minutes = Math.floor(seconds / 60);
  const head = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes)}`;
  const tail = decimals ? `.${String(steps % unit).padStart(decimals, "0")}` : "";
  return `${head}:${two(seconds)}${tail}`;
}

/**
 * Steps of the golden angle keep neighbouring numbers far apart in hue.
 * @template {HTMLElement} T @param {T} node @param {number} person
 */
export function tinted(node, person) {
  node.style.setProperty("--tint", `oklch(78% 0.13 ${(person * 137.5) % 360})`);
  node.dataset.person = String(person);
  return node;
}
