// Shows the map, and what changed, along the two inputs that are chosen.

const { axes, classes, changes } = readData("data");
const find = (id) => document.getElementById(id);

function drawMap() {
  const [across, up] = ["across", "up"].map((id) => find(id).selectedIndex);
  const along = (axis) => (unit) => axis.range[0] + unit * (axis.range[1] - axis.range[0]);
  // With one input on both axes, regions are bands and stimuli lie along the middle.
  const isBands = across === up;
  const [x, y] = [axes[across], isBands ? { name: "", unit: "", range: [0, 1] } : axes[up]];
  const at = (point) => [along(x)(point[across]), along(y)(isBands ? 0.5 : point[up])];
  const sides = (box) => [...box[across].map(along(x)), ...(isBands ? [0, 1] : box[up]).map(along(y))];
  const boxes = ({ name, ink, regions }) => ({
    shape: "Boxes",
    name,
    ink,
    rows: regions.map(([box, text]) => [...sides(box), text]),
  });
  const marks = (shape, rowsOf) => classes.map((it) => ({ shape, name: "", ink: it.ink, rows: rowsOf(it) }));
  const show = (id, layers) =>
    showPlot(find(id), { x, y, height: 520, layers: layers.filter(({ rows }) => rows.length) });
  show("map", [
    ...classes.map(boxes),
    ...marks("Points", ({ dots }) => (find("dots").checked ? dots.map(at) : [])),
    ...marks("Rings", ({ examples }) => examples.map(([point, text]) => [...at(point), text])),
  ]);
  if (find("changes")) show("changes", changes.map(boxes));
}

find("view").onchange = drawMap;
drawMap();
