// The picked moment, and the picked line.
import { drawIcicle } from "./icicle.js";
import { change, report, state, timeline } from "./model.js";
import { drawSegments } from "./segments.js";
import { asBytes, asCount, asPhases, asTime, button, byId, element, fact } from "./words.js";

export function buildMomentButtons() {
  const named = state.track?.scenes.filter((scene) => scene.name) ?? [];
  const buttons = named.map((scene) => button("", () => change({ scene }), scene.name));
  byId("named-moments").replaceChildren(...buttons);
}

export function drawMoment() {
  const { scene } = state;
  byId("moment").hidden = !scene;
  if (!scene) return;
  const when = [
    scene.name && `the ${scene.name}`,
    report.run.seconds !== null && asTime(scene.seconds, timeline.to - timeline.from),
    scene.step && `step ${asCount(scene.step)}`,
  ];
  byId("moment-title").textContent = `Alive at ${when.filter(Boolean).join(", ") || "this moment"}`;
  for (const each of byId("named-moments").children) {
    each.setAttribute("aria-pressed", each.textContent === scene.name);
  }
  drawSegments();
  drawIcicle();
}

export function drawSite() {
  const line = timeline.lines[state.line];
  byId("site").hidden = !line;
  if (!line) return;
  const { label, source, function: name } = line.place;
  const sizes = `${asBytes(line.peak)} at the peak, ${asBytes(line.end)} at the end`;
  const code = (text) => text && element("div", {}, element("code", {}, text));
  byId("site").replaceChildren(
    element("h2", {}, label, name && `, in ${name}`),
    element(
      "dl",
      {},
      fact("source", code(source)),
      fact("memory", `${sizes}; blocks made: ${asCount(line.blocks)}`),
      fact("phase", asPhases(line)),
      fact("kernels", line.kernels.length ? line.kernels.map(code) : "none recorded"),
      fact("held by", code(line.holder) ?? "no variable was recorded"),
    ),
  );
}
