// Turns a plot into what plotly.js takes.

/** Linked plots all have these margins, so that they line up. */
const MARGIN = { l: 52, r: 12, t: 8, b: 22 };
/** Plotly cannot place larger numbers, so they lie on the edge as infinities do. */
const LARGEST = 1e300;
/** From this many rows in view on, a layer is drawn more coarsely. */
const CROWD = 2000;
const GAP = [null, null];

const axisTitle = ({ name, unit }) => (unit ? `${name} (${unit})` : name);
/** Plotly reads some markup in its texts. */
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("\n", "<br>");
const isStepped = ({ shape }) => ["Steps", "DashedSteps", "Samples"].includes(shape);
/** The top of a row that is `[x, y]` or `[x, low, high]`. */
const highOf = (row) => (isNumber(row[2]) ? row[2] : row[1]);
const noteOf = (row) => (isNumber(row.at(-1)) ? "" : row.at(-1));

/** The rows that bear on the `x` range. */
function inView(layer, [low, high]) {
  if (layer.shape === "Spans") return layer.rows.filter(([from, to]) => from <= high && to >= low);
  if (!isStepped(layer)) return layer.rows;
  return layer.rows.slice(Math.max(0, lastUpTo(layer.rows, low)), lastUpTo(layer.rows, high) + 2);
}

/** For speed, joins what lies within one pixel, which is `pixel` wide along `x`. */
function coarsened(layer, rows, pixel) {
  if (rows.length < CROWD || !(isStepped(layer) || layer.shape === "Spans")) return rows;
  const joined = [];
  for (const row of rows) {
    const last = joined.at(-1);
    if (layer.shape === "Spans") {
      if (last && row[0] >= last[0] && row[0] - last[1] < pixel) last[1] = Math.max(last[1], row[1]);
      else joined.push([...row]);
    } else if (joined.at(-2) && row[0] - joined.at(-2)[0] < pixel) {
      // The last of a pixel stays apart, since it may hold for long.
      const into = joined.at(-2);
      const values = [into[1], highOf(into), last[1], highOf(last)].filter(isKnown);
      if (values.length) into.splice(1, 2, Math.min(...values), Math.max(...values));
      joined[joined.length - 1] = [...row];
    } else joined.push([...row]);
  }
  return joined;
}

/** The range that shows the layers along the axis 0 or 1, and the signs of what lies beyond it. */
function extent(axis, layers, which) {
  let [low, high] = [Infinity, -Infinity];
  const beyond = new Map();
  for (const { shape, rows } of layers) {
    const across = { Limit: 0, Spans: 2, Boxes: 2 }[shape] ?? 1;
    for (const row of rows) {
      for (const value of which ? row.slice(across).filter(isNumber) : row.slice(0, across)) {
        if (Math.abs(value) <= LARGEST) [low, high] = [Math.min(low, value), Math.max(high, value)];
        else if (isKnown(value)) beyond.set(Math.sign(value), Number.isFinite(value) || beyond.get(Math.sign(value)));
      }
    }
  }
  if (axis.levels) [low, high] = [-0.2, axis.levels.length - 0.4];
  if (low > high) [low, high] = [0, 1];
  if (axis.range) [low, high] = axis.range;
  const isFlat = high - low <= Math.abs(high) * 1e-13 + 1e-300;
  const pad = isFlat ? Math.abs(high) / 10 + (Math.abs(high) < 1e-290) : axis.range ? 0 : (high - low) / 20;
  const room = (sign) => pad * (beyond.has(sign) ? 5 : 1);
  return { range: [low - room(-1), high + room(1)], beyond };
}

/** Splits rows where a value is unknown. Each run comes with the row that ended it. */
function runs(rows) {
  const found = [{ run: [] }];
  for (const row of rows) {
    if (row.every(isKnown)) found.at(-1).run.push(row);
    else found.push({ run: [] }), (found.at(-2).next = row);
  }
  return found.filter(({ run }) => run.length);
}

/** Along the highs, and back along the lows where there are ranges. */
function stairs(rows) {
  return runs(rows).flatMap(({ run, next }) => {
    const end = (at) => (run[at + 1] ?? next ?? run[at])[0];
    const edge = (height) => run.flatMap((row, at) => [[row[0], height(row)], [end(at), height(row)]]);
    const isThin = rows.every((row) => !isNumber(row[2]));
    return [...edge(highOf), ...(isThin ? [] : edge((row) => row[1]).reverse()), GAP];
  });
}

const rectangle = (left, right, bottom, top) =>
  [[left, bottom], [left, top], [right, top], [right, bottom], [left, bottom], GAP];
