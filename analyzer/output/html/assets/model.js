// The page's data, and what the reader has picked. Every view is drawn from these two.
import { byId, visible } from "./words.js";

export const data = JSON.parse(byId("data").textContent, (_key, value) =>
  typeof value === "string" ? visible(value) : value,
);
export const { report, timeline } = data;
export const layers = data.ledgerLines.filter((line) => line.colour);

// From a list of changes, as page_data.c writes it, to a value for each column.
function unfold(changes, unit = 1) {
  const values = new Float64Array(timeline.columns);
  for (let at = 0, column = 0, value = 0; at < changes.length; at += 2) {
    column += changes[at];
    value += changes[at + 1];
    values.fill(value * unit, column, column + (changes[at + 2] ?? timeline.columns));
  }
  return values;
}

for (const each of timeline?.tracks ?? []) {
  const series = each.series.map((changes) => unfold(changes, each.unit));
  each.layers = series.slice(0, layers.length);
  each.used = series[layers.length];
  each.found = series.slice(layers.length + 1);
}
for (const lane of timeline?.lanes ?? []) {
  for (const key of ["counts", "names", "busy"]) lane[key] = unfold(lane[key]);
}

export const state = {
  track: null,
  scene: null,
  finding: null, // its index
  line: null, // its index
  span: [0, timeline?.columns ?? 0], // of columns
  hiddenLayers: new Set(),
  query: "",
  tensorOrder: { key: "bytes", direction: -1 },
};

const views = [];

// Draws now, and again whenever one of these parts of the state changes.
export function show(draw, keys) {
  views.push({ draw, keys });
  draw();
}

export function change(changes) {
  Object.assign(state, changes);
  for (const { draw, keys } of views) {
    if (keys.some((key) => key in changes)) draw();
  }
}

export function secondsAt(column) {
  return timeline.from + ((timeline.to - timeline.from) * column) / timeline.columns;
}

export function columnAt(seconds) {
  return ((seconds - timeline.from) / (timeline.to - timeline.from)) * timeline.columns;
}

// A device's track, at the moment that says most.
export function onDevice(device) {
  const track = timeline?.tracks.find((each) => each.device === device) ?? timeline?.tracks[0];
  const named = (name) => track?.scenes.find((scene) => scene.name === name);
  return { track, scene: named("failure") ?? named("peak") ?? named("end") };
}

export function pickFinding(index) {
  const device = report.findings[index]?.device ?? state.track?.device;
  change({ finding: index, ...(device === state.track?.device ? {} : onDevice(device)) });
}

export function pickLine(index) {
  if (index < 0) return;
  change({ line: index });
  byId("site").scrollIntoView({ block: "nearest" });
}

export function matches(...texts) {
  return texts.flat().some((text) => (text ?? "").toLowerCase().includes(state.query));
}

export function lineMatches(line) {
  const { label, source, function: name } = line.place;
  return matches(label, source, name, line.holder, line.kernels);
}

// The classes of a block that was made at this line.
export function blockClass(index) {
  const line = timeline.lines[index];
  const isLit = state.finding !== null && (line?.findings >> state.finding) & 1;
  const isFaded = state.query && !(line && lineMatches(line));
  return `block${isLit ? " lit" : ""}${isFaded ? " faded" : ""}${index === state.line ? " chosen" : ""}`;
}
