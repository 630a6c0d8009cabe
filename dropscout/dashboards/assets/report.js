const FIRST_ROWS = 15;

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
  const classOf = (column) => ({ className: column.numeric ? "number" : "" });
  let shown = FIRST_ROWS;

  function draw() {
    const words = find("input").value.toLowerCase().split(/\s+/).filter(Boolean);
    const holds = (row, word) => columns.some(({ cells }) => cells[row].toLowerCase().includes(word));
    const kept = rows.filter((row) => words.every((word) => holds(row, word)));
    const cells = (row) => columns.map((column) => element("td", classOf(column), column.cells[row]));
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
    const heading = element("th", classOf(column), element("button", {}, column.name));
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

async function showFigures(figures) {
  document.head.append(element("script", {}, await unpacked("plotly")));
  for (const place of document.querySelectorAll("[data-figure]")) {
    const name = place.dataset.figure;
    const { data, layout } = figures[name];
    // Dragging would trap a finger that only wants to scroll.
    await Plotly.newPlot(place, data, { ...layout, dragmode: false }, {
      responsive: true,
      displaylogo: false,
      modeBarButtons: [["toImage"]],
      toImageButtonOptions: { format: "svg", filename: name },
    });
  }
}

// In a notebook's frame, a plain link to an anchor would load the notebook.
for (const link of document.querySelectorAll("nav a")) {
  link.onclick = (event) => {
    event.preventDefault();
    document.querySelector(link.hash).scrollIntoView();
  };
}
window.onbeforeprint = () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
};

const { figures, trainings } = JSON.parse(await unpacked("data"));
showTrainings(trainings);
await showFigures(figures);
document.body.dataset.drawn = "true";
