// Drawing the plots, following a point to its cell, and saving a plot.

const specs = JSON.parse(document.getElementById("specs").textContent);
const PRINT_WIDTH = 2400; // pixels: a page's width at 300 to the inch

async function draw(figure) {
  if (figure.firstChild) return;
  const name = figure.dataset.plot, spec = specs[name], holder = make("div", {});
  figure.append(holder);
  const fitted = figure.matches(".lead") && typeof spec.height === "number" ? { ...spec, height: 170 } : spec;
  const { view } = await vegaEmbed(holder, fitted, { renderer: "svg", mode: "vega-lite", actions: false });
  view.addEventListener("click", (_, item) => {
    // A line's item has the datum of its first point, wherever it is clicked.
    if (item?.datum?.cell && item.mark.marktype !== "line") location.hash = addressOf(item.datum.cell);
  });
  const button = kind => make("button", { className: "link", onclick: () => save(name, kind) }, `Save ${kind.toUpperCase()}`);
  figure.append(make("figcaption", {}, button("svg"), button("png")));
}

// Drawn anew, so that a summary's flatter plot is saved in the same shape as the others.
async function save(name, kind) {
  const { view, finalize } = await vegaEmbed(make("div", {}), specs[name], { renderer: "svg", mode: "vega-lite", actions: false });
  const width = Number(view.container().querySelector("svg").getAttribute("width"));
  const href = await view.toImageURL(kind, kind === "png" ? PRINT_WIDTH / width : 1);
  finalize();
  make("a", { href, download: `${document.body.dataset.name.replace(/[^\p{L}\d_-]+/gu, "_")}-${name}.${kind}` }).click();
}

// One at a time, so that the page answers meanwhile.
async function drawAll(root) {
  for (const figure of root.querySelectorAll("figure")) {
    if (figure.closest("details:not([open])")) continue;
    await draw(figure);
    await new Promise(resume => setTimeout(resume));
  }
}

for (const more of document.querySelectorAll("details.more")) more.addEventListener("toggle", () => drawAll(more));
drawAll(document).then(() => (document.body.dataset.drawn = "all"));
