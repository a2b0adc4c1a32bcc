// The headline figures and the totals, and which core is chosen.

const hasCycles = profile.devices.some((device) => device !== "python");
let chosenCore;

function drawFigures() {
  const across = (key) => profile.cores.map((core) => core[key]);
  const awake = sum(across("cycles")) + sum(across("transfer"));
  const figures = [
    [isSimulated ? "simulated time" : "host's time", duration(profile.duration)],
    ["launches", whole(sum(profile.totals.map((total) => (total.kind === "launch" ? total.count : 0))))],
  ];
  if (hasCycles) figures.push(["busiest core's cycles", whole(most(across("cycles")))]);
  if (isSimulated) figures.push(...Object.entries(KINDS).map(([kind, name]) => [name.replace(/ on .*/, ""), percent(sum(across(kind)), awake)]));
  find("#figures").append(...figures.map(([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value))));
}

function drawTotals() {
  const columns = { kind: "work", name: "name", count: "count" };
  if (hasCycles) Object.assign(columns, { cycles: "cycles in kernels" }, isSimulated && { transfer: "cycles of transfer" }, { bytes: "bytes moved" });
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", typeof cell === "number" ? whole(cell) : cell)));
  const rows = profile.totals.map((total) => row("td", Object.keys(columns).map((key) => total[key])));
  find("#totals table").append(row("th", Object.values(columns)), ...rows);
}

function draw() {
  const choose = (core) => {
    chosenCore = core === chosenCore ? undefined : core;
    draw();
  };
  const views = [
    ["#chip", drawChip, hasCycles && usedCores.length],
    ["#timeline", (core) => drawTimeline(core), usedCores.length],
    ["#source", drawSource, profile.sources.length],
    ["#memory", drawMemory, usedCores.some((core) => core.memory.length)],
  ];
  for (const [section, , isKnown] of views) find(section).hidden = !isKnown;
  for (const [, view, isKnown] of views) if (isKnown) view(chosenCore, choose);
}

find("#notes").textContent = profile.notes.join(" ");
find("main").hidden = !profile.totals.length;
if (profile.totals.length) {
  drawFigures();
  drawTotals();
  draw();
  addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}
