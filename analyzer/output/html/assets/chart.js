// The timeline: the ledger's layers over time, and lanes of events on the same axis.
import { change, columnAt, layers, report, secondsAt, state, timeline } from "./model.js";
import {
  asBytes,
  asCount,
  asTime,
  button,
  byId,
  element,
  hideTip,
  showTip,
  timeUnit,
} from "./words.js";

const MARGIN = { top: 18, right: 8, bottom: 24, left: 68 };
const LANE_HEIGHT = 20;
const LEAST_COLUMNS = 8;
const LEAST_DRAG_PIXELS = 4;

function isShown(layer) {
  return !state.hiddenLayers.has(layer) && state.track.layers[layer].some((bytes) => bytes > 0);
}

function litLayers() {
  return timeline.findingLayers[state.finding] ?? 0;
}

function litBytes() {
  const isHere = report.findings[state.finding]?.device === state.track?.device;
  const found = isHere && !litLayers() ? state.track?.found[state.finding] : null;
  return found?.some((bytes) => bytes > 0) ? found : null;
}

function highest(values, bin) {
  return values ? d3.max(values.subarray(bin.first, bin.end)) : 0;
}

// A bin is the columns under one pixel. Each edge is at the highest that it gets in any of them.
// What is lit goes at the bottom, where its growth is plainest, out of the layers that hold it.
function makeBins(pixels, shown) {
  const lit = litBytes();
  const holders = lit ? timeline.foundIn[state.finding] : 0;
  const [first, end] = state.span;
  const count = Math.min(Math.floor(pixels), end - first);
  const edge = (index) => first + Math.floor(((end - first) * index) / count);
  return d3.range(count).map((index) => {
    const bin = { first: edge(index), end: edge(index + 1), lit: 0, tops: shown.map(() => 0) };
    for (let column = bin.first; column < bin.end; column++) {
      const sizes = shown.map((layer) => state.track.layers[layer][column]);
      let top = 0;
      shown.forEach((layer, place) => {
        const taken = (holders >> layer) & 1 ? Math.min(lit[column] - top, sizes[place]) : 0;
        sizes[place] -= taken;
        top += taken;
      });
      bin.lit = Math.max(bin.lit, top);
      sizes.forEach((bytes, place) => {
        top += bytes;
        bin.tops[place] = Math.max(bin.tops[place], top);
      });
    }
    return bin;
  });
}

function drawMemory(svg, bins, shown, x, height) {
  const { track } = state;
  const isWhole = state.hiddenLayers.size === 0;
  const used = (bin) => (isWhole ? highest(track.used, bin) : 0);
  const top = d3.max(bins, (bin) => Math.max(bin.tops.at(-1) ?? 0, used(bin)));
  const hasCapacity = isWhole && track.capacity && track.capacity <= track.ceiling;
  const ceiling = hasCapacity ? Math.max(track.capacity, top) : top * 1.05 || 1;
  const y = d3.scaleLinear([0, ceiling], [height, MARGIN.top]);
  const steps = [...bins, { ...bins.at(-1), isEdge: true }];
  const area = d3
    .area()
    .curve(d3.curveStepAfter)
    .x((bin) => x(bin.isEdge ? bin.end : bin.first));
  const draw = (className, shape) =>
    svg.append("path").attr("class", className).attr("d", shape(steps));
  const lit = litBytes();
  shown.forEach((layer, place) => {
    area.y0((bin) => y(bin.tops[place - 1] ?? bin.lit)).y1((bin) => y(bin.tops[place]));
    const isLit = (litLayers() >> layer) & 1;
    const look = isLit ? "lit-area" : `layer${lit || litLayers() ? " dimmed" : ""}`;
    draw(look, area).attr("fill", layers[layer].colour);
  });
  area.y0(y(0)).y1((bin) => y(bin.lit));
  if (lit) draw("lit-area", area);
  draw(
    "used-line",
    area
      .y1((bin) => y(used(bin)))
      .lineY1()
      .defined(used),
  );
  if (hasCapacity) {
    const level = y(track.capacity);
    svg
      .append("path")
      .attr("class", "capacity")
      .attr("d", `M${x.range().join(` ${level}H`)}`);
    const label = svg.append("text").attr("class", "warning");
    label
      .attr("x", MARGIN.left + 6)
      .attr("y", level - 5)
      .text(`full at ${asBytes(track.capacity)}`);
  }
  if (!hasCapacity && track.capacity) {
    const label = svg.append("text").attr("class", "label");
    label
      .attr("x", MARGIN.left + 6)
      .attr("y", 12)
      .text(`↑ full at ${asBytes(track.capacity)}`);
  }
  const unit = 1024 ** Math.floor(Math.log2(ceiling) / 10);
  const ticks = d3.ticks(0, ceiling / unit, 5).map((tick) => tick * unit);
  const axis = svg.append("g").attr("class", "axis").attr("transform", `translate(${MARGIN.left})`);
  axis.call(d3.axisLeft(y).tickValues(ticks).tickFormat(asBytes).tickSizeOuter(0));
}

