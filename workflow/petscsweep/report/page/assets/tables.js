// Tables: making one, sorting any, opening a row, and picking two.

// A column is { title, value: record => ..., shown: (value, record) => ... }. One with no values is left out.
function table(columns, records, sortedBy) {
  const used = columns.filter(column => records.some(record => column.value(record)));
  const isNumber = column => records.some(record => typeof column.value(record) === "number");
  const classes = used.map(column => (isNumber(column) ? "number" : ""));
  const heads = used.map((column, at) => {
    const ariaSort = column.title === sortedBy ? "descending" : null;
    return make("th", { className: classes[at], ariaSort }, make("button", {}, column.title));
  });
  const rows = records.map(record => make("tr", {}, used.map((column, at) => {
    const value = column.value(record), isAmount = typeof value === "number" || !isKnown(value);
    const cell = make("td", { className: classes[at] }, column.shown?.(value, record) ?? (isAmount ? amount(value) : value));
    if (typeof value === "number") cell.dataset.value = value;
    return cell;
  })));
  return make("div", { className: "scroll" }, make("table", {}, make("thead", {}, make("tr", {}, heads)), make("tbody", {}, rows)));
}

const textOrder = new Intl.Collator("en", { numeric: true });

function sortBy(head) {
  const body = head.closest("table").tBodies[0], sign = head.ariaSort === "ascending" ? -1 : 1;
  for (const other of head.parentElement.cells) other.ariaSort = null;
  head.ariaSort = sign > 0 ? "ascending" : "descending";
  const cell = row => row.cells[head.cellIndex];
  const isEmpty = row => cell(row).textContent.trim() === "-";
  const order = (a, b) =>
    a.dataset.value && b.dataset.value ? a.dataset.value - b.dataset.value : textOrder.compare(a.textContent, b.textContent);
  body.append(...[...body.rows].sort((a, b) => isEmpty(a) - isEmpty(b) || sign * order(cell(a), cell(b))));
}

let picked = null;

function pick(box) {
  if (box.checked && picked) {
    location.hash = addressOf(picked.value, box.value);
    picked.checked = box.checked = false;
  }
  picked = box.checked ? box : null;
}

document.addEventListener("click", ({ target }) => {
  const head = target.closest("th"), row = target.closest("tr[data-address]");
  if (head?.querySelector("button")) sortBy(head);
  else if (target.matches(".pick input")) pick(target);
  // A drag that selects a number is not a wish to open its row.
  else if (row && !target.closest(".pick") && (target.closest("button") || getSelection().isCollapsed)) {
    location.hash = row.dataset.address;
  }
});
