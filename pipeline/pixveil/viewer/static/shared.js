// What every part of the page uses. Times are microseconds.

export const SECOND = 1e6;

export const $ = (id) => document.getElementById(id);

/** The only way that elements are made, so text from a file is never parsed as HTML. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export async function request(path, options) {
  let response;
  try {
    response = await fetch(path, options);
  } catch {
    throw Object.assign(new Error("The viewer has stopped"), { hint: "Run pixveil view again." });
  }
  if (response.ok) return response;
  const { error, hint } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { hint });
}

export const json = async (path, options) => (await request(path, options)).json();

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function clock(time, decimals = 0) {
  const unit = 10 ** decimals;
  const steps = Math.floor((time * unit) / SECOND);
  const seconds = Math.floor(steps / unit);
  const two = (number) => String(number % 60).padStart(2, "0");
  const minutes = Math.floor(seconds / 60);
  const head = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes)}`;
  const tail = decimals ? `.${String(steps % unit).padStart(decimals, "0")}` : "";
  return `${head}:${two(seconds)}${tail}`;
}

/** Steps of the golden angle keep neighbouring numbers far apart in hue. */
export function tinted(node, track) {
  node.style.setProperty("--tint", `oklch(78% 0.13 ${(track * 137.5) % 360})`);
  node.dataset.track = track;
  return node;
}
