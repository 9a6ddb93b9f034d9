// The changes that would lower the peak, each as a bar against the room that the card has.
import { report } from "./model.js";
import { asBytes, byId, element } from "./words.js";

function row(bytes, outcome, text, longest) {
  const part = (className, size) => {
    const node = element("div", { className });
    node.style.width = `${(100 * size) / longest}%`;
    return node;
  };
  const { room } = report.need;
  return [
    element("div", { className: "figure" }, asBytes(bytes)),
    element("div", { className: "gauge" }, part(outcome, bytes), room && part("room", room)),
    element("div", {}, text),
  ];
}

export function buildChanges() {
  const { changes, need, findings, oom, verdict } = report;
  if (changes.length < 2 || !findings.length || (!oom && verdict === "growing")) return;
  const now = need.likely_allocated ?? need.peak_allocated;
  const longest = Math.max(now, need.room, ...changes.map((each) => each.peak_allocated));
  const rows = changes.flatMap(({ peak_allocated, fits, text }) =>
    row(peak_allocated, fits ? "fits" : "over", `${fits ? "" : "(not enough) "}${text}`, longest),
  );
  const unchanged = need.at_least ? "with no change, by estimate" : "with no change";
  const room =
    need.room &&
    `The dashed line is the ${asBytes(need.room)} that tensors can have. A peak just below it ` +
      "may not fit, since some is lost between them.";
  byId("changes").hidden = false;
  byId("changes").append(
    element("h2", {}, "Changes, best first, each with the peak that it would give"),
    element("div", { className: "gauges" }, row(now, "now", unchanged, longest), rows),
    element("p", { className: "quiet" }, room),
  );
}
