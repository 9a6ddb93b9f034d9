// The verdict and the findings.
import { matches, pickFinding, pickLine, report, state, timeline } from "./model.js";
import { shapeText } from "./tensors.js";
import { asAmount, asBytes, button, byId, counted, element, fact, siteLabel } from "./words.js";

const SITES_SHOWN = 3;
const VERDICT_NAMES = { oom: "out of memory" };
const PHASE_NAMES = {
  forward: "the forward pass",
  backward: "the backward pass",
  optimizer: "the optimizer's update",
};

function siteLine(site, note = "", prefix = "") {
  const label = siteLabel(site);
  const index = timeline?.lines.findIndex((line) => label.endsWith(line.place.label)) ?? -1;
  const name =
    index < 0 ? element("code", {}, label) : button("link", () => pickLine(index), label);
  return element(
    "div",
    {},
    prefix,
    name,
    " ",
    element("code", {}, site.source),
    " ",
    element("span", { className: "quiet" }, note),
  );
}

function siteLines(sites) {
  const known = sites.filter(siteLabel);
  const rows = known.flatMap((site) => {
    const amount = known.length > 1 ? asAmount(site) : "";
    const own = siteLine(site, site.caller ? "" : amount);
    const caller = site.caller ? [siteLine(site.caller, amount, "from ")] : [];
    const library = site.library_sites.slice(0, 1).map((line) => siteLine(line, "", "in "));
    return [element("div", {}, own, caller, library)];
  });
  if (rows.length <= SITES_SHOWN + 1) return rows;
  const rest = rows.splice(SITES_SHOWN);
  const summary = element("summary", { className: "quiet" }, counted(rest.length, "more line"));
  return [...rows, element("details", {}, summary, rest)];
}

function during({ phase, layer, operation }) {
  if (operation) return `the operation ${operation}`;
  const name = PHASE_NAMES[phase] ?? phase;
  return layer ? `${name ?? "a call"}, in the layer ${layer}` : name;
}

function findingTitle(finding, index) {
  const percent = Math.floor(100 * finding.share_of_growth);
  const least = report.oom && finding.kind === "peak" ? "at least " : "";
  return [
    `${index + 1}. ${finding.summary}`,
    report.devices.length > 1 && !report.ranks ? ` (GPU ${finding.device})` : "",
    finding.bytes > 0 ? `: ${least}${asBytes(finding.bytes)}` : "",
    percent > 0 ? `, ${percent}% of the growth` : "",
  ].join("");
}

function findingCard(finding, index) {
  const holders = finding.holders.map((held) => element("div", {}, element("code", {}, held.text)));
  const toggle = () => pickFinding(state.finding === index ? null : index);
  const card = element(
    "article",
    { className: "finding" },
    button("title", toggle, findingTitle(finding, index)),
    element(
      "dl",
      {},
      fact("on", finding.ranks_text),
      fact(finding.site_label, siteLines(finding.sites)),
      fact("during", !report.oom && during(finding)),
      fact("held by", holders),
      fact("because", finding.compiles?.reason),
      fact("fix", finding.fix, "fix"),
      fact("evidence", `${finding.evidence} (${finding.confidence} confidence)`),
      fact("kernels", finding.kernel_evidence),
    ),
  );
  card.onclick = (event) => event.target.closest("button, summary") || pickFinding(index);
  return card;
}

export function buildAnswer() {
  const { run, oom, verdict } = report;
  document.title = `${report.summary} · vramtrace`;
  byId("verdict").textContent = VERDICT_NAMES[verdict] ?? verdict;
  byId("verdict").className = verdict;
  // The headline of a simulation is about the card, and not about growth.
  if (report.simulation) byId("verdict").remove();
  byId("run").textContent = [run.simulated && "simulated device", run.trace, run.command]
    .filter(Boolean)
    .join(" · ");
  byId("headline").textContent = report.summary;
  if (oom) {
    byId("failure").append(
      ...fact("failed at", siteLabel(oom.site) && siteLine(oom.site)),
      ...fact("in", oom.library_site && siteLine(oom.library_site)),
      ...fact("asked for", [shapeText(oom), oom.operator].filter(Boolean).join(", in ")),
      ...fact("during", during(oom)),
      ...fact("because", oom.explanation),
      ...fact("needs", report.need.text),
    );
  }
  if (report.job) {
    byId("failure").append(
      ...fact("but", report.job.conflict),
      ...fact("the job", report.job.lines.join(" ")),
    );
  }
  byId("findings").append(...report.findings.map(findingCard));
}

export function drawFindings() {
  report.findings.forEach((finding, index) => {
    const card = byId("findings").children[index];
    card.classList.toggle("picked", index === state.finding);
    card.firstChild.setAttribute("aria-pressed", index === state.finding);
    card.hidden = !matches(card.textContent, finding.kind, finding.kernels);
  });
}
