// Memory over time.

const plotMargin = {
  left: 62,
  right: 10,
  top: 22,
  bottom: 24
};
const letterWidth = 6.4;

/** Of the last drawing, for the pointer. */
const plotted = {
  x: d3.scaleLinear(),
  y: d3.scaleLinear(),
  /** @type {number[]} */
  columns: [],
  /** @type {ReturnType<typeof stackOf>} */
  stack: [],
};

/**
 * Round numbers of binary units.
 * @param {number} top
 */
function byteTicks(top) {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(top / 6)));
  return d3.range(0, top, step);
}

/** @param {any} target @param {number} x @param {number} y @param {string} text @param {string} classes */
function addLabel(target, x, y, text, classes = "") {
  const width = plotted.columns.length;
  const room = width - 8;
  const shown = text.length * letterWidth > room ? text.slice(0, Math.floor(room / letterWidth) - 1) + "…" : text;
  const isLeft = x + 5 + shown.length * letterWidth > width;
  target.append("text")
      .attr("class", `label ${classes}`)
      .attr("x", isLeft ? Math.max(x - 5, shown.length * letterWidth) : x + 5)
      .attr("y", y)
      .attr("text-anchor", isLeft ? "end" : "start")
      .text(shown);
}

/** @param {any} target @param {number[]} from @param {number[]} to */
const addLine = (target, [x1, y1], [x2, y2]) =>
    target.append("line").attr("x1", x1).attr("y1", y1).attr("x2", x2).attr("y2", y2);

/**
 * A narrow plot has no room beside the capacity's label.
 * @param {number} row
 */
const labelRow = (row) => 11 + 15 * (row + (plotted.columns.length < 560 ? 1 : 0));

/** @param {number} time */
const isInView = (time) => time >= chosen.view[0] && time <= chosen.view[1];

/** @param {any} target @param {number} height */
function drawAxes(target, height) {
  const {x, y, columns} = plotted;
  const count = Math.max(2, columns.length / (60 + 8 * timeText(chosen.view[1], viewSpan()).length));
  const format = x.tickFormat(count);
  target.append("g")
      .attr("transform", `translate(0,${height})`)
      .call(d3.axisBottom(x).ticks(count).tickFormat((/** @type {number} */ time) => `${format(time)} s`));
  target.append("g").call(d3.axisLeft(y)
                              .tickValues(byteTicks(y.domain()[1]))
                              .tickFormat(sizeText)
                              .tickSize(-columns.length)
                              .tickPadding(6));
  target.selectAll("g").attr("font-size", null).attr("font-family", null);
}

/**
 * Writes each band's name where there is room for it, so that nothing rests on colour alone.
 * @param {any} target
 */
function labelBands(target) {
  const {y, columns, stack} = plotted;
  for (const {band, isDim, low, high} of stack) {
    const name = band.name.length > 64 ? `${band.name.slice(0, 63)}…` : band.name;
    const length = Math.ceil(name.length * letterWidth) + 12;
    for (let end = columns.length; !isDim && end >= length; end -= 8) {
      const under = columns.slice(end - length, end);
      const [top, bottom] = [
        d3.max(under, (/** @type {number} */ point) => y(high[point] ?? 0)),
        d3.min(under, (/** @type {number} */ point) => y(low[point] ?? 0))
      ];
      if (bottom - top < 15) continue;
      target.append("text")
          .attr("class", band.colour ? "on-band" : "label on-hatch")
          .attr("x", end - 8)
          .attr("y", (top + bottom) / 2 + 4)
          .attr("text-anchor", "end")
          .text(name);
      break;
    }
  }
}

/** @param {any} target */
function drawLimits(target) {
  const {y, columns} = plotted;
  const {chart, figures, isHost} = chosen.book;
  /** @param {number} bytes @param {string} text @param {string} classes */
  const limit = (bytes, text, classes) => {
    const isAbove = bytes > y.domain()[1];
    if (!isAbove) addLine(target, [0, y(bytes)], [columns.length, y(bytes)]).attr("class", `limit ${classes}`);
    if (!isAbove || !classes)
      addLabel(target, 0, isAbove ? 11 : y(bytes) - 5, `${isAbove ? "↑ " : ""}${text} ${sizeText(bytes)}`);
  };
  if (chart.capacity) limit(chart.capacity, isHost ? "the job can have" : "capacity", "");
  if (chart.mostResident && chart.mostResident > 1.05 * (d3.max(figures) ?? 0)) {
    limit(chart.mostResident, "resident at most", "faint");
  }
}

/** @param {any} target */
function drawSteps(target) {
  let free = 0;
  for (const [time, step] of chosen.book.process.steps.filter(([time]) => isInView(time))) {
    const [x, text] = [plotted.x(time), free === 0 ? `step ${step}` : `${step}`];
    const mark = target.append("g").attr("class", "step");
    const hasRoom = x >= free;
    addLine(mark, [x, hasRoom ? -7 : -4], [x, 0]);
    if (!hasRoom) continue;
    mark.append("text")
        .attr("x", x + (free === 0 ? 4 : 0))
        .attr("y", -10)
        .attr("text-anchor", free === 0 ? "end" : "middle")
        .text(text);
    free = x + `${step}`.length * letterWidth + 18;
  }
}

