// The page's data, and what its scripts share. They are joined into one module.

const data = JSON.parse(document.getElementById("data").textContent);
const cells = new Map(
  Object.entries(data.cells).map(([id, [batch, caseName, name, words]]) => [id, { id, batch, caseName, name, words }]),
);

// Children that are strings become text, and so can never be taken for markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat(Infinity).filter(child => child || child === 0));
  return element;
}

const addressOf = (...ids) => "#" + new URLSearchParams(ids.map(id => ["cell", id]));
const linkTo = (ids, text) => make("a", { href: addressOf(...ids) }, text);
const isKnown = value => value !== null && value !== undefined && value !== "";

function amount(value) {
  if (!isKnown(value)) return "-";
  const size = Math.abs(value);
  if (size >= 1000 || Number.isInteger(value)) return Math.round(value).toLocaleString("en-US");
  return size < 1e-4 ? value.toExponential(2) : String(Number(value.toPrecision(4)));
}

const percent = share => (isKnown(share) ? `${Math.round(100 * share)}%` : "-");

const batches = new Map();

async function evidenceOf(id) {
  const { batch } = cells.get(id);
  if (!batches.has(batch)) {
    const bytes = Uint8Array.from(atob(data.batches[batch]), letter => letter.charCodeAt(0));
    const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    batches.set(batch, new Response(text).json());
  }
  const evidence = (await batches.get(batch))[id];
  return { ...cells.get(id), ...evidence, events: evidence.events?.map(eventOf) };
}

function eventOf(fields) {
  // The two names come as events.csv has them, where a quote keeps a spreadsheet from running a formula.
  const value = (text, at) => (at < 2 ? text.replace(/^'(?= *[-=+@])/, "") : text === "" ? null : Number(text));
  return Object.fromEntries(fields.map((text, at) => [data.columns[at], value(text, at)]));
}
