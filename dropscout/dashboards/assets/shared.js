// Fits figures and tables to their places, in the report page and in the dashboard.

const PHONE_WIDTH = 600;
const shown = new WeakMap();

function recoloured(value, colours, isColour = false) {
  if (typeof value === "string") return (isColour && colours[value]) || value;
  if (Array.isArray(value)) return value.map((each) => recoloured(each, colours, isColour));
  if (value === null || typeof value !== "object") return value;
  const entry = ([key, each]) => [key, recoloured(each, colours, key.includes("color"))];
  return Object.fromEntries(Object.entries(value).map(entry));
}

// With `whole`, a figure shrinks to its place, since paper does not scroll.
function drawFigure(place, figure, colours, whole) {
  place.style.zoom = "";
  const [width, room] = [place.offsetWidth, place.parentNode.clientWidth];
  if (whole && width > room) place.style.zoom = room / width;
  place.closest("figure").classList.toggle("wide", width > room);
  place.closest("figure").querySelector(".save").onclick = () => {
    const options = { format: "svg", filename: place.dataset.figure, height: figure.layout.height };
    Plotly.downloadImage(structuredClone(figure), { ...options, width: Math.max(640, width) });
  };
  const now = JSON.stringify([width, colours, figure]);
  if (shown.get(place) === now) return;
  shown.set(place, now);
  const { data, layout } = recoloured(figure, colours);
  // Dragging would trap a finger that only wants to scroll.
  return Plotly.newPlot(place, data, { ...layout, width, dragmode: false }, { displayModeBar: false });
}

function fitTable(table, mayStack) {
  table.classList.remove("stacked");
  table.classList.toggle("stacked", mayStack && table.offsetWidth > table.parentNode.clientWidth);
}

// What is folded away has no width yet, and waits.
export function fit(root, figures, dark, whole = false) {
  const isOpen = (element) => !element.closest("details:not([open])");
  // A browser that forces a dark theme shows it in the colours, but in no media query.
  const [red] = getComputedStyle(root.querySelector(".dropscout")).backgroundColor.match(/\d+/);
  const isDark = red < 128;
  for (const table of [...root.querySelectorAll(".dropscout table")].filter(isOpen)) {
    fitTable(table, whole || !table.closest(innerWidth < PHONE_WIDTH ? "#trainings" : "details"));
  }
  const places = [...root.querySelectorAll("[data-figure]")].filter(isOpen);
  const draw = (place) => drawFigure(place, figures[place.dataset.figure], isDark ? dark : {}, whole);
  return Promise.all(places.map(draw));
}