const known = (rows) => rows.filter((row) => row.every(isKnown));
const washed = (colour, alpha) => colour.replace("rgb(", "rgba(").replace(")", `, ${alpha})`);

/** For each shape, its traces. Their `points` become `x` and `y`. */
const TRACES = {
  Line: ({ rows }, color) => [{ points: rows, mode: known(rows).length > 1 ? "lines" : "markers", line: { color, width: 1.5 } }],
  Points: ({ rows }, color) => [{ points: rows, mode: "markers", marker: { color, size: rows.length > 500 ? 3 : 5 } }],
  Rings: ({ rows }, color) => [{ points: rows, mode: "markers", marker: { color, size: 10, symbol: "circle-open", line: { width: 2.5 } } }],
  Area: ({ rows }, color) => [{ points: rows, fill: "toself", fillcolor: washed(color, 0.12), line: { color, width: 1.5 }, hoveron: "points" }],
  Band: ({ rows }, color) => {
    const outline = ({ run }) => [...run.map((row) => [row[0], row[2]]), ...run.toReversed(), [run[0][0], run[0][2]], GAP];
    const line = { color: washed(color, 0.35), width: known(rows).length > 1 ? 1 : 4 };
    const ends = known(rows).flatMap((row) => [1, 2].map((at) => [row[0], row[at], "an end of the interval"]));
    return [
      { points: runs(rows).flatMap(outline), fill: "toself", fillcolor: washed(color, 0.18), line, hoverinfo: "skip" },
      { points: ends, line: { width: 0 } },
    ];
  },
  Steps: ({ rows }, color, dash = "solid") => {
    const fill = rows.some((row) => isNumber(row[2])) ? "toself" : "none";
    return [{ points: stairs(rows), fill, fillcolor: washed(color, 0.3), line: { color, width: 1.5, dash } }];
  },
  DashedSteps: (layer, color) => TRACES.Steps(layer, color, "5px,4px"),
  Samples: ({ rows }, color) => [
    { points: rows.filter((row) => !isNumber(row[2])), mode: "markers", marker: { color, size: rows.length > 500 ? 2.5 : 4 } },
    { points: rows.flatMap((row) => (isNumber(row[2]) ? [row, [row[0], row[2]], GAP] : [])), line: { color, width: 2 }, opacity: 0.6 },
  ],
  // The outline keeps the shortest span in sight.
  Spans: ({ rows }, color, [bottom, top], opacity) => {
    const points = rows.flatMap(([from, to]) => rectangle(from, to, bottom, top));
    return [{ points, fill: "toself", fillcolor: color, line: { color, width: 3 }, opacity, hoverinfo: "skip" }];
  },
};

function boxes({ rows, name }, color, plot) {
  const each = (part) => rows.map(part);
  const side = (axis, low, high) => (axis.levels ? between(axis, Math.ceil(low), Math.floor(high)) : between(axis, low, high));
  const sides = (row) => `${side(plot.x, row[0], row[1])}, ${side(plot.y, row[2], row[3])}`;
  return {
    type: "bar",
    x: each((row) => (row[0] + row[1]) / 2),
    width: each((row) => row[1] - row[0]),
    base: each((row) => row[2]),
    y: each((row) => row[3] - row[2]),
    marker: { color: washed(color, 0.25), line: { color: washed(color, 0.6), width: 1 } },
    hovertext: each((row) => literal(`${name}: ${sides(row)}\n${noteOf(row)}`.trim())),
    hoverinfo: "text",
  };
}

/** Each class of `page.css` as a colour, which follows the theme. */
const inks = new Map();
function colourOf(ink) {
  if (!inks.has(ink)) {
    const probe = add(add(document.body, "div", { class: "plot" }), "span", { class: ink });
    inks.set(ink, getComputedStyle(probe).color);
    probe.parentElement.remove();
  }
  return inks.get(ink);
}

function axisLayout(axis, range, more) {
  const names = axis.levels && { tickvals: axis.levels.map((_, at) => at), ticktext: axis.levels.map(literal) };
  const grid = colourOf("grid");
  return { type: "linear", range, gridcolor: grid, zerolinecolor: grid, exponentformat: "e", minexponent: 5, ...names, ...more };
}

/** The heights between which a lane's bar lies. Its name has the rest of its row. */
const laneBar = (lane) => [-lane - 0.92, -lane - 0.6];

