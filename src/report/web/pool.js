// Where the blocks lay in a pool's segments.

const poolRows = 8;

/** @param {PoolMap["spans"][0]} span @param {number} rowBytes */
function segmentView({address, bytes, blocks}, rowBytes) {
  const style = `width: calc(${(100 * bytes) / rowBytes}% - 3px); background: ${hatching}`;
  const segment = make("div", {style, title: `A segment of ${sizeText(bytes)} at ${address}`});
  return fill(segment, blocks.map(([offset, extent, number, count, used]) => {
    const strand = chosen.book.strands[number];
    const place = `left: ${(100 * offset) / bytes}%; width: ${(100 * extent) / bytes}%`;
    return make("i", {
      style: `${place}; background: ${paint(currentBands().of(strand), isDimmed(strand))}`,
      title: `${sizeText(used)}${count > 1 ? ` in ${count} blocks, mostly` : ""}: ${siteText(strand)}`,
    });
  }));
}

function drawPool() {
  const {book, point} = chosen;
  const maps = book.chart.maps.filter(({reserved}) => reserved > 0).sort((a, b) => a.time - b.time);
  byId("pool").hidden = maps.length === 0;
  if (maps.length === 0) return;
  const time = book.times[point] ?? 0;
  const place = bestPlace(maps.length, (each) => -Math.abs(maps[each].time - time));
  const {reserved, used, largestGap, segments, spans} = maps[place];
  byId("pool-title").textContent = `The pool's segments at ${timeText(maps[place].time, viewSpan())}` +
      (maps[place].time === time ? "" : ", the nearest moment that has a map");
  /** @param {string} text @param {PoolMap | undefined} map */
  const step = (text, map) => control(text, () => map && pickTime(map.time), {"aria-disabled": map ? undefined : true});
  fill(byId("pool-controls"), [step("Earlier map", maps[place - 1]), step("Later map", maps[place + 1])]);
  byId("pool-summary").textContent =
      `Blocks use ${sizeText(used)} of ${sizeText(reserved)} in ${counted(segments, "segment")}. ` +
      `The hatched ${sizeText(reserved - used)} is free, and its largest piece has ${sizeText(largestGap)}.` +
      (spans.length < segments ? ` The largest ${spans.length} segments are drawn.` : "");
  const rowBytes = Math.max(spans[0].bytes, reserved / poolRows);
  fill(byId("segments"), spans.map((span) => segmentView(span, rowBytes)));
}
