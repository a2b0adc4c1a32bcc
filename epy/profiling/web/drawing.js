"use strict";
// What every view needs. Text from the profile reaches the page only through `element`, or is painted on a canvas.

const profile = JSON.parse(document.getElementById("data").textContent);
for (const core of profile.cores)
  core.messages = core.messages.map((row) => Object.fromEntries(profile.message_keys.map((key, index) => [key, row[index]])));
const usedCores = profile.cores.filter((core) => core.work.length);
const isSimulated = profile.cores[0].computing !== null;
const KINDS = { computing: "computing", waiting: "waiting on other cores", dram: "DRAM stalls", transfer: "host transfer" };

const find = (selector) => document.querySelector(selector);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const most = (numbers) => numbers.reduce((best, number) => Math.max(best, number), 0);
const whole = (number) => Math.round(number).toLocaleString("en-US");
const counted = (unit) => (number) => (number ? `${whole(number)} ${unit}${Math.round(number) === 1 ? "" : "s"}` : "");
const [inCycles, inBytes] = [counted("cycle"), counted("byte")]; // these give nothing for 0, or for what is not known
const clamp = (number, low, high) => Math.max(Math.min(number, high), low);
const coresOf = (chosen) => (chosen ? [chosen] : profile.cores);
const nameOf = (chosen) => (chosen ? `core ${chosen.core}` : "all cores");
const causeOf = (cause) => (cause ? `core ${cause.core} at ${cause.place}` : "an unknown core");
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function percent(part, total) {
  const share = (100 * part) / Math.max(total, 1);
  return share && share < 0.1 ? "<0.1%" : `${share.toFixed(share < 99.95 ? 1 : 0)}%`;
}

// `precision` is in cycles too, and decides the digits.
function duration(cycles, precision = cycles / 100) {
  const seconds = cycles / profile.clock_hz;
  if (!seconds) return "0";
  const [scale, unit] = seconds >= 1 ? [1, "s"] : seconds >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
  const digits = Math.ceil(-Math.log10((precision / profile.clock_hz) * scale) - 1e-9);
  return `${(seconds * scale).toFixed(Math.min(Math.max(digits, 0), 9))} ${unit}`;
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function bar(figures, total) {
  const parts = Object.keys(KINDS).map((kind) => {
    const part = element("i");
    part.style.width = `${(100 * (figures[kind] ?? 0)) / Math.max(total, 1)}%`;
    part.style.background = `var(--${kind})`;
    return part;
  });
  return element("span", "bar", ...parts);
}

function legend(section, entries) {
  const keys = entries.map(([words, fill]) => {
    const swatch = element("i", "swatch");
    swatch.style.background = fill;
    return element("span", "", swatch, words);
  });
  find(`${section} .legend`).replaceChildren(...keys);
}

// A cleared canvas, to be painted in the page's own pixels.
function painter(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return { pen, width, height };
}

function timeAxis(pen, [from, to], left, right, top, bottom) {
  const rough = (to - from) / profile.clock_hz / Math.max((right - left) / 90, 1);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * decade >= rough) * decade * profile.clock_hz;
  pen.textAlign = "center";
  for (let tick = Math.ceil(from / step); tick * step <= to; tick++) {
    const x = left + ((tick * step - from) / (to - from)) * (right - left);
    pen.fillStyle = colour("rule");
    pen.fillRect(Math.round(x), top, 1, bottom - top + 3);
    pen.fillStyle = colour("faint");
    const label = duration(tick * step, step);
    pen.fillText(label, Math.min(x, right - pen.measureText(label).width / 2), bottom + 11);
  }
}
