// Each core's 32 KB over time. What changes with each kernel lies above the resident variables, so
// that a leak is a steady climb.

const VARIABLE_FILLS = ["#e8833a", "#b561c9", "#2fa58a", "#d9484a", "#d9b01c", "#e57fb0", "#7c9c2f", "#8a5a3c"];
const LOCAL_FILLS = ["#3b7dd8", "#8dbbf0", "#55c1d6", "#2a4f9b", "#a9a4ee", "#b5e0ea"];

// The names that took the most on any core get a layer each. The rest go into the last layer of their group.
function namedLayers(group, fills, rest, restName, restFill, label) {
  const sizes = new Map();
  for (const core of usedCores)
    for (const sample of core.memory)
      for (const [name, size] of Object.entries(sample[group])) sizes.set(name, Math.max(size, sizes.get(name) ?? 0));
  const largest = new Set([...sizes.keys()].sort((a, b) => sizes.get(b) - sizes.get(a)).slice(0, fills.length));
  const names = [...sizes.keys()].filter((name) => largest.has(name));
  const sizeOf = (sample, name) => (Object.hasOwn(sample[group], name) ? sample[group][name] : 0);
  const unnamed = (sample) => sum(Object.entries(sample[group]).map(([name, size]) => (largest.has(name) ? 0 : size)));
  return [
    ...names.map((name, index) => ({ name: label(name), fill: fills[index], size: (sample) => sizeOf(sample, name) })),
    { name: restName, fill: colour(restFill), size: (sample) => sample[rest] + unnamed(sample) },
  ];
}

function memoryLayers() {
  const plain = (key, name, fill = key) => ({ name, fill: colour(fill), size: (sample) => sample[key] });
  return [
    plain("vm", "VM"),
    plain("stack", "stack"),
    ...namedLayers("variables", VARIABLE_FILLS, "other_variables", "other variables", "others", (name) => name),
    ...namedLayers("locals", LOCAL_FILLS, "temporaries", "temporaries", "temporaries", (name) => `${name} (local)`),
    plain("free", "free", "idle"),
    plain("code", "code"),
  ];
}

// A sample stands until the next one, and the first from when its core got work.
// The profile's last moment gets some width too, so that its end state shows.
const memoryRange = [0, everything[1] * 1.02];
const sampleStart = (core, index) => (index ? (core.memory[index]?.time ?? memoryRange[1]) : core.work[0].start);

function paintMemory(pen, core, layers, left, width, height) {
  const edge = (index) => left + Math.round((width * sampleStart(core, index)) / memoryRange[1]);
  const y = (bytes) => height * (1 - bytes / profile.core_bytes);
  let painted = left;
  core.memory.forEach((sample, index) => {
    const from = Math.max(edge(index), painted);
    const isPeak = sample.free === core.peak?.free && edge(index) >= painted; // however brief, that must show
    const to = Math.max(edge(index + 1), from + isPeak);
    let below = 0;
    for (const layer of to > from ? layers : []) {
      pen.fillStyle = layer.fill;
      pen.fillRect(from, 0, to - from, y(below)); // the next layer covers what is too much
      below += layer.size(sample);
    }
    painted = to;
  });
}

function drawLargeMemory(core, layers) {
  const canvas = find("#memory .large"), left = 42, top = 6;
  const { pen, width, height } = painter(canvas);
  const tall = height - AXIS_HEIGHT - top;
  pen.translate(0, top);
  timeAxis(pen, memoryRange, left, width, 0, tall);
  paintMemory(pen, core, layers, left, width - left, tall);
  pen.textAlign = "right";
  pen.fillStyle = colour("faint");
  for (let quarter = 0; quarter <= 4; quarter++)
    pen.fillText(`${(quarter * profile.core_bytes) / 4096} KB`, left - 6, tall * (1 - quarter / 4));
  const describe = (sample) =>
    sample && [`Core ${core.core} at ${duration(sample.time)}`, ...layers.map((layer) => [layer.name, inBytes(layer.size(sample))]).reverse()];
  let cursor = 0;
  explain(canvas, (event) => {
    if (!event) return describe(core.memory[cursor]);
    const time = ((event.offsetX - left) / (width - left)) * memoryRange[1];
    return describe(core.memory.findLast((_, index) => sampleStart(core, index) <= time));
  });
  const step = (by) => () => (cursor = clamp(cursor + by, 0, core.memory.length - 1));
  useKeys(canvas, { ArrowLeft: step(-1), ArrowRight: step(1), Home: step(-Infinity), End: step(Infinity) });
}

function drawMemory(chosen, choose) {
  const layers = memoryLayers(), cores = usedCores.filter((core) => core.memory.length);
  const core = cores.includes(chosen) ? chosen : cores.reduce((best, other) => (other.peak_memory > best.peak_memory ? other : best));
  const peak = core.peak ? `peak ${whole(core.peak_memory)} of ${whole(profile.core_bytes)} bytes` : "between launches";
  find("#memory .hint").textContent = `core ${core.core}, ${peak}`;
  legend("#memory", layers.filter((layer) => core.memory.some(layer.size)).map((layer) => [layer.name, layer.fill]));
  drawLargeMemory(core, layers);
  find("#memory .cores").replaceChildren();
  for (const other of cores) {
    const canvas = element("canvas"), button = element("button", "", canvas, other.core);
    button.id = `memory${other.core}`;
    button.setAttribute("aria-label", `core ${other.core}`);
    button.setAttribute("aria-pressed", other === core);
    button.onclick = () => choose(other);
    find("#memory .cores").append(button);
    const { pen, width, height } = painter(canvas);
    paintMemory(pen, other, layers, 0, width, height);
  }
}
