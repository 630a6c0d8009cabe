// Keeps the list of runs current. Each row is asked for alone, so that a slow run delays no other.
const POLL_MILLISECONDS = 4000;

const rows = new Map();
const byId = (id) => document.getElementById(id);
const ask = async (path) => (await fetch(`/dropscout/runs${path}`)).json();

async function follow(id, row) {
  while (row.isConnected) {
    const html = !document.hidden && (await ask(`/${id}/row`).catch(() => null))?.parts?.row;
    if (html && html !== row.written) row.innerHTML = row.written = html;
    await new Promise((wake) => setTimeout(wake, POLL_MILLISECONDS));
  }
}

function list(runs) {
  for (const id of rows.keys()) {
    if (!runs.has(id)) {
      rows.get(id).remove();
      rows.delete(id);
    }
  }
  [...runs].forEach(([id, name], position) => {
    if (rows.has(id)) return;
    const row = Object.assign(document.createElement("article"), { textContent: name });
    byId("runs").insertBefore(row, byId("runs").children[position] ?? null);
    rows.set(id, row);
    follow(id, row);
  });
  byId("none").hidden = runs.size > 0;
  byId("compare").hidden = runs.size < 2;
}

for (;;) {
  const runs = await ask("").catch(() => null);
  byId("silent").hidden = Boolean(runs);
  if (runs) list(new Map(runs));
  await new Promise((wake) => setTimeout(wake, POLL_MILLISECONDS));
}
