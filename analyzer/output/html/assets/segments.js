// The pool at the picked moment: its segments end to end, wrapped like text, with their blocks.
import { blockClass, pickLine, state, timeline } from "./model.js";
import { asBytes, asCount, byId, counted, hideTip, showTip } from "./words.js";

const MAP_ROWS = 10;
const MAP_ROW_HEIGHT = 18;
const SEGMENT_GAP = 3;

// The path of a stretch that may run over the end of a row.
function wrapped(start, size, width) {
  let path = "";
  for (let at = start, left = Math.max(size, 1); left > 0.01; ) {
    const row = Math.floor(at / width + 1e-9);
    const part = Math.min(left, (row + 1) * width - at);
    path += `M${at - row * width} ${row * MAP_ROW_HEIGHT}h${part}v${MAP_ROW_HEIGHT - 3}h${-part}z`;
    at += part;
    left -= part;
  }
  return path;
}

export function drawSegments() {
  const { segments, segmentsLeftOut } = state.scene;
  byId("pool").hidden = segments.length === 0;
  const width = byId("segments").clientWidth;
  if (!width) return;
  const reserved = d3.sum(segments, ([bytes]) => bytes);
  const scale = (width * MAP_ROWS) / (reserved || 1);
  const svg = d3.create("svg").attr("width", width);
  const add = (className, start, size, tip) =>
    svg
      .append("path")
      .attr("class", className)
      .attr("d", wrapped(start, size, width))
      .on("mouseleave", hideTip)
      .on("mousemove", () => showTip(d3.event, tip));
  let start = 0;
  let inUse = 0;
  for (const [bytes, pieces] of segments) {
    const used = d3.sum(pieces, (piece) => piece[2]);
    const about = `a segment of ${asBytes(bytes)}, with ${asBytes(bytes - used)} cached`;
    add("cached", start, bytes * scale, [about]);
    for (const [offset, extent, size, blocks, line] of pieces) {
      const place = timeline.lines[line]?.place;
      const tip = [
        place?.label,
        place?.source,
        `${asBytes(size)} in ${counted(blocks, "block")}`,
        about,
      ];
      add(blockClass(line), start + offset * scale, extent * scale, tip)
        .attr("fill-opacity", Math.max(size / (extent || 1), 0.4))
        .on("click", () => pickLine(line));
    }
    start += Math.max(bytes * scale, 1) + SEGMENT_GAP;
    inUse += used;
  }
  svg.attr("height", Math.ceil(start / width) * MAP_ROW_HEIGHT);
  byId("segments").replaceChildren(svg.node());
  const rest = segmentsLeftOut ? `; ${asCount(segmentsLeftOut)} smaller ones are not drawn` : "";
  byId("segments-title").textContent =
    `The pool: ${counted(segments.length, "segment")}, with ${asBytes(inUse)} in use and ` +
    `${asBytes(reserved - inUse)} cached (pale)${rest}`;
}
