// Mark the tables that hold sentences. site.css lets those wrap, and stacks their cells on a phone.
const SENTENCE = 50; // characters
for (const table of document.querySelectorAll("article table")) {
  const cells = [...table.querySelectorAll("td")];
  const long = cells.filter((cell) => cell.textContent.length > SENTENCE);
  long.forEach((cell) => cell.classList.add("sentence"));
  const headings = table.tHead?.rows[0].cells ?? [];
  if (table.matches(".docutils") && headings.length > 2 && long.length > table.rows.length / 4) {
    table.classList.add("stacked");
    cells.forEach((cell) => (cell.dataset.heading = headings[cell.cellIndex].textContent.trim()));
  }
}

// Pin the columns that name the rows: a pandas index, or else the first column. Of an index that
// would fill most of a phone's screen, only the innermost level is pinned.
function pinRowNames(table) {
  const first = table.tBodies[0]?.rows[0];
  if (!first) return;
  table.querySelectorAll(".row-name").forEach((cell) => cell.classList.remove("row-name"));
  const levels = first.querySelectorAll("th");
  const names = (levels.length ? [...levels] : [first.cells[0]]).map((cell) => cell.getBoundingClientRect());
  const room = 0.6 * table.parentElement.clientWidth;
  const kept = names.filter((box) => names.at(-1).right - box.left <= room);
  const places = [...table.querySelectorAll("th, td")].map((cell) => [cell, cell.getBoundingClientRect()]);
  for (const [cell, box] of kept.length ? places : []) {
    if (box.right > kept[0].left + 1 && box.right < kept.at(-1).right + 1) {
      cell.classList.add("row-name");
      cell.style.left = `${box.left - kept[0].left}px`;
    }
  }
}

// A table is measured again whenever its size changes, as when a folded one is opened.
const resized = new ResizeObserver((entries) => entries.forEach(({ target }) => pinRowNames(target)));
document.querySelectorAll("article table:not(.stacked)").forEach((table) => resized.observe(table));
