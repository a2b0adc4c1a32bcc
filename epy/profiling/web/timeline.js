// A row for each core. Within a bar, each kind of cycle takes its share of the height.

const GUTTER = 26, NAMES_HEIGHT = 20, AXIS_HEIGHT = 19;
const CLOSE_PIXELS = 3, STRETCH_PIXELS = 16;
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

function describeAt(core, time, slack) {
  const at = (items) =>
    items.find((item) => item.start <= time && time <= item.end) ??
    items.find((item) => item.start - slack <= time && time <= item.end + slack);
  const item = at(core.messages) ?? at(core.work);
  return item && [
    `Core ${core.core}: ${titleOf(item)}`,
    ["joined into one", item.count > 1 && item.count],
    ["line", item.place],
    ["start", duration(item.start, item.start / 1e4)],
    ["length", duration(item.end - item.start)],
    ["cycles in the kernel", item.cycles],
    ...["waiting", "dram", "transfer"].map((kind) => [KINDS[kind], item[kind]]),
    ["with core", item.peers?.join(", ")],
    [item.peers ? "bytes written" : "bytes", item.bytes],
  ];
}

function drawTimeline(chosen, selection) {
  const canvas = find("#timeline canvas"), reset = find("#timeline button");
  const { pen, width, height } = painter(canvas);
  const pitch = Math.min((height - NAMES_HEIGHT - AXIS_HEIGHT) / usedCores.length, 60);
  const scale = (width - GUTTER) / (shown[1] - shown[0]);
  const x = (time) => GUTTER + (time - shown[0]) * scale;
  const timeAt = (event) => shown[0] + (Math.min(Math.max(event.offsetX, GUTTER), width) - GUTTER) / scale;
  const fills = Object.fromEntries([...Object.keys(KINDS), "copy", "message", "faint"].map((name) => [name, colour(name)]));

  timeAxis(pen, shown, GUTTER, width, NAMES_HEIGHT, NAMES_HEIGHT + pitch * usedCores.length);
  paintNames(pen, chosen ?? usedCores[0], x, width);
  usedCores.forEach((core, row) => {
    const top = Math.round(NAMES_HEIGHT + row * pitch), tall = Math.floor(pitch) - 5;
    const fill = (name, start, end, from = 0, share = 1) => {
      if (end < shown[0] || start > shown[1]) return;
      const left = Math.round(Math.max(x(start), GUTTER));
      pen.fillStyle = fills[name];
      pen.fillRect(left, top + from * tall, Math.max(Math.round(Math.min(x(end), width)) - left, 0.5), share * tall);
    };
    pen.globalAlpha = chosen && core !== chosen ? 0.3 : 1;
    pen.textAlign = "right";
    pen.fillStyle = fills.faint;
    pen.fillText(core.core, GUTTER - 7, top + tall / 2 + 1);
    for (const item of core.work) paintWork(fill, item);
    for (const item of stretches(core.messages, scale)) {
      const waiting = item.waiting / Math.max(item.end - item.start, 1);
      fill("waiting", item.start, item.end, 1 - waiting, waiting);
      fill("message", item.start, item.end, 1, 2 / tall);
    }
  });
  if (selection) {
    pen.globalAlpha = 0.2;
    pen.fillStyle = colour("ink");
    pen.fillRect(x(selection[0]), 0, x(selection[1]) - x(selection[0]), height - AXIS_HEIGHT);
  }

  const zoom = (range) => {
    shown = range;
    drawTimeline(chosen);
  };
  reset.hidden = shown === everything;
  reset.onclick = canvas.ondblclick = () => zoom(everything);
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    drawTimeline(chosen, [timeAt(event), timeAt(event)]);
  };
  canvas.onpointerup = canvas.onpointercancel = () => {
    const [from, to] = [...(selection ?? [0, 0])].sort((a, b) => a - b);
    zoom((to - from) * scale > 4 && to - from > 10 ? [from, to] : shown);
  };
  explain(canvas, (event) => {
    if (selection) return drawTimeline(chosen, [selection[0], timeAt(event)]);
    const core = usedCores[Math.floor((event.offsetY - NAMES_HEIGHT) / pitch)];
    return core && describeAt(core, timeAt(event), 1 / scale);
  });
  const keys = isSimulated ? { ...KINDS, copy: "copy", message: "message" } : { computing: "launch", copy: "copy" };
  legend("#timeline", Object.entries(keys).map(([kind, name]) => [name, fills[kind]]));
}
