// What the reader has picked. Each change is followed by `draw`.

/**
 * @typedef {object} Light
 * @property {string} key
 * @property {string} name
 * @property {(strand: Strand) => boolean} has
 */

const chosen = {
  /** @type {Book} */
  book: books[0],
  time: 0,
  /** Several points can have one time. */
  point: -1,
  view: [0, 1],
  /** @type {number | null} */
  finding: null,
  /** @type {Light | null} */
  light: null,
  query: "",
  bySite: true,
  toCapacity: false,
  allFrames: false,
  /**
   * The path to the box of the flame graph that fills its width.
   * @type {string[]}
   */
  flamePath: [],
};

/** @type {Map<string, Bands>} */
const knownBands = new Map();

function currentBands() {
  const key = `${chosen.bySite} ${chosen.book.chart.group}`;
  if (!knownBands.has(key)) knownBands.set(key, new Bands(peersOf(chosen.book), chosen.bySite));
  return /** @type {Bands} */ (knownBands.get(key));
}

/** @param {Strand} strand */
const isDimmed = (strand) => chosen.light !== null && !chosen.light.has(strand);

const viewSpan = () => chosen.view[1] - chosen.view[0];

/** @param {Book} book */
const endOf = (book) => Math.max(1e-6, ...peersOf(book).map(({process}) => process.end));

/** As far as the view can go. */
const lastTime = () => 1.04 * Math.max(endOf(chosen.book), chosen.book.forecast()?.to ?? 0);

/** @param {number} from @param {number} to */
function setView(from, to) {
  const last = lastTime();
  const span = clamp(to - from, Math.max(1e-6, to * 1e-12), last);
  const start = clamp((from + to - span) / 2, 0, last - span);
  chosen.view = [start, start + span];
}

/** @param {number} factor @param {number} around */
function zoomBy(factor, around = clamp(chosen.time, chosen.view[0], chosen.view[1])) {
  setView(around + (chosen.view[0] - around) / factor, around + (chosen.view[1] - around) / factor);
}

/**
 * With some room for the forecast, if there is one.
 * @param {number} from
 * @param {number} to
 */
function frameView(from, to) {
  const forecast = chosen.book.forecast();
  const room = forecast && forecast.from >= from ? Math.min(forecast.to, forecast.from + (to - from) / 3) : 0;
  const margin = (to - from) / 25;
  setView(Math.max(from - margin, 0), Math.max(to, room) + margin);
}

/** Leaves out a long start and end in which next to nothing is held. */
function frameActivity() {
  const spans = peersOf(chosen.book).map((book) => {
    const least = book.heights[book.peak] / 100;
    const held = d3.range(book.times.length).filter((/** @type {number} */ point) => book.heights[point] > least);
    return [book.times[held[0]], book.times[held[held.length - 1] + 1] ?? book.process.end];
  });
  const [from, to] = d3.extent(spans.flat());
  const end = endOf(chosen.book);
  if (to - from > end / 1000 && to - from < 0.7 * end)
    frameView(from, to);
  else
    frameView(0, end);
}

/** @param {number} point @param {number} time */
function pick(point, time = chosen.book.times[point]) {
  Object.assign(chosen, {point, time});
  const [from, to] = chosen.view;
  if (time < from || time > to) setView(time - (to - from) / 2, time + (to - from) / 2);
}

/** @param {number} time */
const pickTime = (time) => pick(chosen.book.pointAt(time), time);

const endPoint = () => chosen.book.chart.end ?? chosen.book.times.length - 1;

/** @param {Book} book */
function openBook(book) {
  const isPeer = peersOf(chosen.book).includes(book) && chosen.point >= 0;
  const wasAtPeak = chosen.point === chosen.book.peak;
  Object.assign(chosen, {book, flamePath: [], toCapacity: isPeer && chosen.toCapacity});
  if (!isPeer) frameActivity();
  if (isPeer && !wasAtPeak)
    pickTime(chosen.time);
  else
    pick(book.peak);
}

/**
 * Lights it, or puts it out if it is lit.
 * @param {Light | null} light
 */
function toggleLight(light) {
  Object.assign(chosen, {light: light?.key === chosen.light?.key ? null : light, finding: null, query: ""});
}

/**
 * A finding's own sites; or where it has none, the free heap or what was made at its line.
 * @param {number} number
 */
function bytesOfFinding(number) {
  const {kind, places} = data.findings[number];
  /** @param {Strand} strand */
  const isOwn = (strand) => strand.finding === number;
  if (books.some((book) => book.strands.some(isOwn))) return isOwn;
  if (kind === "slack") return isUnused;
  const line = kind === "out-of-memory" ? undefined : places[0]?.[1];
  return (/** @type {Strand} */ {kind, own}) => kind.role === "allocation" && own.length > 0 && own[0] === line;
}

/**
 * Goes to the book and moment at which the most of something is held.
 * @param {Book[]} among
 * @param {Light} light
 */
function goToMost(among, light) {
  const sums = among.map((book) => book.sum(light.has));
  const peaks = sums.map((sum) => d3.max(sum));
  const best = bestPlace(among.length, (place) => peaks[place]);
  if (!(peaks[best] > 0)) return false;
  const [book, sum] = [among[best], sums[best]];
  openBook(book);
  const top = sum.indexOf(peaks[best]);
  const [from, to] = [book.times[sum.findIndex((bytes) => bytes > 0)], book.times[top]];
  const isPile = new Set(sum.subarray(0, top)).size > 4 && to - from > 0;
  frameActivity();
  if (isPile && to - from < viewSpan() / 4) frameView(from - (to - from) / 4, to + (to - from) / 2);
  pick(sum[book.peak] === peaks[best] ? book.peak : top);
  return true;
}

/** @param {number} number */
function toggleFinding(number) {
  if (chosen.finding === number) return toggleLight(null);
  const finding = data.findings[number];
  const light = {key: `finding ${number}`, name: `finding ${number + 1}`, has: bytesOfFinding(number)};
  const own = books.filter(({process, chart}) => process.number === finding.process && chart.space === finding.space);
  const hasBytes = goToMost(own, light);
  Object.assign(chosen, {finding: number, light: hasBytes ? light : null, query: ""});
  if (hasBytes || own.length === 0) return;
  openBook(largestOf(own));
  const {mishaps} = chosen.book.process;
  if (finding.kind === "out-of-memory")
    pick(chosen.book.chart.failure ?? endPoint());
  else if (mishaps.length)
    pickTime(mishaps[mishaps.length - 1][0]);
}

/**
 * Whether each word of the query is in one of the texts.
 * @param {string[]} texts
 */
function matchesQuery(texts) {
  const all = texts.join("\n").toLowerCase();
  return chosen.query.toLowerCase().split(/\s+/).every((word) => all.includes(word));
}

/** @param {number[]} stack */
const frameTexts = (stack) => stack.flatMap((frame) => [frameList[frame].name, frameList[frame].path]);

/** @param {string} query */
function search(query) {
  Object.assign(chosen, {query: query.trim(), finding: null, light: null});
  if (!chosen.query) return;
  /** @type {Map<Strand, boolean>} */
  const known = new Map();
  /** @param {Strand} strand */
  const has = (strand) => {
    if (!known.has(strand)) {
      known.set(strand, matchesQuery([siteText(strand), strand.call, strand.heldBy, ...frameTexts(strand.stack)]));
    }
    return known.get(strand) === true;
  };
  chosen.light = {key: "search", name: `“${chosen.query}”`, has};
  if (books.length && !chosen.book.strands.some(has)) goToMost(books, chosen.light);
}
