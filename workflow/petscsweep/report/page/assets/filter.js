// The filter. It looks at a cell's settings, status and findings, and never at its times or inside its hash.

const COMPARISONS = {
  "=": (own, asked) => own === asked || (own !== "" && Number(own) === Number(asked)),
  "<": (own, asked) => Number(own) < Number(asked),
  ">": (own, asked) => Number(own) > Number(asked),
  "<=": (own, asked) => Number(own) <= Number(asked),
  ">=": (own, asked) => Number(own) >= Number(asked),
};
const OTHER_NAMES = { findings: "finding", best: "fastest" };

for (const cell of cells.values()) {
  const lower = values => [values].flat().map(value => value.toLowerCase());
  cell.values = new Map(Object.entries(cell.words).map(([key, values]) => [key.toLowerCase(), lower(values)]));
}
const knownKeys = new Set([...cells.values()].flatMap(cell => [...cell.values.keys()]));

// Text copied from the page has a comma after each setting, and a colon after its case.
function readTerms(text) {
  const joined = text.replace(/\s*(!=|<=|>=|==?|<|>)\s*(?!\S+\s*=)/g, "$1").replace(/(^|\s)-([a-z]\w*)\s+(?=[^\s-])/g, "$1$2=");
  const words = joined.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map(word => word.replace(/[,:]$/, "")).filter(word => word && word !== "and").flatMap(termsOf);
}

function termsOf(word) {
  const [, name, sign, value] = (word === "fastest" ? "fastest=yes" : word).match(/^-*([^!<>=]+)(!=|<=|>=|==?|<|>)(.*)$/) ?? [];
  const unquoted = (value ?? word).replace(/^(["'])(.*)\1$/, "$2");
  if (!name) return [{ value: unquoted }];
  const key = [name, `axis_${name}`, OTHER_NAMES[name]].find(each => knownKeys.has(each)) ?? name;
  const isSwitch = key === "fastest" && ["yes", "no"].includes(unquoted);
  // A comma parts several values, unless this setting's own values have commas.
  const hasCommas = [...cells.values()].some(cell => cell.values.get(key)?.some(own => own.includes(",")));
  const values = isSwitch ? [String(unquoted === "yes")] : hasCommas ? [unquoted] : unquoted.split(",");
  return values.map(own => ({ key, sign: sign === "==" ? "=" : sign, value: own }));
}

function fits(cell, { key, sign, value }) {
  if (!key) return hasWord(cell, value);
  const own = cell.values.get(key) ?? [];
  if (sign === "!=") return !own.some(each => COMPARISONS["="](each, value));
  return own.some(each => value === "" || COMPARISONS[sign](each, value));
}

function hasWord(cell, word) {
  const id = cell.id.toLowerCase();
  if (word === id || word === id.split("/").pop() || word === id.slice(-12)) return true;
  const isNumber = !/[a-z]/.test(word) || !Number.isNaN(Number(word));
  return [...cell.values].some(([key, values]) =>
    values.some(own => own === word || key + own === word || (!isNumber && own.includes(word))));
}

// Two values of one setting mean either of them. Everything else must all hold.
function matches(cell, terms) {
  const rivals = term => (term.sign === "=" ? terms.filter(each => each.key === term.key && each.sign === "=") : [term]);
  return terms.every(term => rivals(term).some(each => fits(cell, each)));
}

const filterForm = document.getElementById("filter"), filterBox = filterForm.querySelector("input");

function applyFilter() {
  const choices = filterBox.value.toLowerCase().split(/\sor(?:\s|$)/).map(readTerms).filter(own => own.length);
  const terms = choices.flat();
  let shown = 0;
  for (const listing of document.querySelectorAll("#cells .listing")) {
    const before = shown;
    for (const box of listing.querySelectorAll(".pick input")) {
      const isShown = !terms.length || choices.some(own => matches(cells.get(box.value), own));
      box.closest("tr").toggleAttribute("hidden", !isShown);
      shown += isShown;
    }
    listing.hidden = shown === before;
  }
  const unknown = terms.find(({ key }) => key && !knownKeys.has(key));
  const count = `${amount(shown)} of ${amount(cells.size)} cells` + (unknown ? `; none has ${unknown.key}` : "");
  filterForm.querySelector("output").value = terms.length ? count : example();
  document.getElementById("filtered").textContent = terms.length ? `The filter “${filterBox.value}” shows ${count}.` : "";
}

function example() {
  const named = [...cells.values()].find(({ name }) => name.includes("="));
  return `such as ${named ? named.name.split(", ").pop() : "status=done"}`;
}

filterBox.addEventListener("input", () => {
  applyFilter();
  document.getElementById("cells").scrollIntoView();
});
filterForm.addEventListener("submit", event => {
  event.preventDefault();
  document.querySelector("#cells .listing:not([hidden]) tr:not([hidden]) button.open")?.focus();
});
applyFilter();
