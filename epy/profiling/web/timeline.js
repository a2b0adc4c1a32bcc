// A row for each core. Within a bar, each kind of cycle takes its share of the height.

const GUTTER = 26, NAMES_HEIGHT = 20, AXIS_HEIGHT = 19;
const CLOSE_PIXELS = 3, STRETCH_PIXELS = 16;
const PIXELS_PER_ARROW = 2; // of the width. More arrows than that would hide the rows.
const everything = [0, Math.max(profile.duration, 1)];
let shown = everything;

const titleOf = (item) => (!item.kind || item.kind === "launch" ? item.name : `${item.kind}: ${item.name}`);

function paintWork(fill, item) {
  const length = Math.max(item.end - item.start, 1);
  const isCopy = item.kind !== "launch" && item.kind !== "several";
  if (isCopy && item.count <= 1) return fill("copy", item.start, item.end);
  if (!isSimulated) return fill(isCopy ? "copy" : "computing", item.start, item.end);
  if (item.kernel) {
    fill("transfer", item.start, item.end);
    fill("computing", ...item.kernel);
    return fill("dram", ...item.kernel, 0, item.dram / Math.max(item.kernel[1] - item.kernel[0], 1));
  }
  const [dram, kernel, transfer] = [item.dram, item.cycles - item.dram, item.transfer].map((cycles) => cycles / length);
  fill("computing", item.start, item.end, 1 - kernel, kernel);
  fill("dram", item.start, item.end, 1 - kernel - dram, dram);
  fill(isCopy ? "copy" : "transfer", item.start, item.end, 1 - kernel - dram - transfer, transfer);
}

// Narrow neighbours of one name share a label.
function paintNames(pen, core, x, width) {
  const runs = [];
  for (const item of core.work.filter((item) => item.end >= shown[0] && item.start <= shown[1])) {
    const [name, left, right] = [titleOf(item).slice(0, 40), Math.max(x(item.start), GUTTER), x(item.end)];
    const needed = pen.measureText(name).width + 10;
    if (runs.at(-1)?.name === name && right - left < needed) runs.at(-1).right = right;
    else runs.push({ name, left, right, needed });
  }
  let free = GUTTER;
  pen.textAlign = "left";
  for (const { name, left, right, needed } of runs) {
    if (left < free || right - left < Math.min(needed / 2, 24) || left + needed > width) continue;
    pen.fillStyle = colour("faint");
    pen.fillRect(left, 3, 1, NAMES_HEIGHT - 5);
    pen.fillStyle = colour("ink");
    pen.fillText(name, left + 4, 9);
    free = left + needed;
  }
}

// Messages too close to tell apart become stretches, which would otherwise be a blur.
function stretches(messages, scale) {
  const joined = [];
  for (const { start, end, waiting } of messages) {
    const last = joined.at(-1), isClose = last && (start - last.end) * scale < CLOSE_PIXELS;
    if (isClose && (end - last.start) * scale < STRETCH_PIXELS) Object.assign(last, { end, waiting: last.waiting + waiting, isJoined: true });
    else {
      if (isClose && last.isJoined) last.end = start;
      joined.push({ start, end, waiting });
    }
  }
  return joined;
}

// Of the many messages of a collective, only the one that came last has an arrow, unless a core is chosen.
function arrowsTo(core, item, chosen) {
  const arrows = item.received.map(([source, , sent]) => ({ source, sent, target: core.core, end: item.end }));
  if (chosen) return arrows.filter(({ source }) => core === chosen || source === chosen.core);
  return arrows.sort((a, b) => a.sent - b.sent).slice(-1);
}

// `row` gives the middle of a core's row. Returns whether the arrows were few enough to paint.
function paintArrows(pen, chosen, x, row, width) {
  const arrows = usedCores
    .flatMap((core) => core.messages.flatMap((item) => (item.count === 1 && item.end >= shown[0] ? arrowsTo(core, item, chosen) : [])))
    .filter(({ sent }) => sent <= shown[1]);
  if (arrows.length * PIXELS_PER_ARROW > width) return false;
  pen.strokeStyle = pen.fillStyle = colour("message");
  pen.lineWidth = 1.2;
  for (const { source, sent, target, end } of arrows) {
    const [across, down] = [x(end) - x(sent), row(target) - row(source)];
    pen.save();
    pen.translate(x(end), row(target));
    pen.stroke(new Path2D(`M 0 0 L ${-across} ${-down}`));
    pen.rotate(Math.atan2(down, across));
    pen.fill(new Path2D("M 0 0 L -6 -3 L -6 3 Z"));
    pen.restore();
  }
  return true;
}

