// Sorts a table by the column whose heading is pressed.

for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.rows[0].cells];
  const words = new Intl.Collator(undefined, { numeric: true }).compare;
  headings.forEach((heading, at) => {
    const isNumeric = heading.classList.contains("number");
    // Numbers begin with the largest, and a cell that has none comes last either way.
    const compare = (a, b, sign) => (isNumeric ? isNaN(a) - isNaN(b) || sign * (a - b) : sign * words(a, b));
    heading.querySelector("button").onclick = () => {
      const isRising = heading.ariaSort ? heading.ariaSort === "descending" : !isNumeric;
      headings.forEach((it) => (it.ariaSort = null));
      heading.ariaSort = isRising ? "ascending" : "descending";
      const rows = [...table.tBodies[0].rows];
      rows.sort((a, b) => compare(a.cells[at].textContent, b.cells[at].textContent, isRising ? 1 : -1));
      table.tBodies[0].append(...rows);
    };
  });
}
