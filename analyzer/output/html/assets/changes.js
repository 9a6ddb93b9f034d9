// The changes that would lower the peak, and the values that a search has tried, as bars.
import { report } from "./model.js";
import { asBytes, asCount, byId, element } from "./words.js";

// `limit` is where the dashed line goes, if there is one.
function gauges(rows, limit) {
  const longest = Math.max(limit ?? 0, ...rows.map(({ bytes }) => bytes));
  const part = (className, size) => {
    const node = element("div", { className });
    node.style.width = `${(100 * size) / longest}%`;
    return node;
  };
  return element(
    "div",
    { className: "gauges" },
    rows.flatMap(({ bytes, outcome, text }) => [
      element("div", { className: "figure" }, asBytes(bytes)),
      element("div", { className: "gauge" }, part(outcome, bytes), limit && part("room", limit)),
      element("div", {}, text),
    ]),
  );
}

function showGauges(title, rows, limit, ...notes) {
  byId("changes").hidden = false;
  byId("changes").append(
    element("h2", {}, title),
    gauges(rows, limit),
    element("p", { className: "quiet" }, ...notes),
  );
}

function runRow({ total, fits }, text) {
  const outcome = fits ? "fits" : "over";
  return { bytes: total, outcome, text: fits ? text : `(does not fit) ${text}` };
}

export function buildChanges() {
  const { changes, need, findings, oom, verdict, largest, simulation } = report;
  const offered = simulation?.offered ?? null;
  const limit = `The dashed line is the ${asBytes(offered)} that the card offers.`;
  const measured = changes.filter((change) => change.measured);
  if (largest) {
    const rows = largest.tries.map((run) => runRow(run, `${largest.name} = ${asCount(run.value)}`));
    showGauges(largest.summary, rows, offered, limit);
  } else if (measured.length) {
    const rows = measured.map((change) => runRow(change, change.text));
    const title = "Changes that were run, each with what the job then needs";
    showGauges(title, [runRow(need, "with no change"), ...rows], offered, limit);
  } else if (changes.length > 1 && findings.length && (oom || verdict !== "growing")) {
    const rows = changes.map(({ acts_on, text }) => ({ bytes: acts_on, outcome: "now", text }));
    const next = need.command && [
      "To measure them, with no GPU: ",
      element("code", {}, need.command),
    ];
    showGauges("Changes that apply, each with the memory that it acts on", rows, null, next);
  }
}