function drawLane(svg, lane, bins, x, bottom) {
  const counts = bins.map((bin) => d3.sum(lane.counts.subarray(bin.first, bin.end)));
  const rate = (index) => counts[index] / (bins[index].end - bins[index].first);
  const most = d3.max(counts, (_count, index) => rate(index));
  const isFailure = lane.label === "failures";
  const bars = bins.map((bin, index) => {
    if (!counts[index] && !highest(lane.busy, bin)) return "";
    const height = isFailure
      ? LANE_HEIGHT - 4
      : 4 + ((LANE_HEIGHT - 8) * rate(index)) / (most || 1);
    const width = Math.max(x(bin.end) - x(bin.first), isFailure ? 5 : 1);
    return `M${x(bin.end)} ${bottom}v${-height}h${-width}v${height}z`;
  });
  svg.append("path").attr("class", `lane ${lane.label}`).attr("d", bars.join(""));
  const label = svg.append("text").attr("class", isFailure ? "warning" : "label");
  label
    .attr("x", MARGIN.left - 8)
    .attr("y", bottom - 3)
    .attr("text-anchor", "end")
    .text(lane.label);
}

function spanSeconds() {
  return secondsAt(state.span[1]) - secondsAt(state.span[0]);
}

function drawTimeAxis(svg, x, bottom) {
  const [unit, name] = timeUnit(spanSeconds());
  const time = d3.scaleLinear(
    state.span.map((column) => secondsAt(column) / unit),
    x.range(),
  );
  const count = x.range()[1] / 110;
  const format = time.tickFormat(count);
  const ticks = time.ticks(count).filter((tick) => time(tick) < x.range()[1] - 16);
  const axis = svg
    .append("g")
    .attr("class", "axis")
    .attr("transform", `translate(0 ${bottom + 2})`);
  axis.call(
    d3
      .axisBottom(time)
      .tickValues(ticks)
      .tickFormat((tick) => `${format(tick)} ${name}`),
  );
}

function describeBin(bin, shown) {
  const step = timeline.stepsBefore + d3.sum(timeline.lanes[0].counts.subarray(0, bin.end));
  const events = timeline.lanes.slice(1).map((lane) => {
    const count = d3.sum(lane.counts.subarray(bin.first, bin.end));
    const name = timeline.names[lane.names[bin.end - 1]];
    return count && `${lane.label}: ${asCount(count)}${name ? `, last ${name}` : ""}`;
  });
  const size = (label, bytes) => bytes && `${label}: ${asBytes(bytes)}`;
  return [
    `${asTime(secondsAt(bin.first), spanSeconds())}${step ? `, step ${asCount(step)}` : ""}`,
    size("used, as in nvidia-smi", highest(state.track?.used, bin)),
    ...shown
      .map((layer) => size(layers[layer].label, highest(state.track.layers[layer], bin)))
      .reverse(),
    size(`from the lines of finding ${state.finding + 1}`, highest(litBytes(), bin)),
    ...events,
  ];
}

export function zoomTo(first, end) {
  const size = Math.min(Math.max(Math.round(end - first), LEAST_COLUMNS), timeline.columns);
  const start = Math.min(
    Math.max(Math.round((first + end - size) / 2), 0),
    timeline.columns - size,
  );
  change({ span: [start, start + size] });
}

function pickMoment(column) {
  const scenes = state.track?.scenes ?? [];
  const distance = (scene) => Math.abs(columnAt(scene.seconds) - column);
  if (scenes.length)
    change({ scene: scenes[d3.scan(scenes, (a, b) => distance(a) - distance(b))] });
}

