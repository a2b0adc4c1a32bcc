// The box of figures that follows the pointer, a tap or the keyboard's focus.

const tip = find("#tip");
const hideTip = () => (tip.hidden = true);

// `description` is a title and then rows of a name and a value, or nothing. Rows with no value are left out.
function showTip(description, left, top) {
  const [title, ...rows] = description ?? [];
  tip.hidden = !title;
  if (!title) return;
  const shown = ([name, value]) => element("div", "", element("span", "", name), element("span", "", value));
  tip.replaceChildren(element("b", "", title), ...rows.filter(([, value]) => value).map(shown));
  tip.style.left = `${clamp(left, 0, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${clamp(top, 0, innerHeight - tip.offsetHeight - 8)}px`;
}

// `describe` gets the pointer's event, or none for the keyboard.
function explain(target, describe) {
  target.onpointermove = target.onpointerup = (event) => showTip(describe(event), event.clientX + 14, event.clientY + 14);
  target.onpointerleave = (event) => event.pointerType === "touch" || hideTip();
  target.onkeyup = (event) => {
    const { left, bottom } = target.getBoundingClientRect();
    if (event.key !== "Escape") showTip(describe(), left, bottom + 4);
  };
}

function useKeys(target, actions) {
  target.onkeydown = (event) => {
    if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  };
}

// Makes a grid of cells one stop for the Tab key.
function useArrowKeys(cells, columns) {
  cells.forEach((cell, index) => {
    const step = (by) => () => {
      const next = cells[index + by] ?? cell;
      cell.tabIndex = -1;
      next.tabIndex = 0;
      next.focus();
    };
    cell.tabIndex = index ? -1 : 0;
    useKeys(cell, { ArrowUp: step(-columns), ArrowDown: step(columns), ...(columns > 1 && { ArrowLeft: step(-1), ArrowRight: step(1) }) });
  });
}

addEventListener("pointerdown", hideTip);
addEventListener("keydown", hideTip);
