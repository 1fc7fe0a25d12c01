// The pointer and the keys, on the plot.

/** @param {MouseEvent} event */
function columnUnder(event) {
  const x = event.clientX - byId("plot").getBoundingClientRect().left - plotMargin.left;
  return clamp(Math.floor(x), 0, plotted.columns.length - 1);
}

/**
 * Picks what is drawn in that column, which is the highest that stood during it.
 * @param {number} column
 */
function pickColumn(column) {
  const {book} = chosen;
  const [point, time] = [plotted.columns[column], plotted.x.invert(column)];
  if (point >= 0)
    pick(point, Math.max(book.times[point], time));
  else if (time > book.process.end)
    pick(endPoint());
  else
    pick(-1, time);
}

/** @param {PointerEvent} event */
function showTip(event) {
  const {book} = chosen;
  const column = columnUnder(event);
  const [point, tip] = [plotted.columns[column], byId("tip")];
  tip.hidden = point < 0 || event.pointerType === "touch";
  if (tip.hidden) return;
  const bytes = plotted.y.invert(event.clientY - byId("plot").getBoundingClientRect().top - plotMargin.top);
  const layer = plotted.stack.find(({low, high}) => low[point] <= bytes && bytes < high[point]);
  const figure = book.figures[point];
  const near = book.process.mishaps.filter(([time]) => Math.abs(plotted.x(time) - column) < 6);
  fill(tip, [
    make("b", {}, timeText(plotted.x.invert(column), viewSpan())),
    make("div", {},
         figure === null ? `${sizeText(book.totals[point])} in all` : `${sizeText(figure)} ${book.figureName}`),
    layer &&
        make("div", {}, swatch(layer.band), ` ${sizeText(layer.high[point] - layer.low[point])} ${layer.band.name}`),
    ...near.slice(-3).map(([, what, details]) => make("div", {}, `✕ ${what}: ${details}`)),
  ]);
  const width = plotted.columns.length;
  tip.style.left = column < width / 2 ? `${plotMargin.left + column + 14}px` : "";
  tip.style.right = column < width / 2 ? "" : `${plotMargin.right + width - column + 14}px`;
}

/**
 * To the next point that is drawn apart from this one.
 * @param {number} columns
 */
function moveAlong(columns) {
  const {book, point, time} = chosen;
  const target = book.pointAt(time + (columns * viewSpan()) / plotted.columns.length);
  const next = columns > 0 ? Math.max(target, point + 1) : Math.min(target, point - 1);
  pick(clamp(next, 0, book.times.length - 1));
}

/** @type {Record<string, (() => void) | undefined>} */
const plotKeys = {
  ArrowLeft: () => moveAlong(-4),
  ArrowRight: () => moveAlong(4),
  PageDown: () => moveAlong(-80),
  PageUp: () => moveAlong(80),
  Home: () => pick(0),
  End: () => pick(endPoint()),
  p: () => pick(chosen.book.peak),
  "+": () => zoomBy(2),
  "=": () => zoomBy(2),
  "-": () => zoomBy(1 / 2),
  0: () => frameView(0, endOf(chosen.book)),
};

/** @param {() => void} draw */
function steerPlot(draw) {
  const plot = byId("plot");
  const leastDrag = 6;
  /** @type {number | null} */
  let start = null;
  /** @param {number} from @param {number} to */
  const shade = (from, to) =>
      d3.select("#chart .choice").attr("x", Math.min(from, to)).attr("width", Math.abs(to - from));

  plot.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    start = columnUnder(event);
    plot.setPointerCapture(event.pointerId);
  });
  plot.addEventListener("pointermove", (event) => {
    showTip(event);
    if (start !== null) shade(start, columnUnder(event));
  });
  plot.addEventListener("pointerup", (event) => {
    if (start === null) return;
    const [from, to] = d3.extent([start, columnUnder(event)]);
    start = null;
    if (to - from < leastDrag)
      pickColumn(columnUnder(event));
    else
      setView(plotted.x.invert(from), plotted.x.invert(to + 1));
    byId("tip").hidden = true;
    draw();
  });
  plot.addEventListener("pointercancel", () => {
    start = null;
    shade(0, 0);
  });
  plot.addEventListener("pointerleave", () => (byId("tip").hidden = true));
  // A touchpad's pinch comes with the control key. The plain wheel is left to the page.
  plot.addEventListener("wheel", (event) => {
    const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (!event.ctrlKey && !event.metaKey && !isSideways) return;
    event.preventDefault();
    const shift = (event.deltaX * viewSpan()) / plotted.columns.length;
    if (isSideways)
      setView(chosen.view[0] + shift, chosen.view[1] + shift);
    else
      zoomBy(2 ** clamp(-event.deltaY / 100, -1, 1), plotted.x.invert(columnUnder(event)));
    draw();
  }, {passive: false});
  plot.addEventListener("keydown", (event) => {
    const action = plotKeys[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
    draw();
  });
}
