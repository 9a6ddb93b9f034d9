// What is alive at the picked moment, by stack: callers above, each as wide as its bytes.
import { blockClass, pickLine, state, timeline } from "./model.js";
import { asBytes, byId, counted, hideTip, showTip } from "./words.js";

const ROW_HEIGHT = 24;
const CHARACTER_PIXELS = 7;

function callTree(shares) {
  const nodes = new Map([[0, { call: 0, children: [], bytes: 0, blocks: 0, lines: new Map() }]]);
  const nodeOf = (call) => {
    if (!nodes.has(call)) {
      nodes.set(call, { call, children: [], bytes: 0, blocks: 0, lines: new Map() });
      nodeOf(timeline.calls[call][0]).children.push(nodes.get(call));
    }
    return nodes.get(call);
  };
  for (const [call, line, bytes, blocks] of shares) {
    nodeOf(call).bytes += bytes;
    for (let at = call; at !== null; at = at ? timeline.calls[at][0] : null) {
      const node = nodeOf(at);
      node.blocks += blocks;
      node.lines.set(line, (node.lines.get(line) ?? 0) + bytes);
    }
  }
  return d3
    .hierarchy(nodes.get(0))
    .sum((node) => node.bytes)
    .sort((a, b) => b.value - a.value);
}

function largestLine(node) {
  return [...node.data.lines].reduce((a, b) => (b[1] > a[1] ? b : a), [-1, 0])[0];
}

// A caller takes the look of the lines below it only if they all share it.
function callClass(node) {
  const classes = [...node.data.lines.keys()].map((line) => blockClass(line).split(" "));
  return classes[0].filter((name) => classes.every((each) => each.includes(name))).join(" ");
}

function frameOf(node) {
  return node.data.call ? timeline.frames[timeline.calls[node.data.call][1]] : null;
}

function callLabel(node) {
  const frame = frameOf(node);
  const name = frame ? `${frame.label.split("/").at(-1)} ${frame.function ?? ""}` : "all";
  const text = `${name} · ${asBytes(node.value)}`;
  const room = Math.floor((node.x1 - node.x0 - 8) / CHARACTER_PIXELS);
  if (text.length <= room) return text;
  return room < 4 ? "" : `${text.slice(0, room - 1)}…`;
}

export function drawIcicle() {
  const width = byId("icicle").clientWidth;
  const root = callTree(state.scene.shares);
  const height = (root.height + 1) * ROW_HEIGHT;
  d3.partition().size([width, height])(root);
  const svg = d3.create("svg").attr("width", width).attr("height", height);
  const cells = svg
    .selectAll("g")
    .data(root.descendants().filter((node) => node.x1 - node.x0 >= 0.5))
    .join("g")
    .attr("transform", (node) => `translate(${node.x0} ${node.y0})`);
  cells
    .append("rect")
    .attr("class", callClass)
    .attr("width", (node) => Math.max(node.x1 - node.x0 - 1, 0.5))
    .attr("height", ROW_HEIGHT - 1)
    .on("click", (node) => pickLine(largestLine(node)))
    .on("mouseleave", hideTip)
    .on("mousemove", (node) => {
      const frame = frameOf(node);
      const size = `${asBytes(node.value)} in ${counted(node.data.blocks, "block")}`;
      showTip(d3.event, [frame?.label, frame?.source, size]);
    });
  cells
    .append("text")
    .attr("class", (node) => (callClass(node).includes("lit") ? "on-block lit" : "on-block"))
    .attr("x", 4)
    .attr("y", 16)
    .text(callLabel);
  byId("icicle").replaceChildren(root.value ? svg.node() : "No blocks were recorded as alive.");
}