/** The traces and the layout. `range` is the part of `x` that a linked plot shows. */
function chartOf(plot, width, range) {
  const across = extent({ ...plot.x, range: range ?? plot.x.range }, range ? [] : plot.layers, 0);
  const pixel = (across.range[1] - across.range[0]) / width;
  const layers = plot.layers.map((layer) => ({ ...layer, rows: coarsened(layer, inView(layer, across.range), pixel) }));
  const up = extent({ ...plot.y, ...(plot.lanes && { range: [-plot.lanes, 0] }) }, layers, 1);
  const place = (value, { range: [low, high] }) =>
    value === null || !isKnown(value) ? null : Math.abs(value) > LARGEST ? (value < 0 ? low : high) : value;
  const tip = ({ name }, row) =>
    literal(`${name && `${name}: `}${quantity(plot.y, row[1] ?? NaN)} at ${quantity(plot.x, row[0] ?? NaN)}\n${noteOf(row) ?? ""}`.trim());

  const [data, shapes] = [[], []];
  for (const layer of layers.filter(({ rows }) => rows.length)) {
    const { shape, rows } = layer;
    const color = colourOf(layer.ink);
    if (shape === "Limit" || shape === "Mark") {
      const [own, other, along] = shape === "Limit" ? ["y", "x", up] : ["x", "y", across];
      for (const at of known(rows).map((row) => place(row[0], along))) {
        const ends = { [`${own}0`]: at, [`${own}1`]: at, [`${other}ref`]: "paper", [`${other}0`]: 0, [`${other}1`]: 1 };
        shapes.push({ type: "line", ...ends, line: { color, width: 1.25, dash: "5px,4px" } });
      }
    } else if (shape === "Boxes") {
      data.push(boxes(layer, color, plot));
    } else {
      const band = shape !== "Spans" ? [] : plot.lanes ? [laneBar(layer.lane), 1] : [up.range, 0.2];
      for (const { points, line, ...style } of TRACES[shape](layer, color, ...band)) {
        const [x, y] = [across, up].map((along, at) => points.map((point) => place(point[at], along)));
        const tips = !range && { hoverinfo: "text", hovertext: points.map((point) => tip(layer, point)) };
        data.push({ mode: "lines", name: shape, x, y, line: { simplify: false, ...line }, ...tips, ...style });
      }
    }
  }
  for (let lane = 0; lane < (plot.lanes ?? 0); lane++) {
    const [y0, y1] = laneBar(lane);
    shapes.push({ type: "rect", xref: "paper", x0: 0, x1: 1, y0, y1, layer: "below", fillcolor: colourOf("track"), line: { width: 0 } });
  }
  const annotations = [...up.beyond].map(([sign, isFinite]) => {
    const text = isFinite ? `${sign < 0 ? "< -" : "> "}1e300` : numeral(sign * Infinity);
    return { text: literal(text), xref: "paper", yref: "paper", x: 0, y: +(sign > 0), xanchor: "right", yanchor: sign > 0 ? "top" : "bottom", borderpad: 0, showarrow: false };
  });

  const title = (axis) => ({ text: literal(axisTitle(axis)), standoff: 6 });
  // Names would not fit into the margin that linked plots share.
  const inside = plot.y.levels && { ticklabelposition: "inside top", ticklabeloverflow: "allow", tickfont: { color: colourOf("muted") } };
  const axes = range
    ? [{ ticksuffix: ` ${plot.x.unit}`, showgrid: !plot.lanes, zeroline: false }, { visible: !plot.lanes, ...inside }]
    : [{ title: title(plot.x), automargin: true }, { automargin: true, ...(plot.hasEqualScales && { scaleanchor: "x" }) }];
  const layout = {
    width,
    height: plot.height,
    margin: { ...MARGIN, ...(plot.lanes && { t: 0 }), ...(!range && { l: 32 }), autoexpand: !range },
    xaxis: axisLayout(plot.x, across.range, axes[0]),
    yaxis: axisLayout(plot.y, up.range, axes[1]),
    shapes,
    annotations,
    font: { family: "system-ui, sans-serif", size: 12, color: colourOf("muted") },
    paper_bgcolor: "rgba(0, 0, 0, 0)",
    plot_bgcolor: "rgba(0, 0, 0, 0)",
    modebar: { bgcolor: "rgba(0, 0, 0, 0)", color: colourOf("muted"), activecolor: colourOf("plain") },
    hoverlabel: { align: "left" },
    showlegend: false,
    barmode: "overlay",
    // A finger must be able to scroll the page. The buttons above the plot turn dragging on.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    uirevision: range ? undefined : JSON.stringify([plot.x, plot.y]),
  };
  return { data, layout };
}
