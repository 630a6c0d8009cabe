// Puts our parts into the Optuna dashboard's pages, and keeps a page with its run.
import { fit } from "/dropscout/shared.js";

const POLL_MILLISECONDS = 3000;
const ADDRESS = /^\/dashboard\/studies\/(\d+)\/?([^/]*)/;
const SILENT = '<p class="aside">The dashboard does not answer, so this may be out of date.</p>';
const UNKNOWN = '<p>This run is not served here now. <a href="/dashboard">See those that are.</a></p>';

const root = document.documentElement;
const parts = {};
for (const name of ["status", "failures", "above", "below"]) {
  parts[name] = document.createElement("div");
  Object.assign(parts[name], { id: `dropscout-${name}`, className: "dropscout" });
}
let [latest, path, asked] = [null, null, 0];

function write(part, html) {
  if (part.written === html) return;
  const folds = new Map([...part.querySelectorAll("details")].map((fold) => [fold.id, fold.open]));
  part.innerHTML = part.written = html;
  for (const fold of part.querySelectorAll("details")) fold.open = folds.get(fold.id) ?? fold.open;
}

function refit() {
  if (latest && parts.above.isConnected) fit(root, latest.figures, latest.dark);
}

function show(panels) {
  latest = panels;
  root.dataset.has = panels.has;
  for (const [name, part] of Object.entries(parts)) write(part, panels.parts[name] ?? "");
  dress();
  refit();
}

async function update() {
  const [, id, view] = ADDRESS.exec(location.pathname) ?? [];
  if (!id) return;
  const turn = ++asked;
  const axes = new URLSearchParams(new FormData(parts.above.querySelector("form") ?? undefined));
  const panels = await fetch(`/dropscout/runs/${id}/${view || "history"}?${axes}`)
    .then((answer) => answer.json())
    .catch(() => null);
  if (turn !== asked) return;
  if (!panels) write(parts.status, SILENT + (latest?.parts.status ?? ""));
  else if (!panels.parts) show({ parts: { status: UNKNOWN }, figures: {}, has: "" });
  // The server leads to the run's current id, under which the browser has kept no trials.
  else if (panels.id && String(panels.id) !== id) location.reload();
  else show(panels);
}

function dress() {
  // Our own list of runs takes the place of Optuna's.
  if (/^\/dashboard\/?$/.test(location.pathname)) return location.reload();
  const [main, address] = [document.querySelector("main"), ADDRESS.exec(location.pathname)];
  if (!main || !address) return;
  if (parts.status.parentNode !== main) main.append(...Object.values(parts));
  const title = document.querySelector("header .MuiTypography-noWrap")?.firstChild;
  if (latest?.name && title) document.title = title.nodeValue = latest.name;
  if (path !== location.pathname) {
    path = location.pathname;
    root.dataset.view = address[2] || "history";
    for (const part of [parts.failures, parts.above, parts.below]) write(part, "");
    update();
  }
}

new MutationObserver(dress).observe(document.getElementById("dashboard"), { childList: true, subtree: true });
// The drawer changes the width of our parts, and Optuna's switch their colours.
new ResizeObserver(() => requestAnimationFrame(refit)).observe(parts.status);
document.addEventListener("click", () => requestAnimationFrame(refit));
parts.above.onchange = update;
dress();

for (;;) {
  await new Promise((wake) => setTimeout(wake, POLL_MILLISECONDS));
  if (!document.hidden) await update();
}
