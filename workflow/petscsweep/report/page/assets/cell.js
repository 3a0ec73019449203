// One cell's evidence.

const field = name => record => record[name];
const sum = numbers => numbers.reduce((total, number) => total + number, 0);
const part = (title, ...children) => make("section", {}, make("h3", {}, title), children);
const remark = (...children) => make("p", { className: "quiet" }, children);
const bar = (share, className = "") => make("span", { className: `bar ${className}`, style: `width: ${120 * share}px` });

const FIGURES = {
  time: "Time (s)",
  setup_time: "Set-up (s)",
  total_time: "Whole run (s)",
  iterations: "Iterations",
  unknowns: "Unknowns",
};
const FIGURE_COLUMNS = Object.entries(FIGURES).map(([name, title]) => ({ title, value: field(name) }));

const EVENT_COLUMNS = [
  { title: "Event", value: field("event") },
  { title: "Calls", value: field("count") },
  { title: "Time (s)", value: field("time") },
  { title: "Per call (µs)", value: ({ time, count }) => (isKnown(time) && count ? (1e6 * time) / count : null) },
  { title: "Slowest rank over fastest", value: field("time_ratio") },
  { title: "Rate (Mflop/s)", value: field("total_mflops") },
  { title: "Messages", value: field("messages") },
  { title: "Reductions", value: field("reductions") },
  { title: "Flop on the GPU (%)", value: field("gpu_pct_flop") },
  { title: "Copies to the GPU", value: field("cpu_to_gpu_count") },
  { title: "To the GPU (MB)", value: field("cpu_to_gpu_mb") },
  { title: "Copies to the host", value: field("gpu_to_cpu_count") },
  { title: "To the host (MB)", value: field("gpu_to_cpu_mb") },
];

function cellView(cell) {
  return [
    remark(cell.settings),
    outcome(cell),
    cell.events?.length && rivalChooser(cell),
    cell.findings.length && part("Findings", cell.findings.map(finding)),
    shares(cell),
    events(cell),
    runs(cell),
    cell.placement && part("Where its ranks ran", make("pre", {}, cell.placement)),
    cell.commands.length && part("To repeat it", cell.commands.map(command)),
    cell.logs.length && part("Its log", cell.logs.map(own => log(own, cell))),
    part("Where it came from", make("dl", {}, Object.entries(cell.facts).map(([name, text]) => [make("dt", {}, name), make("dd", {}, text)]))),
  ].map(section => section || null);
}

function outcome({ status, reason, detail, figures, metric, runs }) {
  const tag = make("span", { className: `tag ${status}` }, reason ? `failed: ${reason}` : status);
  const basis = runs.length > 1 ? `the median of ${runs.length} runs` : "from one run";
  const time = runs.length ? [make("b", {}, `${amount(figures.time)} s`), ` of ${metric}, ${basis}. `] : [];
  return make("p", {}, tag, " ", time, detail);
}

function rivalChooser(cell) {
  const others = [...cells.values()].filter(other => other.caseName === cell.caseName && other.id !== cell.id);
  if (!others.length) return null;
  const name = other => other.name + (other.id === cell.baseline ? " (its baseline)" : "");
  const list = make("select", {}, others.map(other => make("option", { value: other.id, selected: other.id === cell.baseline }, name(other))));
  const onclick = () => (location.hash = addressOf(list.value, cell.id));
  return make("p", {}, make("label", {}, "Against ", list), " ", make("button", { className: "plain", onclick }, "Compare"));
}

const finding = ({ code, severity, message }) => make("p", {}, make("span", { className: `tag ${severity}` }, code), " ", message);

function shares({ profile, detailed, gpuTimed }) {
  const whole = sum(Object.values(profile));
  if (!whole) return null;
  const parts = Object.entries(profile).map(([name, time]) => ({ name, time, share: time / whole }));
  const columns = [
    { title: "Part", value: field("name") },
    { title: "Time (s)", value: field("time") },
    { title: "Share", value: field("share"), shown: percent },
    { title: "", value: field("name"), shown: (_, { share }) => bar(share) },
  ];
  const large = parts.filter(({ share }) => share >= 0.005).sort((a, b) => b.time - a.time);
  const note = `They add up to the ${amount(whole)} s of ${gpuTimed ? "its run with -log_view_gpu_time" : detailed}.`;
  return part("Where its time goes", remark("These parts do not overlap, and are means over the ranks. ", note), table(columns, large));
}

// The timed stage comes first.
function byStage(records, timedStage) {
  const stages = new Map(records.some(({ stage }) => stage === timedStage) ? [[timedStage, []]] : []);
  for (const record of records) stages.set(record.stage, stages.get(record.stage) ?? []).get(record.stage).push(record);
  return [...stages];
}

// A table is made when its stage is opened, since a log can have thousands.
function stageDetails(stage, timedStage, open, content) {
  const title = (stage ? `Stage “${stage}”` : "All events") + (stage === timedStage ? ", which is timed" : "");
  const details = make("details", { open }, make("summary", {}, title), open && content());
  details.addEventListener("toggle", () => details.children.length === 1 && details.append(content()));
  return details;
}

function events(cell) {
  if (!cell.runs.length) return null;
  if (!cell.events) return part("Events by stage", remark("This page has no room for them. They are in the log, and in events.csv."));
  const longestFirst = own => table(EVENT_COLUMNS, own.sort((a, b) => b.time - a.time), "Time (s)");
  const source = `From ${cell.detailed}${cell.gpuTimed ? ", the run with -log_view_gpu_time" : ""}.`;
  return part(
    "Events by stage",
    remark(source, " A time is that of the slowest rank, and has the events that lie inside it."),
    byStage(cell.events, cell.stage).map(([stage, own], at) => stageDetails(stage, cell.stage, at === 0, () => longestFirst(own))),
  );
}

function runs({ runs, past }) {
  const name = { title: "Run, and its log", value: field("name"), shown: (text, { url }) => make("a", { href: url, target: "_blank" }, text) };
  const labels = [
    { title: "Label", value: field("label") },
    { title: "Attempt", value: field("attempt") },
    { title: "Times (s)", value: ({ times }) => times.map(amount).join(", ") || "none" },
  ];
  return [
    runs.length ? part("Its runs", table([name, ...FIGURE_COLUMNS], runs)) : null,
    past.length ? part("Its labelled attempts", table(labels, past)) : null,
  ];
}

function command({ title, text }) {
  const source = make("pre", { className: "command" }, text);
  async function onclick({ target }) {
    getSelection().selectAllChildren(source);
    target.textContent = await Promise.resolve()
      .then(() => navigator.clipboard.writeText(text))
      .then(() => "Copied", () => "Selected: press Ctrl+C");
  }
  return [make("p", {}, title, " ", make("button", { className: "plain", onclick }, "Copy")), source];
}

function log({ name, url, text }, { reason }) {
  const file = make("a", { href: url, target: "_blank" }, name);
  if (text === null) return make("p", {}, file, " is in the results folder, and not in this page.");
  const content = make("pre", { className: "log", tabIndex: 0 }, text);
  return make("details", { open: Boolean(reason) }, make("summary", {}, name), content, remark("The file is ", file, "."));
}
