// Figures as the text report spells them, and the few ways in which text reaches the page. None of
// them parses markup.

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

export function asBytes(bytes) {
  if (bytes === null) return "–";
  let size = bytes;
  let unit = 0;
  for (; Math.abs(size) >= 1023.5 && unit + 1 < UNITS.length; unit++) size /= 1024;
  return `${size.toFixed(unit && Math.abs(size) < 99.95 ? 1 : 0)} ${UNITS[unit]}`;
}

export function asCount(count) {
  return count === null ? "–" : count.toLocaleString("en-US");
}

export function counted(count, noun) {
  return `${asCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function timeUnit(span) {
  if (span >= 5 * 3600) return [3600, "h"];
  return span >= 5 * 60 ? [60, "min"] : [1, "s"];
}

// With the digits that tell times apart on an axis `span` seconds long.
export function asTime(seconds, span) {
  const [unit, name] = timeUnit(span);
  const decimals = Math.min(Math.max(2 - Math.floor(Math.log10(span / unit)), 0), 9);
  return `${(seconds / unit).toFixed(decimals)} ${name}`;
}

export function asAmount(share) {
  if (share.bytes_per_step !== null) return `${asBytes(share.bytes_per_step)} a step`;
  if (share.bytes_per_second !== null) return `${asBytes(share.bytes_per_second)} a second`;
  return share.bytes === null ? "" : asBytes(share.bytes);
}

// A line's bytes at the peak, by the phase that made them.
export function asPhases({ phases, peak }) {
  return Object.entries(phases)
    .sort(([, a], [, b]) => b - a)
    .map(([phase, bytes]) => (bytes === peak ? phase : `${phase} ${asBytes(bytes)}`))
    .join(", ");
}

export function siteLabel(site) {
  if (site.line) return `${site.file}:${site.line}`;
  if (!site.module) return "";
  const name = site.function ? `${site.function}() at ` : "";
  return `${name}${site.module}+0x${(site.offset ?? 0).toString(16)}`;
}

// Control characters, and the marks that reorder text, are spelled out.
export function visible(text) {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (mark) => {
    const code = mark.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

// Children are nodes or text; an empty one is left out.
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export function button(className, onclick, ...children) {
  return element("button", { type: "button", className, onclick }, ...children);
}

// A term and its description, or nothing if there is none.
export function fact(label, content, className = "") {
  if (!content || content.length === 0) return [];
  return [element("dt", {}, label), element("dd", { className }, content)];
}

export function byId(id) {
  return document.getElementById(id);
}

export function hideTip() {
  byId("tip").hidden = true;
}

export function showTip(event, lines) {
  const tip = byId("tip");
  tip.textContent = lines.filter(Boolean).join("\n");
  tip.hidden = false;
  tip.style.left = "0";
  const right = event.clientX + 14;
  const left = right + tip.offsetWidth < innerWidth ? right : right - 28 - tip.offsetWidth;
  tip.style.left = `${Math.max(left, 4)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
}
