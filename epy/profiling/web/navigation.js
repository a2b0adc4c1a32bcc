// Moving about the timeline: by dragging, by its buttons and by keys. The cursor is on one core's work or message.

const NARROWEST = 10; // cycles
let cursor;

const middle = (start, end) => (start + end) / 2;
const itemsOf = (core) => [...core.work, ...core.messages].sort((a, b) => a.start - b.start);

function itemAt(core, time, slack) {
  const at = (items) =>
    items.find((item) => item.start <= time && time <= item.end) ??
    items.find((item) => item.start - slack <= time && time <= item.end + slack);
  return at(core.messages) ?? at(core.work);
}

function showAround(time, length) {
  length = clamp(length, Math.min(NARROWEST, everything[1]), everything[1]);
  const from = clamp(time - length / 2, 0, everything[1] - length);
  shown = [from, from + length];
}

const shownLength = () => shown[1] - shown[0];
const isShown = (item) => item.end >= shown[0] && item.start <= shown[1];
const cursorTime = () => middle(Math.max(cursor.item.start, shown[0]), Math.min(cursor.item.end, shown[1]));
const zoomBy = (factor) => showAround(cursor && isShown(cursor.item) ? cursorTime() : middle(...shown), shownLength() / factor);
const panBy = (share) => showAround(middle(...shown) + share * shownLength(), shownLength());

function moveCursor(core, item) {
  cursor = { core, item };
  if (!isShown(item)) showAround(item.start, shownLength());
}

function stepAlong(by) {
  const items = itemsOf(cursor.core);
  moveCursor(cursor.core, items[clamp(items.indexOf(cursor.item) + by, 0, items.length - 1)]);
}

function moveNear(core, time) {
  const distance = (item) => Math.abs(item.start - time);
  moveCursor(core, itemsOf(core).reduce((best, item) => (distance(item) < distance(best) ? item : best)));
}

const stepAcross = (by) => moveNear(usedCores[usedCores.indexOf(cursor.core) + by] ?? cursor.core, cursor.item.start);

function drawTimeline(chosen) {
  const canvas = find("#timeline canvas");
  let view, selection;
  const paint = () => (view = paintTimeline(canvas, chosen, { cursor, selection }));
  const painting = (action) => (event) => {
    action(event);
    paint();
  };
  const under = (event) => {
    const core = view.coreAt(event), slack = (event.pointerType === "touch" ? 8 : 1) / view.scale;
    const item = core && itemAt(core, view.timeAt(event), slack);
    return item && { core, item };
  };
  paint();

  const zoomIn = painting(() => zoomBy(2)), zoomOut = painting(() => zoomBy(1 / 2)), showAll = painting(() => (shown = everything));
  const buttons = {
    earlier: painting(() => panBy(-1 / 2)),
    later: painting(() => panBy(1 / 2)),
    "zoom-in": zoomIn,
    "zoom-out": zoomOut,
    "show-all": showAll,
  };
  for (const [id, action] of Object.entries(buttons)) find(`#${id}`).onclick = action;

  const step = (move, by) => painting(() => (cursor && isShown(cursor.item) ? move(by) : moveNear(chosen ?? usedCores[0], shown[0])));
  useKeys(canvas, {
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    0: showAll,
    ArrowLeft: step(stepAlong, -1),
    ArrowRight: step(stepAlong, 1),
    Home: step(stepAlong, -Infinity),
    End: step(stepAlong, Infinity),
    ArrowUp: step(stepAcross, -1),
    ArrowDown: step(stepAcross, 1),
    PageUp: buttons.earlier,
    PageDown: buttons.later,
  });

  explain(canvas, (event) => {
    const found = event ? under(event) : cursor;
    return found && describeItem(found.core, found.item);
  });
  const { onpointermove: hover, onpointerup: tap } = canvas;
  canvas.ondblclick = showAll;
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    selection = [view.timeAt(event), view.timeAt(event)];
  };
  canvas.onpointermove = (event) => (selection ? painting(() => (selection[1] = view.timeAt(event)))() : hover(event));
  canvas.onpointercancel = painting(() => (selection = undefined));
  canvas.onpointerup = painting((event) => {
    const [from, to] = selection ?? [0, 0];
    selection = undefined;
    if (Math.abs(to - from) * view.scale > 4) return showAround(middle(from, to), Math.abs(to - from));
    cursor = under(event);
    tap(event);
  });
}