function paintRow(fill, core, scale, tall) {
  for (const item of core.work) paintWork(fill, item);
  for (const item of stretches(core.messages, scale)) {
    const waiting = item.waiting / Math.max(item.end - item.start, 1);
    fill("waiting", item.start, item.end, 1 - waiting, waiting);
    fill("message", item.start, item.end, 1, 2 / tall);
  }
  for (const { start, end, cycles } of core.critical_path) fill("ink", start, end, 0, (3 / tall) * (cycles / Math.max(end - start, 1)));
}

function describeItem(core, item) {
  const messages = (words, list = []) => list.map(([peer, size]) => [`${words} core ${peer}`, inBytes(size) || "no data"]);
  const moved = [...messages("sent to", item.sent), ...messages("received from", item.received)];
  const written = item.peers ? `written to core ${item.peers.join(", ")}` : "moved";
  return [
    `Core ${core.core}: ${titleOf(item)}`,
    ["joined into one", item.count > 1 && `${whole(item.count)} ${item.peers ? "calls" : "pieces of work"}`],
    ["line", item.place],
    ["start", duration(item.start, item.start / 1e4)],
    ["length", duration(item.end - item.start)],
    ["in the kernel", inCycles(item.cycles)],
    ...["waiting", "dram", "transfer"].map((kind) => [KINDS[kind], inCycles(item[kind])]),
    ["waited for", item.waited_for && causeOf(item.waited_for)],
    ...(moved.length ? moved : [[written, inBytes(item.bytes)]]),
  ];
}

// `marks` has the `cursor`, and the `selection` while one is being dragged. Returns how pixels and times relate.
function paintTimeline(canvas, chosen, { cursor, selection }) {
  const { pen, width, height } = painter(canvas);
  const pitch = Math.min((height - NAMES_HEIGHT - AXIS_HEIGHT) / usedCores.length, 60), tall = Math.floor(pitch) - 5;
  const scale = (width - GUTTER) / (shown[1] - shown[0]);
  const x = (time) => GUTTER + (time - shown[0]) * scale;
  const top = (core) => Math.round(NAMES_HEIGHT + usedCores.indexOf(core) * pitch);
  const fills = Object.fromEntries([...Object.keys(KINDS), "copy", "message", "faint", "ink", "card"].map((name) => [name, colour(name)]));

  timeAxis(pen, shown, GUTTER, width, NAMES_HEIGHT, NAMES_HEIGHT + pitch * usedCores.length);
  paintNames(pen, chosen ?? usedCores[0], x, width);
  for (const core of usedCores) {
    const y = top(core);
    const fill = (name, start, end, from = 0, share = 1) => {
      if (end < shown[0] || start > shown[1]) return;
      const left = Math.round(Math.max(x(start), GUTTER));
      pen.fillStyle = fills[name];
      pen.fillRect(left, y + from * tall, Math.max(Math.round(Math.min(x(end), width)) - left, 0.5), share * tall);
    };
    pen.fillStyle = fills.ink;
    if (core === chosen) pen.fillRect(0, y, GUTTER - 3, tall + 1);
    pen.textAlign = "right";
    pen.fillStyle = core === chosen ? fills.card : fills.faint;
    pen.fillText(core.core, GUTTER - 7, y + tall / 2 + 1);
    paintRow(fill, core, scale, tall);
  }
  pen.clip(new Path2D(`M ${GUTTER} 0 H ${width} V ${height} H ${GUTTER} Z`));
  const hasArrows = paintArrows(pen, chosen, x, (core) => top(profile.cores[core]) + tall / 2, width);
  pen.strokeStyle = pen.fillStyle = fills.ink;
  if (cursor) {
    const [left, right] = [cursor.item.start, cursor.item.end].map((time) => clamp(x(time), 0, width + 2));
    pen.strokeRect(left - 1.5, top(cursor.core) - 1.5, right - left + 3, tall + 5);
  }
  pen.globalAlpha = 0.2;
  if (selection) pen.fillRect(x(selection[0]), 0, x(selection[1]) - x(selection[0]), height - AXIS_HEIGHT);

  const keys = isSimulated ? { ...KINDS, copy: "copy" } : { computing: "launch", copy: "copy" };
  if (usedCores.some((core) => core.messages.length)) keys.message = hasArrows ? "message" : "message (zoom in for arrows)";
  if (usedCores.some((core) => core.critical_path.length)) keys.ink = "critical path";
  legend("#timeline", Object.entries(keys).map(([kind, name]) => [name, fills[kind]]));
  return {
    scale,
    timeAt: (event) => shown[0] + (clamp(event.offsetX, GUTTER, width) - GUTTER) / scale,
    coreAt: (event) => usedCores[Math.floor((event.offsetY - NAMES_HEIGHT) / pitch)],
  };
}
