"use strict";

// Sorting, filtering and paging. Without this script the page shows every row.

const FIRST_ROWS = 10;
const MORE_ROWS = 100;
const collator = new Intl.Collator("en", { numeric: true });

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function enhance(table) {
  const body = table.tBodies[0];
  const headings = [...table.tHead.rows[0].cells];
  const rows = [...body.rows];
  const title = table.closest("section").querySelector("h2").firstChild.textContent.trim();
  const tools = element("div", { className: "tools", hidden: rows.length < 2 });
  const filter = element("input", { type: "search", placeholder: "Filter" });
  const count = element("output");
  const more = element("button", { className: "more", textContent: "Show more" });
  let limit = FIRST_ROWS;

  function show(most = limit) {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matching = rows.filter((row) => words.every((word) => textOf(row).includes(word)));
    const shown = matching.slice(0, most);
    body.replaceChildren(...shown);
    count.value = matching.length
      ? `${shown.length.toLocaleString("en")} of ${matching.length.toLocaleString("en")}`
      : "No match";
    more.hidden = shown.length === matching.length;
  }

  function sortBy(heading) {
    const numeric = heading.classList.contains("number");
    const before = heading.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numeric;
    const key = (row) => {
      const cell = row.cells[heading.cellIndex];
      return numeric ? Number(cell.dataset.value) : cell.textContent.trim();
    };
    const keys = new Map(rows.map((row) => [row, key(row)]));
    const compare = numeric ? (a, b) => a - b : collator.compare;
    rows.sort((a, b) => compare(keys.get(a), keys.get(b)) * (descending ? -1 : 1));
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    show();
  }

  for (const heading of headings) {
    const onclick = () => sortBy(heading);
    heading.replaceChildren(element("button", { textContent: heading.textContent, onclick }));
  }
  filter.setAttribute("aria-label", `Filter: ${title}`);
  filter.addEventListener("input", () => show());
  more.addEventListener("click", () => show((limit += MORE_ROWS)));
  addEventListener("beforeprint", () => {
    // What is to be mended is printed in full, and the background as it is on screen.
    if (!table.closest("#slowest, #left-out")) show(Infinity);
    body.querySelectorAll("details").forEach((details) => (details.open = true));
  });
  addEventListener("afterprint", () => {
    body.querySelectorAll("details").forEach((details) => (details.open = false));
    show();
  });

  tools.append(filter, count);
  table.before(tools);
  table.after(more);
  show();
  table.classList.add("ready");
}

// With its whole URLs, so that a pasted one is found although only its path is shown.
const texts = new Map();
function textOf(row) {
  if (!texts.has(row)) {
    const urls = [...row.querySelectorAll("a")].map((link) => link.getAttribute("href"));
    texts.set(row, [row.textContent, ...urls].join(" ").toLowerCase());
  }
  return texts.get(row);
}

document.querySelectorAll("table").forEach(enhance);
