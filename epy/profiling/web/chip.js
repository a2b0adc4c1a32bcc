// The cores as they lie on the chip. A core's load is its share of the profile's time spent computing.

function drawChip(chosen, choose) {
  const kinds = isSimulated ? Object.entries(KINDS) : [["computing", "in kernels"]];
  const awake = profile.cores.map((core) => core.cycles + (core.transfer ?? 0));
  const total = Math.max(profile.duration, ...awake);
  const tiles = profile.cores.map((core) => {
    const figures = isSimulated ? core : { computing: core.cycles };
    const load = figures.computing / Math.max(total, 1);
    const words = !core.work.length ? "idle" : load && load < 0.01 ? "<1%" : `${Math.round(100 * load)}%`;
    const tile = element("button", "core", element("small", "", `core ${core.core}`), element("b", "", words), bar(figures, total));
    tile.style.background = `color-mix(in srgb, var(--computing) ${Math.round(28 * load)}%, var(--card))`;
    tile.id = `tile${core.core}`;
    tile.disabled = !core.work.length;
    tile.setAttribute("aria-pressed", core === chosen);
    tile.onclick = () => choose(core);
    explain(tile, () => [
      `Core ${core.core}`,
      ...kinds.map(([kind, name]) => [name, inCycles(figures[kind])]),
      ["idle", inCycles(total - awake[core.core])],
      ["on the critical path", inCycles(sum(core.critical_path.map((stretch) => stretch.cycles)))],
      ["peak memory", inBytes(core.peak_memory)],
    ]);
    return tile;
  });
  find("#chip .cores").replaceChildren(...tiles);
  legend("#chip", [...kinds.map(([kind, name]) => [name, `var(--${kind})`]), ["idle", "var(--idle)"]]);
}
