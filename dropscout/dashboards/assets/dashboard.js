// Gives our figures in the Optuna dashboard their titles and order, and the verdict a banner.
// All of it comes from each figure's `layout.meta`, so it is as live as the figures are.
const FIGURES = '[id^="user-defined-plot:"]';
const LEADING_FIGURES = 2;

const banner = document.createElement("section");
banner.id = "dropscout-verdict";
const [headline, detail, link] = ["h2", "p", "a"].map((tag) => document.createElement(tag));
link.textContent = "Open the full report";
banner.append(headline, detail, link);

// Writing the same text again would wake the observer without end.
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function dress() {
  for (const figure of document.querySelectorAll(FIGURES)) {
    const meta = figure.layout?.meta;
    const cell = figure.closest(".MuiGrid-root");
    if (!figure.layout || !cell) continue;
    cell.hidden = !meta;
    if (!meta) continue;
    cell.style.order = meta.order - (meta.order < LEADING_FIGURES ? LEADING_FIGURES : 0);
    Object.assign(figure.parentNode.dataset, { title: meta.title, caption: meta.caption });

    banner.className = meta.banner.verdict;
    write(headline, meta.banner.headline);
    write(detail, meta.banner.detail);
    link.href = meta.banner.report;
    if (!banner.isConnected) cell.parentNode.parentNode.prepend(banner);
  }
}

new MutationObserver(dress).observe(document.body, { childList: true, subtree: true });
