// Who sent how much to whom, and the load that this put on each link.

const COLUMNS = 4, LINK_BYTES_PER_CYCLE = 8;
const loadFill = (share) => `color-mix(in srgb, var(--message) ${Math.round(14 + 50 * share)}%, var(--card))`;

// The sums of rows of a source, a target and bytes. A pair that has no row is undefined.
function byPair(rows) {
  const sums = profile.cores.map(() => []);
  for (const [source, target, size] of rows) sums[source][target] = (sums[source][target] ?? 0) + size;
  return sums;
}

const sentBytes = byPair(usedCores.flatMap((core) => core.messages.flatMap((item) => item.sent.map((sent) => [core.core, ...sent]))));

function loadCell(size, largest, describe, ...children) {
  const cell = element("span", "load", ...children);
  cell.style.background = size === undefined ? "var(--idle)" : loadFill(size / Math.max(largest, 1));
  explain(cell, describe);
  return cell;
}

function loadLegend(section, largest) {
  const scale = largest ? [`up to ${inBytes(largest)}`, `linear-gradient(90deg, ${loadFill(0)}, ${loadFill(1)})`] : ["no data", loadFill(0)];
  legend(section, [["unused", "var(--idle)"], scale]);
}

const coreLabel = (number, chosen, className = "") => element("span", number === chosen?.core ? `${className} chosen` : className, number);

function drawMatrix(chosen) {
  const numbers = usedCores.map((core) => core.core), largest = most(sentBytes.flat());
  const cell = (source, target) => {
    const size = sentBytes[source][target], words = size === undefined ? "nothing" : inBytes(size) || "no data";
    return loadCell(size, largest, () => [`Core ${source} to core ${target}`, ["sent", words]]);
  };
  const rows = numbers.flatMap((source) => [coreLabel(source, chosen), ...numbers.map((target) => cell(source, target))]);
  const grid = find("#matrix .grid");
  grid.style.gridTemplateColumns = `repeat(${numbers.length + 1}, minmax(0, 1fr))`;
  grid.replaceChildren(element("span"), ...numbers.map((number) => coreLabel(number, chosen)), ...rows);
  useArrowKeys([...grid.querySelectorAll(".load")], numbers.length);
  loadLegend("#matrix", largest);
}

function drawDramLink(chosen) {
  const total = (key) => sum(coresOf(chosen).map((core) => core.dram_link[key]));
  const words = `The link to DRAM was busy for ${percent(total("cycles"), profile.duration)} of the time:
    ${whole(total("read"))} bytes read, and ${whole(total("written"))} written.`;
  find("#links .dram").replaceChildren(bar({ dram: total("cycles") }, profile.duration), words);
}

function drawLinks(chosen) {
  const loads = byPair(coresOf(chosen).flatMap((core) => core.mesh_links.map((link) => [link.source, link.target, link.bytes])));
  const largest = most(loads.flat());
  const link = (source, target, arrow) => {
    const size = loads[source][target];
    const busy = percent((size ?? 0) / LINK_BYTES_PER_CYCLE, profile.duration);
    const figures = [["carried", inBytes(size) || "nothing"], ["of what it can carry", size && busy]];
    return loadCell(size, largest, () => [`Link from core ${source} to core ${target}`, ...figures], arrow);
  };
  const pair = (className, one, other, arrows) => element("span", className, link(one, other, arrows[0]), link(other, one, arrows[1]));
  const between = (cells, make) => cells.flatMap((cell, index) => (index ? [make(index), cell] : [cell]));
  const rows = [...Array(profile.cores.length / COLUMNS).keys()].map((row) => [...Array(COLUMNS).keys()].map((column) => row * COLUMNS + column));
  const routers = (row) => between(row.map((core) => coreLabel(core, chosen, "router")), (at) => pair("pair", row[at - 1], row[at], "→←"));
  const uprights = (row) => between(row.map((core) => pair("pair upright", core - COLUMNS, core, "↓↑")), () => element("span"));
  const grid = find("#links .grid");
  grid.replaceChildren(...rows.flatMap((row, index) => [...(index ? uprights(row) : []), ...routers(row)]));
  useArrowKeys([...grid.querySelectorAll(".load")], 2 * (2 * COLUMNS - 1));
  find("#links .hint").textContent = `the traffic of ${nameOf(chosen)}, with handshakes`;
  loadLegend("#links", largest);
  drawDramLink(chosen);
}