function addPointer(svg, bins, shown, x, bottom) {
  let start = 0;
  const brush = d3.brushX().extent([
    [MARGIN.left, 0],
    [x.range()[1], bottom],
  ]);
  brush.on("start", () => {
    [start] = d3.event.selection;
  });
  brush.on("end", () => {
    const [left, right] = d3.event.selection ?? [start, start];
    hideTip();
    byId("chart").focus({ preventScroll: true });
    if (right - left >= LEAST_DRAG_PIXELS) zoomTo(x.invert(left), x.invert(right));
    else pickMoment(x.invert(left));
  });
  const surface = svg.append("g").call(brush).style("touch-action", "pan-y");
  surface.on("mouseleave.tip", hideTip).on("mousemove.tip", () => {
    const column = x.invert(d3.mouse(surface.node())[0]);
    showTip(d3.event, describeBin(bins.find((bin) => bin.end > column) ?? bins.at(-1), shown));
  });
}

export function drawChart() {
  const width = byId("chart").clientWidth;
  const x = d3.scaleLinear(state.span, [MARGIN.left, width - MARGIN.right]);
  const shown = state.track ? d3.range(layers.length).filter(isShown) : [];
  const bins = makeBins(Math.max(width - MARGIN.left - MARGIN.right, 1), shown);
  const lanes = timeline.lanes.filter((lane) => lane.counts.some((count) => count > 0));
  const height = state.track?.ceiling ? Math.min(260, width * 0.6) : 0;
  const bottom = height + LANE_HEIGHT * lanes.length;
  const svg = d3
    .create("svg")
    .attr("width", width)
    .attr("height", bottom + MARGIN.bottom);
  if (height) drawMemory(svg, bins, shown, x, height);
  lanes.forEach((lane, index) => {
    drawLane(svg, lane, bins, x, height + LANE_HEIGHT * (index + 1));
  });
  const hasClock = report.run.seconds !== null;
  if (hasClock) drawTimeAxis(svg, x, bottom);
  const marker = state.scene ? x(columnAt(state.scene.seconds)) : -1;
  if (marker >= MARGIN.left && marker <= width) {
    svg.append("path").attr("class", "marker").attr("d", `M${marker} ${MARGIN.top}V${bottom}`);
  }
  addPointer(svg, bins, shown, x, bottom);
  byId("chart").replaceChildren(svg.node());
  const ends = state.span.map((column) => asTime(secondsAt(column), spanSeconds()));
  byId("range").textContent = hasClock ? ends.join(" to ") : "in order of events";
  byId("reset").disabled = state.span[1] - state.span[0] === timeline.columns;
}

function swatch(colour, height = "") {
  const node = element("span", { className: "swatch" });
  Object.assign(node.style, { background: colour, height });
  return node;
}

function layerToggle(layer, index) {
  const toggle = () => {
    const hiddenLayers = new Set(state.hiddenLayers);
    if (!hiddenLayers.delete(index)) hiddenLayers.add(index);
    change({ hiddenLayers });
    byId(`layer-${index}`).focus();
  };
  const isLit = (litLayers() >> index) & 1;
  const key = swatch(isLit ? "var(--lit)" : layer.colour);
  key.classList.toggle("dimmed", !isLit && Boolean(litBytes() || litLayers()));
  const node = button("", toggle, key, layer.label);
  node.id = `layer-${index}`;
  node.setAttribute("aria-pressed", !state.hiddenLayers.has(index));
  return state.track.layers[index].some((bytes) => bytes > 0) ? [node] : [];
}

export function drawLegend() {
  if (!state.track) return;
  const keys = layers.flatMap(layerToggle);
  const lit = `from the lines of finding ${state.finding + 1}`;
  if (litBytes()) keys.unshift(element("span", {}, swatch("var(--lit)"), lit));
  if (state.track.used.some((bytes) => bytes > 0)) {
    keys.push(element("span", {}, swatch("var(--ink)", "2px"), "used, as in nvidia-smi"));
  }
  byId("legend").replaceChildren(...keys);
  byId("device").value = state.track.device;
}

export function onChartKey(event) {
  const [first, end] = state.span;
  const picked = state.scene ? columnAt(state.scene.seconds) : -1;
  const middle = picked >= first && picked <= end ? picked : (first + end) / 2;
  const around = (column, size) => zoomTo(column - size / 2, column + size / 2);
  const move = (by) => {
    const scenes = state.track?.scenes ?? [];
    const scene = scenes[scenes.indexOf(state.scene) + by];
    if (!scene) return;
    change({ scene });
    const column = columnAt(scene.seconds);
    if (column < first || column > end) around(column, end - first);
  };
  const action = {
    ArrowLeft: () => move(-1),
    ArrowRight: () => move(1),
    "+": () => around(middle, (end - first) / 2),
    "=": () => around(middle, (end - first) / 2),
    "-": () => around(middle, (end - first) * 2),
    0: () => zoomTo(0, timeline.columns),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}
