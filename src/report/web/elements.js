// Words and elements. Text from the trace enters the page only through `make`, and through D3's `text`.

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @typedef {Node | string | false | null | undefined} Content */

/**
 * @param {string} tag
 * @param {Record<string, string | number | boolean | undefined>} attributes
 * @param {Content[]} children
 */
function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, String(value));
  }
  return fill(element, children);
}

/** @param {HTMLElement} element @param {Content[]} children */
function fill(element, children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
  return element;
}

/**
 * @param {string} key Finds it again, to keep the focus, after the page has been drawn anew.
 * @param {() => void} action
 * @param {Record<string, string | number | boolean | undefined>} attributes
 * @param {Content[]} children
 */
function button(key, action, attributes, ...children) {
  const element = make("button", {type: "button", "data-key": key, ...attributes}, ...children);
  if (!attributes["aria-disabled"]) element.addEventListener("click", action);
  return element;
}

/**
 * With what stands between backquotes as code.
 * @param {string} text
 */
function prose(text) {
  const parts = text.split("`");
  return parts.length % 2 ? parts.map((part, index) => (index % 2 ? make("code", {}, part) : part)) : [text];
}

/**
 * As the text report has them.
 * @param {number} bytes
 */
function sizeText(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (; Math.abs(bytes) >= 1023.5 && unit + 1 < units.length; ++unit) bytes /= 1024;
  const size = Math.abs(bytes);
  const decimals = Number.isInteger(bytes) || unit === 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return `${bytes.toFixed(decimals)} ${units[unit]}`;
}

/** @param {number} seconds @param {number} span Of the view, in which it must be told from its neighbours. */
function timeText(seconds, span) {
  const decimals = clamp(Math.ceil(2 - Math.log10(span)), 0, 9);
  return `${seconds.toLocaleString("en", {minimumFractionDigits: decimals, maximumFractionDigits: decimals})} s`;
}

/** @param {number} seconds */
function durationText(seconds) {
  const units = Object.entries({days: 86400, h: 3600, min: 60, s: 1, ms: 1e-3, µs: 1e-6});
  const [unit, length] = units.find(([, size]) => seconds >= 2 * size) ?? units[units.length - 1];
  return `${Number((seconds / length).toPrecision(2)).toLocaleString("en")} ${unit}`;
}

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} value @param {number} least @param {number} most */
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/**
 * The first of `count` places at which the merit is highest.
 * @param {number} count
 * @param {(place: number) => number} merit
 */
function bestPlace(count, merit) {
  let best = 0;
  for (let place = 1; place < count; ++place)
    if (merit(place) > merit(best)) best = place;
  return best;
}
