// Ties the views to the state, and the controls to both.
import { buildChanges } from "./changes.js";
import { drawChart, drawLegend, onChartKey, zoomTo } from "./chart.js";
import { buildAnswer, drawFindings } from "./findings.js";
import { change, onDevice, report, show, state, timeline } from "./model.js";
import { buildMomentButtons, drawMoment, drawSite } from "./moment.js";
import {
  buildNotes,
  buildPools,
  buildProcesses,
  drawCompiles,
  drawLedger,
  drawLines,
  drawRanks,
} from "./tables.js";
import { drawTensors } from "./tensors.js";
import { byId, element } from "./words.js";

function setUpTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.onchange = () => {
    dataset.theme = system.matches ? "dark" : "light";
  };
  system.onchange();
  byId("theme").onclick = () => {
    dataset.theme = dataset.theme === "dark" ? "light" : "dark";
  };
}

function setUpSearch() {
  const search = byId("search");
  search.oninput = () => change({ query: search.value.trim().toLowerCase() });
  document.onkeydown = (event) => {
    if (event.key === "Escape") {
      search.value = "";
      change({ query: "", line: null });
    } else if (event.key === "/" && event.target !== search) {
      event.preventDefault();
      search.focus();
    }
  };
}

function setUpTimeline() {
  const names = timeline.tracks.map(({ device, name }) =>
    element("option", { value: device }, `GPU ${device}`, name && `, ${name}`),
  );
  const rank = report.ranks?.find((each) => each.trace === report.run.trace);
  if (rank) byId("timeline-title").textContent = `Timeline of ${rank.name}`;
  byId("timeline").hidden = false;
  byId("device").append(...names);
  byId("device").hidden = names.length === 0;
  byId("device").onchange = (event) => change(onDevice(Number(event.target.value)));
  byId("reset").onclick = () => zoomTo(0, timeline.columns);
  byId("chart").tabIndex = 0;
  byId("chart").onkeydown = onChartKey;
  show(drawLegend, ["track", "finding", "hiddenLayers"]);
  show(drawChart, ["track", "scene", "finding", "hiddenLayers", "span", "width"]);
  show(buildMomentButtons, ["track"]);
  show(drawMoment, ["scene", "finding", "line", "query", "width"]);
  show(drawSite, ["line"]);
  show(drawLines, ["query"]);
  show(drawCompiles, ["query"]);
  new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width !== state.width)
      requestAnimationFrame(() => change({ width: contentRect.width }));
  }).observe(byId("chart"));
}

const [firstFinding] = report.findings;
Object.assign(state, onDevice(firstFinding?.device ?? report.oom?.device), {
  finding: firstFinding ? 0 : null,
});
setUpTheme();
setUpSearch();
buildAnswer();
buildChanges();
buildPools();
buildProcesses();
buildNotes();
show(drawFindings, ["finding", "query"]);
show(drawTensors, ["query", "tensorOrder", "line"]);
show(drawRanks, ["query"]);
show(drawLedger, ["track"]);
if (timeline) setUpTimeline();
