// The headline figures, and which core is chosen.

const hasCycles = profile.devices.some((device) => device !== "python");
let chosenCore;

function drawFigures(chosen) {
  const across = (key) => coresOf(chosen).map((core) => core[key]);
  const awake = sum(across("cycles")) + sum(across("transfer"));
  const figures = [
    [isSimulated ? "simulated time" : "host's time", duration(profile.duration)],
    ["launches", whole(sum((chosen ?? profile).totals.map((total) => (total.kind === "launch" ? total.count : 0))))],
  ];
  if (profile.host_copies) figures.splice(1, 0, ["host's copies, estimated", duration(profile.host_copies)]);
  if (hasCycles) figures.push([`${chosen ? nameOf(chosen) : "busiest core"}'s cycles`, whole(most(across("cycles")))]);
  if (isSimulated) figures.push(...Object.entries(KINDS).map(([kind, name]) => [name.replace(/ on .*/, ""), percent(sum(across(kind)), awake)]));
  find("#figures").replaceChildren(...figures.map(([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value))));
}

function choose(core) {
  chosenCore = core === chosenCore ? undefined : core;
  draw();
}

function draw() {
  const focused = document.activeElement.id; // a button that is drawn anew keeps the focus
  const views = [
    ["#figures", drawFigures, true],
    ["#chip", drawChip, hasCycles && usedCores.length],
    ["#timeline", drawTimeline, usedCores.length],
    ["#source", drawSource, profile.sources.length],
    ["#memory", drawMemory, usedCores.some((core) => core.memory.length)],
    ["#matrix", drawMatrix, sentBytes.flat().length],
    ["#links", drawLinks, profile.cores[0].dram_link],
    ["#waits", drawWaits, usedCores.some((core) => core.waits.length)],
    ["#paths", drawPaths, profile.critical_paths.length],
    ["#totals", drawTotals, true],
  ];
  find("#chosen").hidden = !chosenCore;
  find("#chosen b").textContent = `Showing ${nameOf(chosenCore)}`;
  for (const [section, , isKnown] of views) find(section).hidden = !isKnown;
  for (const [, view, isKnown] of views) if (isKnown) view(chosenCore, choose);
  if (focused) document.getElementById(focused).focus({ preventScroll: true });
}

find("#notes").textContent = profile.notes.join(" ");
find("#limit").textContent = profile.limit;
find("#limit").hidden = !profile.limit;
find("main").hidden = !profile.totals.length;
if (profile.totals.length) {
  draw();
  find("#chosen button").onclick = () => choose(undefined);
  addEventListener("keydown", (event) => event.key === "Escape" && chosenCore && choose(undefined));
  addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}
