const FIRST_ROWS = 15;
const LONG_CELL = 24;

function unpacked(id) {
  const binary = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).text();
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function showTrainings(columns) {
  const find = (selector) => document.querySelector(`#trainings ${selector}`);
  const rows = columns[0].cells.map((_, row) => row);
  const texts = rows.map((row) =>
    columns.flatMap(({ cells, paths }) => [cells[row], paths?.[row]]).join("\n").toLowerCase(),
  );
  let shown = FIRST_ROWS;

  function cell({ name, numeric, cells }, row) {
    const className = numeric ? "number" : cells[row].length > LONG_CELL ? "long" : "";
    const made = element("td", { className }, cells[row]);
    made.dataset.name = name;
    return made;
  }

  function draw() {
    const words = find("input").value.toLowerCase().split(/\s+/).filter(Boolean);
    const kept = rows.filter((row) => words.every((word) => texts[row].includes(word)));
    const cells = (row) => columns.map((column) => cell(column, row));
    const visible = kept.slice(0, shown);
    find("tbody").replaceChildren(...visible.map((row) => element("tr", {}, ...cells(row))));
    find("output").textContent = `${visible.length} of ${kept.length.toLocaleString("en")}`;
    find(".more").hidden = shown >= kept.length;
  }

  function sortBy({ ranks }, heading) {
    const sign = heading.ariaSort === "descending" ? 1 : -1;
    for (const other of heading.parentNode.children) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const missing = (row) => ranks[row] === null;
    rows.sort((a, b) => missing(a) - missing(b) || sign * (ranks[a] - ranks[b]));
    draw();
  }

  for (const column of columns) {
    const className = column.numeric ? "number" : "";
    const heading = element("th", { className }, element("button", {}, column.name));
    heading.onclick = () => sortBy(column, heading);
    find("thead tr").append(heading);
  }
  find("input").oninput = draw;
  find(".more").onclick = () => {
    shown *= 4;
    draw();
  };
  draw();
}

const { figures, dark, trainings } = JSON.parse(await unpacked("data"));
showTrainings(trainings);
document.head.append(element("script", {}, await unpacked("plotly")));

const root = document.documentElement;
const folds = [...document.querySelectorAll("details")];
const refit = () => fit(root, figures, dark, root.classList.contains("printing"));
for (const fold of folds) fold.ontoggle = refit;
window.onresize = refit;
matchMedia("(prefers-color-scheme: dark)").onchange = refit;
document.getElementById("unfold").onclick = () => folds.forEach((fold) => (fold.open = true));

window.onbeforeprint = () => {
  const closed = folds.filter((fold) => !fold.open);
  const setPrinting = (printing) => {
    for (const fold of closed) fold.open = printing;
    root.classList.toggle("printing", printing);
    refit();
  };
  setPrinting(true);
  addEventListener("afterprint", () => setPrinting(false), { once: true });
};

await refit();
document.body.dataset.drawn = "true";
