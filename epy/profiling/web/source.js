// Each function's text, shaded by what its lines cost.

const LONGEST_COLD_RUN = 12; // a longer run of lines that never ran is folded
const CONTEXT = 3;

function sourceLine(number, text, figures, total, costliest) {
  const code = element("code", "", text);
  const share = element("span", "share", figures ? percent(figures.cycles, total) : "");
  const row = element("div", figures ? "line" : "line cold", share, bar(figures ?? {}, costliest), element("span", "number", number), code);
  if (figures) {
    code.style.background = `rgba(var(--heat), ${(0.5 * (figures.cycles / costliest) ** 0.7).toFixed(3)})`;
    const kinds = Object.entries(KINDS).map(([kind, name]) => [name, inCycles(figures[kind])]);
    explain(row, () => [`Line ${number}: ${inCycles(figures.cycles)}`, ...kinds, ...movedBy(figures)]);
  }
  return row;
}

const movedBy = (figures) => [["with DRAM", inBytes(figures.dram_bytes)], ["with other cores", inBytes(figures.mesh_bytes)]];

// What `@epy.jit` made of a line, and what the line then moved.
function planOf(source, number, figures) {
  const isOwn = (line) => line.filename === source.filename && line.lineno === number;
  const plans = [...new Set(profile.plans.flatMap((plan) => plan.lines.filter(isOwn).map((line) => line.plan)))];
  if (!plans.length) return [];
  const moved = movedBy(figures ?? {}).filter(([, size]) => size).map(([where, size]) => `${size} ${where}`);
  return [element("div", "plan", `${plans.join(". ")}. It moved ${moved.join(" and ") || "nothing"}.`)];
}

function homesIn(source) {
  const end = source.first_line + source.text.trimEnd().split("\n").length;
  const isOwn = (line) => line.filename === source.filename && line.lineno >= source.first_line && line.lineno < end;
  return profile.plans.filter((plan) => plan.lines.some(isOwn)).flatMap((plan) => plan.arrays.map((home) => element("div", "plan home", home)));
}

function listing(source, costs, total, costliest) {
  const texts = source.text.trimEnd().split("\n"), rows = [];
  for (let index = 0; index < texts.length; index++) {
    const number = source.first_line + index;
    let cold = 0;
    while (index + cold < texts.length && !costs.has(number + cold)) cold++;
    const row = (at) => [sourceLine(at, texts[at - source.first_line], costs.get(at), total, costliest), ...planOf(source, at, costs.get(at))];
    for (let offset = 0; offset < Math.max(cold, 1); offset++) {
      if (cold <= LONGEST_COLD_RUN || offset < CONTEXT || offset >= cold - CONTEXT) rows.push(...row(number + offset));
      else if (offset === CONTEXT) rows.push(sourceLine("", `⋯ ${cold - 2 * CONTEXT} lines that did not run`));
    }
    index += Math.max(cold - 1, 0);
  }
  const share = percent(sum([...costs.values()].map((figures) => figures.cycles)), total);
  const name = source.filename.split(/[/\\](?![^<]*>$)/).pop();
  const heading = element("h3", "", name, element("span", "", share));
  heading.title = source.filename;
  return [heading, ...homesIn(source), ...rows];
}

function drawSource(chosen) {
  const pick = (byCore) => (chosen ? byCore[chosen.core] : sum(byCore));
  const keys = ["cycles", "computing", "waiting", "dram", "dram_bytes", "mesh_bytes"];
  const figuresOf = (line) => Object.fromEntries(keys.map((key) => [key, pick(line[key] ?? [])])); // older profiles have no bytes
  const costs = profile.sources.map(
    (source) => new Map(source.lines.filter((line) => pick(line.cycles)).map((line) => [line.lineno, figuresOf(line)])),
  );
  const cycles = costs.flatMap((lines) => [...lines.values()].map((figures) => figures.cycles));
  const [total, costliest] = [sum(cycles), most(cycles)];
  const parts = document.createDocumentFragment();
  profile.sources.forEach((source, index) => {
    for (const part of costs[index].size ? listing(source, costs[index], total, costliest) : []) parts.append(part);
  });
  find("#source .listings").replaceChildren(parts);
  useArrowKeys([...document.querySelectorAll("#source .line:not(.cold)")], 1);
  find("#source .hint").textContent = `shares of ${inCycles(total)} on ${nameOf(chosen)}`;
  const kinds = ["computing", "waiting", "dram"].map((kind) => [KINDS[kind], `var(--${kind})`]);
  legend("#source", [...kinds, ["a line's cost", "linear-gradient(90deg, transparent, rgba(var(--heat), 0.5))"]]);
}
