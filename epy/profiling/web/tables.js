// The tables of waits, of critical paths, and of launches and copies.

const MOST_WAITS = 100;

// `columns` has a heading for each key of the rows.
function drawTable(section, columns, rows) {
  const keys = Object.keys(columns), classOf = (key) => (typeof rows[0]?.[key] === "number" ? "" : "words");
  const cell = (row, key) => {
    const made = element("td", classOf(key), typeof row[key] === "number" ? whole(row[key]) : row[key]);
    made.dataset.heading = columns[key];
    return made;
  };
  const headings = element("tr", "", ...keys.map((key) => element("th", classOf(key), columns[key])));
  find(`${section} table`).replaceChildren(headings, ...rows.map((row) => element("tr", "", ...keys.map((key) => cell(row, key)))));
}

function drawWaits(chosen) {
  const waits = new Map();
  for (const { place, waited_for, cycles } of coresOf(chosen).flatMap((core) => core.waits)) {
    const cause = causeOf(waited_for), key = JSON.stringify([place, cause]);
    waits.set(key, { place, cause, cycles: cycles + (waits.get(key)?.cycles ?? 0) });
  }
  const longest = [...waits.values()].sort((a, b) => b.cycles - a.cycles).slice(0, MOST_WAITS);
  drawTable("#waits", { place: "waiting at", cause: "for", cycles: "cycles" }, longest);
  find("#waits .hint").textContent = `${waits.size > MOST_WAITS ? `the ${MOST_WAITS} longest, ` : ""}on ${nameOf(chosen)}`;
}

function drawPaths() {
  const columns = { name: "kernel", arithmetic: "arithmetic", messages: "messages", dram: KINDS.dram, transfer: KINDS.transfer };
  drawTable("#paths", { ...columns, host: "waiting for the host" }, profile.critical_paths);
}

function drawTotals(chosen) {
  const columns = { kind: "work", name: "name", count: "count" };
  if (hasCycles) Object.assign(columns, { cycles: "cycles in kernels" }, isSimulated && { transfer: "cycles of transfer" }, { bytes: "bytes moved" });
  drawTable("#totals", columns, (chosen ?? profile).totals);
  find("#totals .hint").textContent = `on ${nameOf(chosen)}`;
}
