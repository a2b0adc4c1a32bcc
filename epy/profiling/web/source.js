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
    explain(row, () => [`Line ${number}: ${inCycles(figures.cycles)}`, ...kinds]);
  }
  return row;
}

function listing(source, costs, total, costliest) {
  const texts = source.text.trimEnd().split("\n"), rows = [];
  for (let index = 0; index < texts.length; index++) {
    const number = source.first_line + index;
    let cold = 0;
    while (index + cold < texts.length && !costs.has(number + cold)) cold++;
    const row = (offset) => sourceLine(number + offset, texts[index + offset], costs.get(number + offset), total, costliest);
    for (let offset = 0; offset < Math.max(cold, 1); offset++) {
      if (cold <= LONGEST_COLD_RUN || offset < CONTEXT || offset >= cold - CONTEXT) rows.push(row(offset));
      else if (offset === CONTEXT) rows.push(sourceLine("", `⋯ ${cold - 2 * CONTEXT} lines that did not run`));
    }
    index += Math.max(cold - 1, 0);
  }
  const share = percent(sum([...costs.values()].map((figures) => figures.cycles)), total);
  const name = source.filename.split(/[/\\](?![^<]*>$)/).pop();
  const heading = element("h3", "", name, element("span", "", share));
  heading.title = source.filename;
  return [heading, ...rows];
}

function drawSource(chosen) {
  const pick = (byCore) => (chosen ? byCore[chosen.core] : sum(byCore));
  const figuresOf = (line) => Object.fromEntries(["cycles", "computing", "waiting", "dram"].map((key) => [key, pick(line[key])]));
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