/** @param {any} target @param {number} height */
function drawMishaps(target, height) {
  const shown = chosen.book.process.mishaps.filter(([time]) => isInView(time));
  shown.forEach(([time, what], index) => {
    const mark = target.append("g").attr("class", "mishap");
    addLine(mark, [plotted.x(time), 0], [plotted.x(time), height]);
    if (index === shown.length - 1) addLabel(mark, plotted.x(time), labelRow(1), `✕ ${what}`, "alarm");
  });
}

/** @param {any} target @param {number} height */
function drawForecast(target, height) {
  const {book, view} = chosen;
  const forecast = book.forecast();
  if (!forecast || forecast.from > view[1] || forecast.to < view[0]) return;
  const {x, y} = plotted;
  const start = Math.max(...[0, 1].map((later) => book.heights[book.pointAt(forecast.from) + later] ?? 0));
  /** @param {number} time */
  const place = (time) => [x(time), y(start + forecast.rate * (time - forecast.from))];
  const atTop = forecast.from + Math.max(y.invert(labelRow(0) + 6) - start, 0) / forecast.rate;
  const [from, to] = [Math.max(forecast.from, view[0]), Math.min(forecast.to, view[1], atTop)];
  const mark = target.append("g").attr("class", "forecast");
  if (to > from) addLine(mark, place(from), place(to));
  const isSeen = isInView(forecast.to);
  if (isSeen) addLine(mark, [x(forecast.to), 0], [x(forecast.to), height]);
  const text =
      `forecast: runs out in step ${forecast.step}, ${durationText(forecast.seconds)} later${isSeen ? "" : " →"}`;
  addLabel(mark, isSeen ? x(forecast.to) : plotted.columns.length, labelRow(0), text, "alarm");
}

/**
 * The most that the vertical axis must show.
 * @param {number[]} columns
 */
function topOfPlot(columns) {
  const {chart, heights} = chosen.book;
  const isWhole = columns.includes(chosen.book.peak);
  const most = Math.max(1024, isWhole ? chart.mostResident ?? 0 : 0, ...columns.map((point) => heights[point] ?? 0));
  const showsCapacity = chart.capacity && (chosen.toCapacity || chart.capacity < 1.6 * most);
  const hasLabels = chosen.book.forecast() || chosen.book.process.mishaps.length !== 0;
  return showsCapacity ? 1.14 * Math.max(most, chart.capacity ?? 0) : (hasLabels ? 1.35 : 1.18) * most;
}

function drawPlot() {
  const {book} = chosen;
  const outer = byId("plot").clientWidth;
  const width = Math.max(outer - plotMargin.left - plotMargin.right, 50);
  const height = Math.round(clamp(width * 0.36, 200, 340));
  plotted.columns = columnsOf(book, chosen.view, width);
  plotted.stack = stackOf(book, currentBands(), chosen.light?.has);
  plotted.x.domain(chosen.view).range([0, width]);
  plotted.y.domain([0, topOfPlot(plotted.columns)]).range([height, 0]);

  const svg = d3.select("#chart").attr("height", height + plotMargin.top + plotMargin.bottom);
  svg.selectAll("*").remove();
  const hatch = svg.append("pattern")
                    .attr("id", "hatch")
                    .attr("width", 5)
                    .attr("height", 5)
                    .attr("patternUnits", "userSpaceOnUse")
                    .attr("patternTransform", "rotate(45)");
  hatch.append("rect").attr("width", 5).attr("height", 5).style("fill", "var(--hatch-ground)");
  hatch.append("rect").attr("width", 1).attr("height", 5).style("fill", "var(--hatch)");
  const area = svg.append("g").attr("transform", `translate(${plotMargin.left},${plotMargin.top})`);
  drawAxes(area, height);
  const line = drawStack(area, book, plotted.stack, plotted.columns, plotted.y);
  area.append("path").attr("class", "figure").attr("d", line);
  labelBands(area);
  if (isInView(chosen.time)) {
    area.append("path").attr("class", "cursor").attr("d", `M${plotted.x(chosen.time)},0v${height}l-4,6h8l-4,-6`);
  }
  drawLimits(area);
  drawSteps(area);
  drawForecast(area, height);
  drawMishaps(area, height);
  area.append("rect").attr("class", "choice").attr("height", height);

  const figure = book.figures[chosen.point] ?? book.totals[chosen.point] ?? 0;
  d3.select("#plot")
      .attr("aria-valuemin", 0)
      .attr("aria-valuemax", endOf(book))
      .attr("aria-valuenow", chosen.time)
      .attr("aria-valuetext", `${timeText(chosen.time, viewSpan())}, ${sizeText(figure)}`);
}
