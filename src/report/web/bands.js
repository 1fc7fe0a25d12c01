// The bands in which strands are stacked. All books of a group share them, so that a colour means one thing.

const colouredBands = 7;
const hatching = "linear-gradient(135deg, var(--hatch) 9%, var(--hatch-ground) 0 50%, " +
    "var(--hatch) 0 59%, var(--hatch-ground) 0) 0 0 / 7px 7px";

/**
 * @typedef {object} Band
 * @property {string} name
 * @property {string} colour None for memory that nobody uses, which is hatched.
 */

/** @param {Strand} strand */
const isUnused = ({kind, isSegment}) =>
    isSegment || kind.role === "pool" || kind.name === "rounding" || kind.name === "free-heap";

/** @param {Strand} strand */
function ownerText({owner, purpose, details, isRest, kind}) {
  if (isRest) return `${kind.label}, smaller sites`;
  return owner + (purpose || details ? ` (${purpose || details})` : "");
}

/** @param {Strand} strand */
const siteText = (strand) => ownerText(strand) + (strand.place ? `, ${strand.place}` : "");

/** @param {Band} band @param {boolean} isDim */
const paint = (band, isDim) => (isDim ? "linear-gradient(var(--veil), var(--veil)), " : "") + (band.colour || hatching);

/** @param {Band} band */
const swatch = (band, isDim = false) => make("span", {class: "swatch", style: `background: ${paint(band, isDim)}`});

class Bands {
  /** @param {Book[]} group @param {boolean} bySite */
  constructor(group, bySite) {
    const {isHost} = group[0];
    /** @type {Band[]} */
    const [unused, overhead, others] = [
      {name: isHost ? "free heap" : "kept by pools, and unused", colour: ""},
      {name: isHost ? "code, stacks and other pages" : "contexts and other overhead", colour: "var(--overhead)"},
      {name: "other sites", colour: "var(--others)"},
    ];
    /** @param {Strand} strand Overhead is told apart only where it is a problem. */
    const fixedBand = (strand) => {
      const isProblem = strand.finding !== null && data.findings[strand.finding].isProblem;
      if (isUnused(strand)) return unused;
      if (strand.kind.role === "census" || (strand.kind.role === "overhead" && !isProblem)) return overhead;
      return strand.isRest ? others : null;
    };
    /** @param {Strand} strand */
    const nameOf = (strand) => (bySite ? siteText(strand) : ownerText({...strand, details: ""}));
    const named = largestNames(group, (strand) => (fixedBand(strand) ? "" : nameOf(strand)));
    const byName = new Map(named.map(({name}, rank) => [name, {name, colour: `var(--band-${rank})`}]));

    /** @type {Map<Strand, Band>} */
    this.byStrand = new Map();
    for (const strand of group.flatMap((book) => book.strands)) {
      this.byStrand.set(strand, fixedBand(strand) ?? byName.get(nameOf(strand)) ?? others);
    }
    // What came first lies lowest and what comes and goes lies on top, so that each moves the fewest others.
    named.sort((a, b) => Number(a.isRestless) - Number(b.isRestless) || a.since - b.since);
    const coloured = named.map(({name}) => /** @type {Band} */ (byName.get(name)));
    /** From the bottom. */
    this.all = [overhead, others, ...coloured, unused];
  }

  /** @param {Strand} strand */
  of(strand) {
    return /** @type {Band} */ (this.byStrand.get(strand));
  }
}

/**
 * The names that come to the most in any book, and when each first has a tenth of that.
 * @param {Book[]} group
 * @param {(strand: Strand) => string} nameOf
 */
function largestNames(group, nameOf) {
  /** @type {Map<string, {name: string, peak: number, since: number, isRestless: boolean}>} */
  const found = new Map();
  for (const book of group) {
    const names = book.strands.map(nameOf);
    const distinct = [...new Set(names)].filter(Boolean).slice(0, 8 * colouredBands);
    book.layers(names.map((name) => distinct.indexOf(name)), distinct.length).forEach((bytes, index) => {
      const [name, peak] = [distinct[index], d3.max(bytes)];
      const since = book.times[bytes.findIndex((level) => level >= peak / 10)];
      const extremes = bytes.filter((level) => level > peak / 2 || level < peak / 4);
      const falls = extremes.filter((level, at) => level < peak / 4 && extremes[at - 1] > peak / 2).length;
      if (peak > (found.get(name)?.peak ?? 0)) found.set(name, {name, peak, since, isRestless: falls > 3});
    });
  }
  return [...found.values()].sort((a, b) => b.peak - a.peak).slice(0, colouredBands);
}

/**
 * A book's bands as layers to draw, from the bottom. Each has two: what is lit, and what is not.
 * @param {Book} book @param {Bands} bands @param {((strand: Strand) => boolean) | undefined} isLit
 */
function stackOf(book, bands, isLit) {
  const layerOf =
      book.strands.map((strand) => 2 * bands.all.indexOf(bands.of(strand)) + (isLit && !isLit(strand) ? 1 : 0));
  let below = new Float64Array(book.times.length);
  return book.layers(layerOf, 2 * bands.all.length).flatMap((bytes, layer) => {
    if (!bytes.some((level) => level > 0)) return [];
    const low = below;
    below = low.map((level, point) => level + Math.max(bytes[point], 0));
    return [{band: bands.all[layer >> 1], isDim: layer % 2 === 1, low, high: below}];
  });
}

/**
 * For each column of pixels, the highest point that stood during it, so that no peak is too brief to see; or -1.
 * @param {Book} book @param {number[]} view @param {number} width
 */
function columnsOf(book, [from, to], width) {
  return Array.from({length: width}, (_, column) => {
    const [begin, end] = [column, column + 1].map((edge) => from + ((to - from) * edge) / width);
    const last = book.pointAt(end);
    return last < 0 || begin > book.process.end ? -1 : book.highest(Math.max(book.pointAt(begin), 0), last + 1);
  });
}

/**
 * The corners of the steps that the columns make.
 * @param {number[]} columns
 * @returns {{x: number, point: number}[]}
 */
function cornersOf(columns) {
  return columns.flatMap((point, x) => [...(point !== columns[x - 1] ? [{x, point}] : []),
                                        ...(point !== columns[x + 1] ? [{x: x + 1, point}] : []),
  ]);
}

/**
 * Draws the layers and the figure's line into a group whose units are columns.
 * @param {any} target @param {Book} book @param {ReturnType<typeof stackOf>} stack @param {number[]} columns
 * @param {(bytes: number) => number} y
 */
function drawStack(target, book, stack, columns, y) {
  /** @typedef {ReturnType<typeof cornersOf>[0]} Corner */
  const corners = cornersOf(columns).filter(({point}) => point >= 0);
  /** @param {ArrayLike<number | null>} bytes */
  const height = (bytes) => (/** @type {Corner} */ {point}) => y(bytes[point] ?? 0).toFixed(1);
  const along = (/** @type {Corner} */ {x}) => x;
  for (const {band, isDim, low, high} of stack) {
    target.append("path")
        .attr("class", isDim ? "band dim" : "band")
        .style("fill", band.colour || "url(#hatch)")
        .attr("d", d3.area().x(along).y0(height(low)).y1(height(high))(corners));
  }
  const hasFigure = (/** @type {Corner} */ {point}) => book.figures[point] !== null;
  return d3.line().defined(hasFigure).x(along).y(height(book.figures))(corners);
}
