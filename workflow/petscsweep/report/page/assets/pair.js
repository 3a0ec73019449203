// Two cells, and the events that make the difference between them.

const signed = value => (isKnown(value) ? (value > 0 ? "+" : "") + amount(value) : "-");
const largestFirst = (one, other) => Math.abs(other.change) - Math.abs(one.change);

function pairView(a, b) {
  const sides = Object.entries({ A: a, B: b }).map(([side, cell]) => ({ side, ...cell, ...cell.figures }));
  const name = { title: "Cell", value: field("name"), shown: (text, { id, caseName }) => linkTo([id], a.caseName === b.caseName ? text : `${caseName}: ${text}`) };
  const head = table([{ title: "Side", value: field("side") }, name, { title: "Status", value: field("status") }, ...FIGURE_COLUMNS], sides);
  if (!a.runs.length || !b.runs.length) return [head, make("p", {}, "Only cells that have a time can be compared.")];
  return [head, verdict(a, b), changedParts(a, b), changedEvents(a, b)];
}

function verdict(a, b) {
  const ratio = (first, second) => (first ? `${Number((second / first).toPrecision(3))} times as long as` : "longer than");
  const [first, second] = [a.figures.time, b.figures.time];
  const of = a.metric === b.metric ? `of ${a.metric}` : `but A times ${a.metric}, and B ${b.metric}`;
  const lines = [make("p", {}, make("b", {}, `B takes ${ratio(first, second)} A`), `: ${signed(second - first)} s ${of}.`)];
  if (a.toSolution && b.toSolution && (a.toSolution !== first || b.toSolution !== second)) {
    const times = `${amount(b.toSolution)} s against ${amount(a.toSolution)} s`;
    lines.push(make("p", {}, `By the time to solution, which has the set-up and ranks them, it takes ${ratio(a.toSolution, b.toSolution)} A: ${times}.`));
  }
  return lines;
}

function changeColumns(records) {
  const largest = Math.max(...records.map(({ change }) => Math.abs(change)));
  const shown = (_, { change }) => (change ? bar(Math.abs(change) / largest, change > 0 ? "more" : "") : "");
  return [
    { title: "A (s)", value: field("a") },
    { title: "B (s)", value: field("b") },
    { title: "B − A (s)", value: field("change"), shown: signed },
    { title: "", value: field("name"), shown },
  ];
}

function changedParts(a, b) {
  if (!Object.keys(a.profile).length || !Object.keys(b.profile).length) return null;
  // Where one side cannot tell its kernels apart, the other's would look as if they had gone.
  const rest = "rest of KSPSolve", isMerged = rest in a.profile || rest in b.profile;
  const byName = new Map();
  for (const [side, { profile }] of Object.entries({ a, b })) {
    for (const [own, time] of Object.entries(profile)) {
      const name = isMerged && /^(Mat|Vec)/.test(own) ? rest : own;
      byName.set(name, byName.get(name) ?? { name, a: 0, b: 0 }).get(name)[side] += time;
    }
  }
  const parts = [...byName.values()];
  const records = parts.map(own => ({ ...own, change: own.b - own.a })).sort(largestFirst);
  const took = ({ profile }) => `${amount(sum(Object.values(profile)))} s`;
  const note = a.gpuTimed || b.gpuTimed ? " A GPU cell's are from its run with -log_view_gpu_time, which is slower." : "";
  return part(
    "Which parts make the difference",
    remark(`These parts do not overlap, and are means over the ranks of one run of each, which took ${took(a)} and ${took(b)}.`, note),
    table([{ title: "Part", value: field("name") }, ...changeColumns(records)], records.filter(({ change }, at) => at < 3 || Math.abs(change) >= 0.01 * Math.abs(records[0].change))),
  );
}

function changedEvents(a, b) {
  if (!a.events || !b.events) return remark("This page has no room for their events. petscsweep report --where reaches them.");
  const pairs = new Map();
  for (const [side, cell] of Object.entries({ first: a, second: b })) {
    for (const event of cell.events) {
      const key = JSON.stringify([event.stage, event.event]);
      pairs.set(key, { ...pairs.get(key), stage: event.stage, name: event.event, [side]: event });
    }
  }
  // An event that is absent took no time. One that is there with none was not timed.
  const timeOf = event => (event ? event.time : 0);
  const records = [...pairs.values()].map(pair => {
    const [a, b] = [timeOf(pair.first), timeOf(pair.second)];
    return { ...pair, a, b, change: isKnown(a) && isKnown(b) ? b - a : null };
  });
  const both = (title, value) => [
    { title: `${title} A`, value: ({ first }) => (first ? value(first) : 0) },
    { title: `${title} B`, value: ({ second }) => (second ? value(second) : 0) },
  ];
  const content = own => table([
    { title: "Event", value: field("name") },
    ...changeColumns(own),
    ...both("Calls in", field("count")),
    ...both("MB copied in", event => event.cpu_to_gpu_mb + event.gpu_to_cpu_mb),
  ], own.sort(largestFirst));
  return part(
    "Which events make the difference",
    remark("The largest change comes first. A time is that of the slowest rank, and has the events that lie inside it."),
    byStage(records, a.stage).map(([stage, own], at) => stageDetails(stage, a.stage, at === 0, () => content(own))),
  );
}
