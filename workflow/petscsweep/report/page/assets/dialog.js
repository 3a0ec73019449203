// The address says which cells are open, so a link can lead to one, and Back leads out of it.

const dialog = document.querySelector("dialog");
const cellsInAddress = () => new URLSearchParams(location.hash.slice(1)).getAll("cell");

async function contentOf(ids) {
  if (!ids.every(id => cells.has(id))) {
    return ["Not in this page", make("p", {}, `The page has no room for ${ids.join(" and ")}. petscsweep report --where reaches it.`)];
  }
  const [a, b] = await Promise.all(ids.map(evidenceOf));
  if (b) return ["Two cells compared", pairView(a, b)];
  return [a.name === a.caseName ? a.name : `${a.caseName}: ${a.name}`, cellView(a)];
}

async function followAddress() {
  const address = location.hash, ids = cellsInAddress();
  if (!ids.length) return dialog.close();
  const [title, content] = await contentOf(ids);
  if (address !== location.hash) return;
  const close = make("button", { className: "plain", onclick: () => dialog.close() }, "Close");
  dialog.replaceChildren(make("header", {}, make("h2", { id: "evidence-title" }, title), close), make("div", {}, content));
  if (!dialog.open) dialog.showModal();
  close.focus();
  dialog.scrollTop = 0;
}

dialog.addEventListener("close", () => {
  if (!dialog.open && cellsInAddress().length) history.replaceState(null, "", location.href.split("#")[0]);
});
dialog.addEventListener("click", ({ target, offsetX, offsetY }) => {
  const isOutside = offsetX < 0 || offsetY < 0 || offsetX > dialog.offsetWidth || offsetY > dialog.offsetHeight;
  if (target === dialog && isOutside) dialog.close();
});
addEventListener("hashchange", followAddress);
followAddress();
