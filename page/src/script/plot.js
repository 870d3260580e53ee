// Shows plots. Each is read and drawn only once it is in view, so a page may have thousands.

/** Settles once plotly.js, which the page holds compressed, has been loaded. */
const hasPlotly = (async () => {
  const text = atob(document.getElementById("plotly").textContent);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  add(document.head, "script", {}, await new Response(unpacked).text());
})();

/** For each figure, its plot, and once it is shown what draws it. */
const plots = new WeakMap();
const painters = new WeakMap();
const inSight = new Set();
const sharedRows = new Map();

function readRows(rows) {
  const special = new Map([[null, NaN], ["inf", Infinity], ["-inf", -Infinity]]);
  if (Array.isArray(rows)) return rows.map((row) => row.map((cell) => special.get(cell) ?? cell));
  if (!sharedRows.has(rows)) sharedRows.set(rows, readRows(readData(rows)));
  return sharedRows.get(rows);
}

const withRows = (plot) => ({ ...plot, layers: plot.layers.map((layer) => ({ ...layer, rows: readRows(layer.rows) })) });

function plotOf(figure) {
  if (!plots.has(figure)) plots.set(figure, withRows(JSON.parse(figure.querySelector("script").textContent)));
  return plots.get(figure);
}

/** Fills in the legend. Returns each of its layers with the element for its value. */
function showCaption(caption, plot) {
  caption.replaceChildren();
  add(caption, "b", {}, axisTitle(plot.y));
  const listed = plot.layers.filter((layer) => layer.rows.length && (layer.name || (plot.group && isStepped(layer))));
  listed.sort((a, b) => (a.shape === "Spans") - (b.shape === "Spans"));
  return [...new Map(listed.map((layer) => [layer.name, layer])).values()].map((layer) => {
    const entry = add(caption, "span");
    add(entry, "i", { class: `key ${layer.shape} ${layer.ink}` });
    entry.append(layer.name);
    return [layer, add(entry, "output")];
  });
}

function prepare(figure) {
  const { group, lanes } = plotOf(figure);
  const caption = lanes ? undefined : add(figure, "figcaption");
  const canvas = add(figure, "div", { class: "canvas", role: "img" });
  const chart = add(canvas, "div");
  const link = group && linkPlot(figure, canvas);
  const buttons = [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]];
  const config = { staticPlot: !!group, displaylogo: false, showTips: false, doubleClick: "reset", modeBarButtons: buttons };
  let [shown, drawn] = [undefined, ""];
  painters.set(figure, () => {
    const [plot, width, range] = [plotOf(figure), canvas.clientWidth, group && groupOf(group).range];
    if (plot !== shown) {
      canvas.style.height = `${plot.height}px`;
      canvas.ariaLabel = [plot.y, plot.x].map(axisTitle).filter(Boolean).join(" against ");
      const outputs = caption ? showCaption(caption, plot) : [];
      link?.setOutputs(outputs);
      [shown, drawn] = [plot, ""];
    }
    link?.showCursor();
    const look = String([width, range, colourOf("plain")]);
    if (!window.Plotly || !width || look === drawn) return;
    const { data, layout } = chartOf(plot, width, range);
    Plotly.react(chart, data, layout, config);
    drawn = look;
  });
}

function paint(figures) {
  figures.filter((figure) => !painters.has(figure)).forEach(prepare);
  figures.forEach((figure) => painters.get(figure)());
}

const repaint = oncePerFrame(() => paint([...inSight]));

/** Has `figure` show the plot, in place of any other. */
function showPlot(figure, plot) {
  plots.set(figure, withRows(plot));
  figure.classList.add("plot");
  sight.observe(figure);
  if (inSight.has(figure)) paint([figure]);
}

const sight = new IntersectionObserver((changes) => {
  changes.forEach(({ target, isIntersecting }) => (isIntersecting ? inSight.add(target) : inSight.delete(target)));
  repaint();
}, { rootMargin: "400px" });

document.querySelectorAll("figure.plot").forEach((figure) => sight.observe(figure));
hasPlotly.then(repaint);
addEventListener("resize", repaint);
matchMedia("(prefers-color-scheme: dark)").onchange = () => (inks.clear(), repaint());
addEventListener("beforeprint", () => {
  inks.clear();
  paint([...document.querySelectorAll(".plot")].filter((figure) => figure.checkVisibility()));
});
addEventListener("afterprint", () => (inks.clear(), repaint()));
