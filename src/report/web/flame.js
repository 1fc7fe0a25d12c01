// Who holds what at the picked moment, as a flame graph that hangs from its root.

const flameRow = 23;
const leastBoxPixels = 2;

/**
 * @typedef {object} Box
 * @property {string} key
 * @property {string} label
 * @property {number | null} frame
 * @property {Strand | null} strand Of an owner, which ends a stack.
 * @property {number} bytes
 * @property {boolean} isLit
 * @property {Box | null} parent
 * @property {Map<string, Box>} children
 */

/** @param {Holding[]} holdings */
function flameTree(holdings) {
  /** @type {(key: string, label: string, parent: Box | null) => Box} */
  const newBox = (key, label, parent) =>
      ({key, label, frame: null, strand: null, bytes: 0, isLit: false, parent, children: new Map()});
  const root = newBox("", chosen.book.chart.name, null);
  for (const {strand, bytes} of holdings.filter((holding) => holding.bytes > 0)) {
    const stack = chosen.allFrames ? strand.stack : strand.own;
    let box = root;
    /** @param {string} key @param {string} label @param {Partial<Box>} more */
    const enter = (key, label, more) => {
      if (!box.children.has(key)) box.children.set(key, {...newBox(key, label, box), ...more});
      box = /** @type {Box} */ (box.children.get(key));
    };
    for (const frame of [...stack].reverse()) enter(`${frame}`, frameList[frame].label, {frame});
    const owner = stack.length ? ownerText(strand) : siteText(strand);
    enter(`owner ${owner}`, owner, {strand});
    for (let /** @type {Box | null} */ each = box; each; each = each.parent) {
      each.bytes += bytes;
      each.isLit ||= !isDimmed(strand);
    }
  }
  return root;
}

/** @param {Box} box @returns {string[]} */
const pathOf = (box) => (box.parent ? [...pathOf(box.parent), box.key] : []);

/** @param {Box} box */
const childrenOf = (box) => [...box.children.values()].sort((a, b) => b.bytes - a.bytes);

/** @param {Box} box @param {boolean} withSource */
function describeBox({label, frame, strand, bytes}, withSource) {
  const about = frame !== null ? [frameList[frame].name, frameList[frame].path] :
                                 [label, strand?.heldBy && `held by ${strand.heldBy}`];
  fill(byId("flame-detail"), [
    make("p", {}, make("b", {}, sizeText(bytes)), " ", ...prose(about.filter(Boolean).join(", "))),
    withSource && frame !== null && data.excerpts[frame] && sourceView("at", frame),
  ]);
}

/** @param {Box} box @param {string} key @returns {Box | null | undefined} */
function neighbourOf(box, key) {
  const siblings = box.parent ? childrenOf(box.parent) : [];
  const place = siblings.indexOf(box);
  return {
    ArrowUp: box.parent,
    ArrowDown: childrenOf(box)[0],
    ArrowLeft: siblings[place - 1],
    ArrowRight: siblings[place + 1]
  }[key];
}

/** @param {Holding[]} holdings */
function drawFlame(holdings) {
  const flame = byId("flame");
  let widest = flameTree(holdings);
  for (const key of chosen.flamePath) widest = widest.children.get(key) ?? widest;
  /** @type {Map<Box, HTMLElement>} */
  const drawn = new Map();
  let rows = 0;

  /** @param {Box} box @param {number} row @param {number} left @param {number} width In parts of the whole. */
  const add = (box, row, left, width) => {
    const path = pathOf(box);
    const band = box.strand && currentBands().of(box.strand);
    const classes = [band && "owner", band && !band.colour && "unused", !box.isLit && "dim"];
    const text = `${box.label} · ${sizeText(box.bytes)}`;
    const element =
        button(`box ${path.join(" ")}`, andDraw(() => (chosen.flamePath = path)),
               {class: classes.filter(Boolean).join(" "), tabindex: box === widest ? 0 : -1, title: text}, text);
    Object.assign(element.style, {top: `${row * flameRow}px`, left: `${100 * left}%`, width: `${100 * width}%`});
    if (band) element.style.background = paint(band, !box.isLit);
    element.addEventListener("focus",
                             () => box !== widest && element.matches(":focus-visible") && describeBox(box, false));
    element.addEventListener("keydown", (event) => {
      if (!event.key.startsWith("Arrow")) return;
      event.preventDefault();
      drawn.get(neighbourOf(box, event.key) ?? box)?.focus();
    });
    drawn.set(box, element);
    rows = Math.max(rows, row + 1);
  };
  const least = leastBoxPixels / flame.clientWidth;
  /** @param {Box} box @param {number} row @param {number} left */
  const addWithin = (box, row, left) => {
    const width = widest.bytes ? box.bytes / widest.bytes : 1;
    if (width < least) return;
    add(box, row, left, width);
    for (const child of childrenOf(box)) {
      addWithin(child, row + 1, left);
      left += child.bytes / widest.bytes;
    }
  };
  const depth = pathOf(widest).length;
  for (let box = widest.parent, row = depth - 1; box; box = box.parent, --row) add(box, row, 0, 1);
  addWithin(widest, depth, 0);

  fill(flame, [...drawn.values()]).style.height = `${rows * flameRow}px`;
  if (depth > 0)
    describeBox(widest, true);
  else
    fill(byId("flame-detail"),
         [make("p", {class: "quiet"}, "Callers are above what they call. Pick a box to widen it and see its source.")]);
  const toggleFrames = () => Object.assign(chosen, {allFrames: !chosen.allFrames, flamePath: []});
  fill(byId("flame-controls"), [control("Libraries' frames", toggleFrames, {"aria-pressed": chosen.allFrames})]);
}
