// The data, unpacked: a book is one process's memory of one kind on one device.

/** @type {PageData} */
const data = JSON.parse(byId("data").textContent ?? "");

const frameList = data.frames.map(([label, name, path, line]) => ({
                                    label: data.texts[label],
                                    name: data.texts[name],
                                    path: data.texts[path] + (line ? `:${line}` : ""),
                                    line,
                                  }));

/**
 * What one stack took in one way.
 * @typedef {object} Strand
 * @property {Kind} kind
 * @property {string} owner
 * @property {string} purpose
 * @property {string} details
 * @property {string} call
 * @property {string} heldBy
 * @property {string} place
 * @property {boolean} isRest
 * @property {boolean} isSegment
 * @property {number | null} finding
 * @property {number[]} stack
 * @property {number[]} own
 */

/** @param {ChartData["strands"][0]} row @returns {Strand} */
function unpackStrand([kind, owner, purpose, details, call, heldBy, place, isRest, isSegment, finding, stack, own]) {
  const {texts} = data;
  return {
    kind: data.kinds[kind],
    owner: texts[owner],
    purpose: texts[purpose],
    details: texts[details],
    call: texts[call],
    heldBy: texts[heldBy],
    place: texts[place],
    isRest,
    isSegment,
    finding,
    stack,
    own,
  };
}

/** @param {string} name @param {string} label @returns {Strand} */
function censusStrand(name, label) {
  return {
    kind: {name, label, role: "census"},
    owner: label,
    purpose: "",
    details: "",
    call: "",
    heldBy: "",
    place: "",
    isRest: false,
    isSegment: false,
    finding: null,
    stack: [],
    own: [],
  };
}

class Book {
  /** @param {ChartData} chart @param {ProcessData} process */
  constructor(chart, process) {
    this.chart = chart;
    this.process = process;
    this.isHost = chart.mostResident !== null;
    this.figureName = this.isHost ? "resident" : "as nvidia-smi shows it";
    this.strands = chart.strands.map(unpackStrand);
    this.times = chart.points.map((point) => point[0]);
    this.figures = chart.points.map((point) => point[1]);
    /** @type {number[][]} */
    this.changes = chart.points.map(([, , ...changes]) => changes);
    this.totals = this.sum(() => true);
    this.asked = this.sum((strand) => strand.kind.role === "allocation" && !strand.isSegment);
    if (chart.censuses.length) this.addCensusStrands();
    this.heights = this.totals.map((total, point) => Math.max(total, this.figures[point] ?? 0));
    this.peak = this.highest(0, this.times.length);
  }

  /** A census is older than the moments after it, so it fills only the room that the allocations leave. */
  addCensusStrands() {
    const first = this.strands.length;
    this.strands.push(censusStrand("other-pages", "code, stacks and other pages"),
                      censusStrand("free-heap", "free heap"));
    let before = [0, 0];
    this.changes.forEach((changes, point) => {
      const rows = this.censusAt(point)?.rows ?? [];
      /** @param {(name: string) => boolean} counts */
      const sum = (counts) =>
          d3.sum(rows, (/** @type {number[]} */ row) => (counts(data.kinds[row[0]].name) ? row[1] : 0));
      const room = Math.max((this.figures[point] ?? 0) - this.totals[point], 0);
      const other = clamp(sum((name) => name !== "free-heap" && name !== "untouched"), 0, room);
      const now = [other, clamp(sum((name) => name === "free-heap"), 0, room - other)];
      now.forEach((bytes, index) => bytes !== before[index] && changes.push(first + index, bytes - before[index], 0));
      before = now;
    });
  }

  /** @param {number} point @returns {Census | undefined} */
  censusAt(point) {
    const {censuses} = this.chart;
    return censuses[d3.bisector((/** @type {Census} */ census) => census.from).right(censuses, point) - 1];
  }

  /**
   * The last point by then, or -1.
   * @param {number} time
   * @returns {number}
   */
  pointAt(time) {
    return d3.bisectRight(this.times, time) - 1;
  }

  /**
   * Of the points from `begin` up to `end`; at equal heights, the fullest.
   * @param {number} begin
   * @param {number} end
   */
  highest(begin, end) {
    let best = begin;
    for (let point = begin + 1; point < end; ++point) {
      const rise = this.heights[point] - this.heights[best];
      if (rise > 0 || (rise === 0 && this.asked[point] > this.asked[best])) best = point;
    }
    return best;
  }

  /**
   * The bytes of each layer at each point.
   * @param {number[]} layerOf By strand; -1 for none.
   * @param {number} count
   */
  layers(layerOf, count) {
    const now = new Float64Array(count);
    const layers = Array.from(now, () => new Float64Array(this.times.length));
    this.changes.forEach((changes, point) => {
      for (let at = 0; at < changes.length; at += 3) {
        if (layerOf[changes[at]] >= 0) now[layerOf[changes[at]]] += changes[at + 1];
      }
      for (let layer = 0; layer < count; ++layer) layers[layer][point] = now[layer];
    });
    return layers;
  }

  /** @param {(strand: Strand) => boolean} counts */
  sum(counts) {
    return this.layers(this.strands.map((strand) => (counts(strand) ? 0 : -1)), 1)[0];
  }

  /**
   * The strands that have anything, largest first.
   * @param {number} point
   */
  holdingsAt(point) {
    const holdings = this.strands.map((strand) => ({strand, bytes: 0, count: 0}));
    for (const changes of this.changes.slice(0, point + 1)) {
      for (let at = 0; at < changes.length; at += 3) {
        holdings[changes[at]].bytes += changes[at + 1];
        holdings[changes[at]].count += changes[at + 2];
      }
    }
    return holdings.filter(({bytes}) => bytes !== 0).sort((a, b) => b.bytes - a.bytes);
  }

  /** The earliest end that a pile here has been given, with the rate of all its piles. */
  forecast() {
    const piles = this.process.lastRises.flatMap(([number, from]) => {
      const {forecast, isProblem} = data.findings[number];
      const isHere = this.strands.some((strand) => strand.finding === number);
      return forecast && isProblem && isHere ? [{...forecast, from, to: from + forecast.seconds}] : [];
    });
    const [first] = piles.sort((a, b) => a.to - b.to);
    return first ? {...first, rate: piles.reduce((sum, pile) => sum + pile.rate, 0)} : null;
  }
}

/** @typedef {ReturnType<Book["holdingsAt"]>[0]} Holding */

const books = data.processes.flatMap((process) => process.charts.map((chart) => new Book(chart, process)));

/**
 * The books that can stand side by side, by the name of their kind.
 * @type {Map<string, Book[]>}
 */
const groups = new Map();
for (const book of [...books].sort((a, b) => a.chart.space - b.chart.space)) {
  if (!groups.has(book.chart.group)) groups.set(book.chart.group, []);
  groups.get(book.chart.group)?.push(book);
}

/** @param {Book} book */
const peersOf = (book) => groups.get(book.chart.group) ?? [];

/** @param {Book[]} among */
const largestOf = (among) => among[bestPlace(among.length, (place) => among[place].heights[among[place].peak])];
