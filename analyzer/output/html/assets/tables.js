// The tables: ranks, processes, lines, compiles, the ledger, layers and pools; and the notes.
import { zoomTo } from "./chart.js";
import {
  columnAt,
  data,
  lineMatches,
  matches,
  pickLine,
  report,
  state,
  timeline,
} from "./model.js";
import { asBytes, asCount, asPhases, button, byId, element } from "./words.js";

// A heading that starts with ">" is that of a column of figures.
export function fillTable(id, title, headings, rows, isShown = rows.length > 0) {
  const row = (tag, cells) =>
    element(
      "tr",
      {},
      cells.map((cell, index) =>
        element(tag, { className: headings[index][0] === ">" ? "figure" : "" }, cell),
      ),
    );
  const head = element(
    "thead",
    {},
    row(
      "th",
      headings.map((text) => text.replace(/^>/, "")),
    ),
  );
  const body = element(
    "tbody",
    {},
    rows.map((cells) => row("td", cells)),
  );
  const table = rows.length ? element("table", {}, head, body) : "Nothing matches the search.";
  byId(id).hidden = !isShown;
  byId(id).replaceChildren(
    element("h2", {}, title),
    element("div", { className: "scroller", tabIndex: 0 }, table),
  );
}

export function drawRanks() {
  const rows = (report.ranks ?? [])
    .filter((rank) => matches(rank.name, rank.host, rank.verdict, rank.difference))
    .sort((a, b) => Boolean(b.difference) - Boolean(a.difference))
    .map((rank) => [
      rank.name,
      rank.verdict,
      asCount(rank.steps),
      asBytes(rank.peak_allocated),
      asBytes(rank.bytes_per_step),
      rank.difference,
      rank.host,
    ]);
  const headings = ["rank", "verdict", ">steps", ">peak", ">growth a step", "differs", "host"];
  fillTable("ranks", "Ranks", headings, rows, Boolean(report.ranks));
}

export function drawLines() {
  const rows = timeline.lines
    .filter(lineMatches)
    .map((line) => [
      button("link", () => pickLine(timeline.lines.indexOf(line)), line.place.label),
      asBytes(line.peak),
      asBytes(line.end),
      asCount(line.blocks),
      asPhases(line),
      element("code", {}, line.place.source),
    ]);
  const headings = ["line", ">at the peak", ">at the end", ">blocks made", "phase", "source"];
  fillTable("lines", "Lines", headings, rows, timeline.lines.length > 0);
}

function showCompiles(graph) {
  const [first, last] = graph.span.map(columnAt);
  const margin = Math.max((last - first) / 20, timeline.columns / 100);
  zoomTo(first - margin, last + margin);
  byId("timeline").scrollIntoView({ block: "nearest" });
}

function nameless(graph) {
  return graph.engine === "module" ? "(kernels' code)" : "(no name)";
}

export function drawCompiles() {
  const rows = timeline.graphs
    .filter((graph) => matches(graph.name, graph.engine, graph.place.label, graph.arguments))
    .map((graph) => [
      button("link", () => showCompiles(graph), graph.name ?? nameless(graph)),
      graph.engine,
      asCount(graph.count),
      graph.seconds === null ? "–" : `${graph.seconds.toFixed(2)} s`,
      [...new Set(graph.steps)].map(asCount).join(" to "),
      element("code", {}, graph.place.label),
      element("code", {}, graph.arguments),
    ]);
  const headings = ["graph", "engine", ">compiles", ">time", ">steps", "line", "last arguments"];
  fillTable("compiles", "Compiles, by graph", headings, rows, timeline.graphs.length > 0);
}

export function drawLedger() {
  const device = state.track?.device ?? report.ledgers[0]?.device;
  const ledgers = report.ledgers.filter((ledger) => ledger.device === device);
  const row = (label, figure) => {
    const figures = ledgers.map(figure);
    return figures.some(Boolean) ? [[label, ...figures.map(asBytes)]] : [];
  };
  const inner = (label) => element("span", { className: "part" }, label);
  const parts = data.ledgerParts.flatMap(({ key, label }) =>
    row(inner(label), (ledger) => ledger.tensors?.[key] ?? null),
  );
  const items = (line) => {
    const within = (ledger) => ledger.items.filter((item) => item.line === line);
    return [...new Set(ledgers.flatMap(within).map((item) => item.name))].flatMap((name) =>
      row(
        inner(line === "libraries" ? name : `in pool ${name}`),
        (ledger) => within(ledger).find((item) => item.name === name)?.bytes ?? 0,
      ),
    );
  };
  const rows = [
    ...data.ledgerLines.flatMap(({ key, label }) => [
      ...row(label, (ledger) => ledger[key]),
      ...(key === "pool_in_use" ? parts : []),
      ...items(key),
    ]),
    ...row("asleep, off the card", (ledger) => ledger.sleeping),
    ...row("pinned, on the host", (ledger) => ledger.pinned),
  ];
  fillTable(
    "ledger",
    `Every byte of GPU ${device}`,
    ["", ...ledgers.map((each) => `>${each.title}`)],
    report.run.on_cpu ? [] : rows,
  );
  drawLayers(ledgers.findLast((ledger) => ledger.moment !== "end"));
}

function drawLayers(ledger) {
  const layers = ledger?.layers ?? [];
  const parts = data.ledgerParts.filter(({ key }) => layers.some((layer) => layer[key]));
  const rows = layers.map((layer) => [
    element("code", {}, layer.path),
    ...[{ key: "bytes" }, ...parts].map(({ key }) => asBytes(layer[key])),
  ]);
  const headings = ["layer", ">in all", ...parts.map(({ label }) => `>${label}`)];
  fillTable("layers", `The largest layers, at the ${ledger?.title}`, headings, rows);
}

export function buildPools() {
  const rows = report.pools.map((pool) => [
    pool.name,
    pool.location === "host" ? "the host" : `GPU ${pool.device}`,
    ...[pool.peak_allocated, pool.final_allocated, pool.peak_reserved].map(asBytes),
  ]);
  const headings = ["pool", "on", ">most in use", ">in use at the end", ">most reserved"];
  fillTable("pools", "Pools", headings, rows);
}

export function buildProcesses() {
  const rows = report.processes.map((each) => [
    String(each.pid),
    each.name,
    each.verdict,
    asCount(each.device),
    ...[each.peak, each.last].map(asBytes),
  ]);
  fillTable("processes", "Processes", ["pid", "name", "verdict", ">GPU", ">peak", ">last"], rows);
}

export function buildNotes() {
  const simulated = report.run.simulated ? ["These figures are from the simulated device."] : [];
  const notes = [...simulated, ...report.notices].map((text) => element("li", {}, text));
  byId("notes").hidden = notes.length === 0;
  byId("notes").append(element("h2", {}, "Notes"), element("ul", {}, notes));
}
