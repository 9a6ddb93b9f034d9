// The live tensors, as a table that sorts. A row's line leads to its blocks in the timeline.
import { change, data, matches, pickLine, report, state, timeline } from "./model.js";
import { fillTable } from "./tables.js";
import { asBytes, asCount, button, byId, element } from "./words.js";

const GROUPS_SHOWN = 15;
// The heading, and the member of a row that it sorts by.
const COLUMNS = [
  [">in all", "bytes"],
  [">count", "count"],
  ["each", "each"],
  ["made by", "operator"],
  ["role", "purpose"],
  [">since step", "since_step"],
  ["made at", "line"],
  ["held by", "holder"],
];

export function shapeText({ dtype, shape }) {
  return shape && `${dtype} [${shape.join(", ")}]`;
}

function tensorRow(group) {
  const lineOf = (site) => (site?.line ? `${site.file}:${site.line}` : "");
  const role = data.ledgerParts.find(({ key }) => key === group.role)?.label;
  return {
    ...group,
    each: shapeText(group) ?? asBytes(group.bytes / group.count),
    purpose: group.copy_of ? `copies of the weights of ${group.copy_of}` : role,
    line: lineOf(group.library_site ?? group.site),
    lineIndex: timeline?.lines.findIndex(({ place }) => place.label === lineOf(group.site)) ?? -1,
  };
}

function inTensorOrder(a, b) {
  const { key, direction } = state.tensorOrder;
  const [first, second] = [a[key] ?? "", b[key] ?? ""];
  return direction * (Number(first > second) - Number(first < second));
}

function makeSortable(heading, [text, key]) {
  const isSorted = state.tensorOrder.key === key;
  const first = text[0] === ">" ? -1 : 1;
  const direction = isSorted ? -state.tensorOrder.direction : first;
  if (isSorted) heading.setAttribute("aria-sort", direction < 0 ? "ascending" : "descending");
  const arrow = isSorted ? (direction < 0 ? " ▲" : " ▼") : "";
  const sort = () => change({ tensorOrder: { key, direction } });
  heading.replaceChildren(button("link", sort, heading.textContent + arrow));
}

export function drawTensors() {
  const groups = report.tensors
    .map(tensorRow)
    .filter((row) => matches(row.each, row.operator, row.purpose, row.line, row.holder))
    .slice(0, GROUPS_SHOWN)
    .sort(inTensorOrder);
  fillTable(
    "tensors",
    report.oom ? "What filled the card" : "What was alive at the peak",
    COLUMNS.map(([text]) => text),
    groups.map((row) => [
      asBytes(row.bytes),
      asCount(row.count),
      element("code", {}, row.each),
      row.operator,
      row.purpose,
      asCount(row.since_step),
      row.lineIndex < 0 ? row.line : button("link", () => pickLine(row.lineIndex), row.line),
      element("code", {}, row.holder),
    ]),
    report.tensors.some((group) => group.shape),
  );
  const section = byId("tensors");
  for (const [index, heading] of section.querySelectorAll("th").entries()) {
    makeSortable(heading, COLUMNS[index]);
  }
  for (const [index, row] of section.querySelectorAll("tbody tr").entries()) {
    row.classList.toggle("chosen", groups[index].lineIndex === state.line);
  }
  for (const { bytes, reserved, name, device } of report.idle_pools) {
    const moment = `At the ${report.oom ? "failure" : "end"}, on GPU ${device}`;
    const text = `${moment}, ${asBytes(bytes)} of the ${asBytes(reserved)} in ${name} is idle.`;
    section.append(element("p", { className: "quiet" }, text));
  }
}
