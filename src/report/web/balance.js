// The balance of the picked moment, and its largest sites.

const sitesShown = 8;

/** @param {string} tag @param {Content} label @param {string} size */
const sizeRow = (tag, label, size) => make("tr", {}, make(tag, {}, label), make(tag, {class: "size"}, size));

/**
 * Sums holdings by a name, largest first.
 * @param {Holding[]} holdings
 * @param {(strand: Strand) => string} nameOf
 */
function sumBy(holdings, nameOf) {
  /** @type {Map<string, Holding & {name: string}>} */
  const sums = new Map();
  for (const {strand, bytes, count} of holdings) {
    const name = nameOf(strand);
    const sum = sums.get(name) ?? {name, strand, bytes: 0, count: 0};
    sums.set(name, {...sum, bytes: sum.bytes + bytes, count: sum.count + count});
  }
  return [...sums.values()].filter(({bytes}) => bytes !== 0).sort((a, b) => b.bytes - a.bytes);
}

/**
 * With a tilde if it may be an estimate.
 * @param {Holding} holding
 */
function heldText({strand, bytes}) {
  return (chosen.book.chart.isSampled && strand.kind.name === "heap" ? "~" : "") + sizeText(bytes);
}

/**
 * Only a census can balance the host, so that has a table and a time of its own.
 * @param {Census} census
 */
function censusTable({time, figure, allocated, rows}) {
  const explained = rows.reduce((sum, [, bytes]) => sum + bytes, allocated);
  return make(
      "table", {style: "margin-top: 12px"},
      sizeRow("th", `Resident at the last census, ${timeText(time, viewSpan())}`, sizeText(figure)),
      sizeRow("td", "allocated", sizeText(allocated)),
      ...[...rows].sort((a, b) => b[1] - a[1]).map(([kind,
                                                     bytes]) => sizeRow("td", data.kinds[kind].label, sizeText(bytes))),
      sizeRow("td", "unexplained", sizeText(figure - explained)));
}

/** @param {Holding[]} holdings */
function drawBalance(holdings) {
  const {book, point} = chosen;
  const total = book.totals[point] ?? 0;
  const figure = book.isHost ? null : book.figures[point] ?? null;
  const census = book.censusAt(point);
  fill(byId("balance"), [
    make("table", {},
         sizeRow("th",
                 figure !== null ? "As nvidia-smi shows it" :
                     book.isHost ? "Allocated" :
                                   "As recorded",
                 sizeText(figure ?? total)),
         ...sumBy(holdings, ({kind}) => kind.label).map((row) => sizeRow("td", row.name, heldText(row))),
         figure !== null && sizeRow("td", "unexplained", sizeText(figure - total))),
    census && censusTable(census),
  ]);
}

/** @param {Holding & {name: string}} site */
function siteRow(site) {
  const {name, strand, count} = site;
  const light = {key: `site ${name}`, name, has: (/** @type {Strand} */ other) => siteText(other) === name};
  const isPicked = chosen.light?.key === light.key;
  const calls =
      strand.kind.role === "allocation" && strand.call ? `${count.toLocaleString("en")} × ${strand.call}` : strand.call;
  const about = [calls, strand.heldBy && `held by ${strand.heldBy}`].filter(Boolean).join(", ");
  return make("tr", {class: isDimmed(strand) ? "dim" : undefined},
              make("td", {},
                   button(light.key, andDraw(() => toggleLight(light)), {"aria-pressed": isPicked},
                          swatch(currentBands().of(strand), isDimmed(strand)), name),
                   make("span", {class: "quiet"}, ...prose(about)),
                   isPicked && strand.own.length > 0 && sourceView("at", strand.own[0])),
              make("td", {class: "size"}, heldText(site)));
}

/** @param {Holding[]} holdings */
function drawSites(holdings) {
  const matching = chosen.query ? holdings.filter(({strand}) => !isDimmed(strand)) : holdings;
  const sites = sumBy(matching.filter(({strand}) => strand.isRest || (strand.call && !isUnused(strand))), siteText);
  const others = sites.slice(sitesShown);
  fill(byId("sites"),
       [make("table", {}, sizeRow("th", chosen.query ? "Sites that match" : "Largest sites", ""),
             ...sites.slice(0, sitesShown).map(siteRow),
             others.length > 0 &&
                 sizeRow("td", `${others.length} more`, sizeText(others.reduce((sum, {bytes}) => sum + bytes, 0))),
             sites.length === 0 && sizeRow("td", "None at this moment", ""))]);
}

/** @param {Holding[]} holdings */
function drawMoment(holdings) {
  const {book, point, time} = chosen;
  const landmark = point === book.chart.failure ? ", the failure" :
      point === book.peak                       ? ", its peak" :
      point === endPoint()                      ? ", the end" :
                                                  "";
  // Between two points of a thinned course, more may have happened.
  const isKnown = book.chart.grain === 0 || point < 0;
  byId("moment-title").textContent =
      `${book.chart.name} at ${timeText(isKnown ? time : book.times[point], viewSpan())}${landmark}`;
  const own = holdings.filter(({strand}) => strand.kind.role !== "census");
  drawBalance(own);
  drawSites(own);
}
