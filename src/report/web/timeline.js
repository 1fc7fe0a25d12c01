// What stands around the plot: the kinds of memory, the processes side by side, the buttons and the legend.

/**
 * An action, followed by a new drawing.
 * @param {() => unknown} action
 */
const andDraw = (action) => () => {
  action();
  draw();
};

/**
 * @param {string} text
 * @param {() => unknown} action
 * @param {Record<string, string | boolean | undefined>} attributes
 */
const control = (text, action, attributes = {}) => button(text, andDraw(action), attributes, text);

function drawGroups() {
  fill(byId("groups"), [...groups].map(([name, group]) => {
    const open = () => openBook(group.find(({process}) => process === chosen.book.process) ?? largestOf(group));
    return control(name, open, {"aria-pressed": name === chosen.book.chart.group});
  }));
}

/** @param {Book} book @param {number} top */
function drawTile(book, top) {
  const [width, height] = [160, 46];
  const {process, chart, heights, peak} = book;
  const isAlone = peersOf(book).every((peer) => peer === book || peer.process !== process);
  const name = isAlone ? process.name : `${chart.name}, ${process.name}`;
  const tile =
      button(`tile ${books.indexOf(book)}`, andDraw(() => openBook(book)), {title: `${name}: ${process.command}`},
             make("span", {}, name), make("span", {class: "quiet"}, `${sizeText(heights[peak])} at most`));
  const svg =
      d3.select(tile).append("svg").attr("viewBox", `0 0 ${width} ${height}`).attr("preserveAspectRatio", "none");
  const y = d3.scaleLinear([0, top], [height, 1]);
  const line =
      drawStack(svg, book, stackOf(book, currentBands(), chosen.light?.has), columnsOf(book, chosen.view, width), y);
  svg.append("path").attr("d", line).style("fill", "none").style("stroke", "var(--ink)");
  return tile;
}

/** Tiles are costly where there are many, so they are drawn anew only when what they show has changed. */
const tiled = {
  shows: "",
  limit: 24
};

function drawTiles() {
  const [group, tiles] = [peersOf(chosen.book), byId("tiles")];
  tiles.hidden = group.length < 2;
  const largest = new Set([...group].sort((a, b) => b.heights[b.peak] - a.heights[a.peak]).slice(0, tiled.limit));
  const shown = tiles.hidden ? [] : group.filter((book) => largest.has(book) || book === chosen.book);
  const {view, bySite, light, query} = chosen;
  const shows = JSON.stringify([shown.map((book) => books.indexOf(book)), view, bySite, light?.key, query]);
  if (shows !== tiled.shows) {
    tiled.shows = shows;
    const {heights, peak} = largestOf(group);
    const more = group.length - shown.length;
    fill(tiles, [
      ...shown.map((book) => drawTile(book, heights[peak])),
      !tiles.hidden && more > 0 &&
          button("more tiles", andDraw(() => (tiled.limit *= 4)), {}, `${more} more, none larger`)
    ]);
  }
  shown.forEach((book, place) => tiles.children[place].setAttribute("aria-pressed", String(book === chosen.book)));
}

function drawControls() {
  const {book} = chosen;
  const {failure, capacity} = book.chart;
  const forecast = book.forecast();
  /** @param {string} text @param {number} point */
  const jump = (text, point) => control(text, () => pick(point), {"aria-pressed": point === chosen.point});
  const showForecast = () => {
    setView(0, lastTime());
    chosen.toCapacity = true;
  };
  fill(byId("controls"), [
    jump("Peak", book.peak),
    failure !== null && jump("Failure", failure),
    jump("End", endPoint()),
    control("−", () => zoomBy(1 / 2), {"aria-label": "Zoom out", class: "gap"}),
    control("+", () => zoomBy(2), {"aria-label": "Zoom in"}),
    control("Whole run", () => frameView(0, endOf(book))),
    forecast && control("Forecast", showForecast),
    capacity !== null &&
        control("To capacity", () => (chosen.toCapacity = !chosen.toCapacity),
                {"aria-pressed": chosen.toCapacity, class: "gap"}),
    control("By site", () => (chosen.bySite = !chosen.bySite), {"aria-pressed": chosen.bySite}),
  ]);
}

/** @param {Holding[]} holdings */
function drawLegend(holdings) {
  const {book, point} = chosen;
  const bands = currentBands();
  const items = [...new Set(plotted.stack.map(({band}) => band))].reverse().map((band) => {
    const light = {
      key: `band ${band.name}`,
      name: band.name,
      has: (/** @type {Strand} */ strand) => bands.of(strand) === band
    };
    const bytes = holdings.reduce((sum, holding) => sum + (light.has(holding.strand) ? holding.bytes : 0), 0);
    const isDim = plotted.stack.every((layer) => layer.band !== band || layer.isDim);
    return button(light.key, andDraw(() => toggleLight(light)),
                  {"aria-pressed": chosen.light?.key === light.key, class: isDim ? "dim" : undefined},
                  swatch(band, isDim), make("span", {class: "name"}, band.name),
                  make("span", {class: "size"}, sizeText(bytes)));
  });
  const hasFigure = book.figures.some((figure) => figure !== null);
  const line = make("div", {}, make("span", {class: "swatch line"}), book.figureName,
                    make("span", {class: "size"}, sizeText(book.figures[point] ?? 0)));
  fill(byId("legend"), [hasFigure && line, ...items]);
}

/** @param {Holding[]} holdings */
function drawLit(holdings) {
  const {light, book} = chosen;
  if (!light) return void fill(byId("lit"), []);
  const now = holdings.reduce((sum, {strand, bytes}) => sum + (light.has(strand) ? bytes : 0), 0);
  const most = d3.max(book.sum(light.has));
  fill(byId("lit"), [
    most > 0 ? `Lit: ${light.name}, with ${sizeText(now)} at this moment and ${sizeText(most)} at most.` :
               `Nothing here for ${light.name}.`,
    control("Clear", () => toggleLight(null)),
  ]);
}

/** @param {Holding[]} holdings */
function drawTimeline(holdings) {
  const {chart, process} = chosen.book;
  byId("chart-title").textContent = chart.name + (data.processes.length > 1 ? ` in ${process.name}` : " over time");
  byId("chart-title").title = process.command;
  drawGroups();
  drawControls();
  drawPlot();
  drawTiles();
  drawLegend(holdings);
  drawLit(holdings);
  byId("hint").textContent = [
    "Click to pick a moment, and drag to zoom; or use the arrow keys, + and −.",
    process.stepIs && `A step is one ${process.stepIs}.`,
    chart.grain > viewSpan() / plotted.columns.length &&
        `Of each ${durationText(chart.grain)}, the page has the highest, lowest and last moments.`,
  ].filter(Boolean).join(" ");
}
