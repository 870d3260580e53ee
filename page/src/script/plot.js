// Zoom and hover. A plot is read and drawn only once it is in view, so a page may have thousands.

/** In pixels: how near the pointer must be to a point, and how far it must move to be a drag. */
const [REACH, LEAST_DRAG] = [12, 5];

const readData = (id) => JSON.parse(document.getElementById(id).textContent);
const tip = add(document.body, "div", { class: "tip", role: "tooltip", hidden: "" });
/** For each element that shows a plot, the function that draws it again. */
const painters = new WeakMap();
/** Measured for many at once, since to ask between drawings would lay out the page each time. */
const widths = new WeakMap();
const inSight = new Set();
const sharedRows = new Map();
const groupZooms = new Map();

function readRows(rows) {
  const special = new Map([[null, NaN], ["inf", Infinity], ["-inf", -Infinity]]);
  if (Array.isArray(rows)) return rows.map((row) => row.map((cell) => special.get(cell) ?? cell));
  if (!sharedRows.has(rows)) sharedRows.set(rows, readRows(readData(rows)));
  return sharedRows.get(rows);
}

function groupZoom(group) {
  if (!groupZooms.has(group)) groupZooms.set(group, {});
  return groupZooms.get(group);
}

/** Shows this range of `x` in all the group's plots, or with none the whole, and tells the window. */
function zoomGroup(group, range) {
  groupZoom(group).x = range;
  dispatchEvent(new CustomEvent("zoom", { detail: { group, range } }));
  inSight.forEach((figure) => painters.get(figure)());
}

/** Lines of `[ink, text]` about what lies at the pixel. */
function describe(plot, { x, y }, [across, up]) {
  const quantity = (axis, value, digits) =>
    axis.levels?.[value] ?? `${numeral(value, digits)} ${isKnown(value) ? axis.unit : ""}`.trim();
  const between = (axis, low, high, digits) =>
    [...new Set([low, high])].map((value) => quantity(axis, value, digits)).join(" to ");
  const least = (rows, distance, reach) =>
    rows.reduce((best, row) => (distance(row) <= reach ? ((reach = distance(row)), row) : best), undefined);
  const outside = (pixel, from, to) => Math.max(from - pixel, pixel - to, 0);
  const found = plot.layers.flatMap(({ shape, name, ink, rows }) => {
    const near = (distance, reach = REACH) => least(rows, distance, reach);
    const toPoint = (row, column = 1) => Math.hypot(x(row[0]) - across, y(row[column]) - up);
    let row, text;
    if (isStepped({ shape })) {
      // A spike is narrower than a pixel, so a corner near the pointer wins.
      row = near((row) => Math.min(toPoint(row), toPoint(row, isNumber(row[2]) ? 2 : 1)), REACH / 2);
      if (shape !== "Samples") row ??= rows.findLast((row) => x(row[0]) <= across);
      text = row && `${between(plot.y, row[1], highOf(row))}, from ${quantity(plot.x, row[0])}`;
    } else if (shape === "Band") {
      row = near((row) => Math.abs(x(row[0]) - across));
      text = row && `${between(plot.y, row[1], row[2], 7)} at ${quantity(plot.x, row[0])}`;
    } else if (shape === "Limit" || shape === "Mark") {
      const [axis, along, pixel] = shape === "Limit" ? [plot.y, y, up] : [plot.x, x, across];
      row = near((row) => Math.abs(along(row[0]) - pixel), REACH / 2);
      text = row && quantity(axis, row[0]);
    } else if (shape === "Spans") {
      row = near((row) => outside(across, x(row[0]), x(row[1])), REACH / 2);
      text = row && between(plot.x, row[0], row[1]);
    } else if (shape === "Boxes") {
      row = near((row) => outside(across, x(row[0]), x(row[1])) + outside(up, y(row[3]), y(row[2])), 2);
      text = row && `${between(plot.x, row[0], row[1], 7)}, ${between(plot.y, row[2], row[3], 7)}`;
    } else {
      row = near((row) => toPoint(row));
      text = row && `${quantity(plot.y, row[1], 7)} at ${quantity(plot.x, row[0], 7)}`;
    }
    if (!row) return [];
    const note = isNumber(row.at(-1)) ? "" : `\n${row.at(-1)}`;
    return [[ink, `${name ? `${name}: ` : ""}${text}${note}`]];
  });
  return found.slice(-12);
}

function showTip(event, lines) {
  tip.hidden = !lines.length;
  tip.replaceChildren();
  for (const [ink, text] of lines) {
    const line = add(tip, "div");
    add(line, "span", { class: ink }, "■ ");
    line.append(text);
  }
  const beside = (pointer, size, room) => Math.max(0, pointer + size + 28 > room ? pointer - size - 14 : pointer + 14);
  tip.style.left = "0";
  tip.style.top = `${beside(event.clientY, tip.offsetHeight, innerHeight)}px`;
  tip.style.left = `${beside(event.clientX, tip.offsetWidth, innerWidth)}px`;
}

/** Replaces what `figure` holds with the plot. */
function showPlot(figure, plot) {
  plot = { ...plot, layers: plot.layers.map((layer) => ({ ...layer, rows: readRows(layer.rows) })) };
  figure.classList.add("plot");
  figure.replaceChildren();
  if (!plot.form) drawCaption(figure, plot);
  const label = [plot.y, plot.x].map(axisTitle).filter(Boolean).join(" against ");
  const attributes = { height: plot.height, class: plot.form ?? "", role: "img", "aria-label": label };
  const svg = add(figure, "svg", { ...attributes, tabindex: plot.form === "strip" ? -1 : 0 });
  const zoom = plot.group ? groupZoom(plot.group) : {};
  let scales, drag;
  const paint = () => (scales = draw(svg, widths.get(figure) ?? figure.clientWidth, plot, zoom));
  const pixel = (event) => {
    const { left, top } = svg.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  const isSound = ([low, high]) => high - low > Math.abs(high) * 1e-12 && Number.isFinite(high - low);

  /** Zooms to the rectangle between two pixels. */
  function view(from, to) {
    const range = (along, at) => [along.value(from[at]), along.value(to[at])].sort((a, b) => a - b);
    const [across, up] = [range(scales.x, 0), range(scales.y, 1)];
    if (!isSound(across)) return;
    if (!plot.group) return Object.assign(zoom, { x: across }, isSound(up) && { y: up }), paint();
    const [low, high] = plot.x.range ?? [-Infinity, Infinity];
    const width = across[1] - across[0];
    const start = Math.max(low, Math.min(across[0], high - width));
    zoomGroup(plot.group, width < high - low ? [start, start + width] : undefined);
  }
  const corners = () => [[scales.x.from, scales.y.from], [scales.x.to, scales.y.to]];
  const pan = (by) => view(...corners().map((corner) => corner.map((end, at) => end + by[at])));
  const magnify = (about, factor) =>
    view(...corners().map((corner) => corner.map((end, at) => about[at] + (end - about[at]) / factor)));
  function reset() {
    zoom.x = zoom.y = undefined;
    plot.group ? zoomGroup(plot.group) : paint();
  }

  svg.ondblclick = reset;
  svg.onpointerdown = (event) => {
    if (event.button) return;
    drag = { from: pixel(event), isPan: event.shiftKey, shade: add(figure, "div", { class: "selection" }) };
    svg.setPointerCapture(event.pointerId);
  };
  svg.onpointermove = (event) => {
    const to = pixel(event);
    showTip(event, drag ? [] : describe(plot, scales, to));
    if (drag?.isPan) {
      pan(drag.from.map((from, at) => from - to[at]));
      drag.from = to;
    } else if (drag) {
      const [top, bottom] = plot.group ? [scales.y.to, scales.y.from] : [drag.from[1], to[1]];
      const offset = svg.getBoundingClientRect().top - figure.getBoundingClientRect().top;
      const place = { left: Math.min(drag.from[0], to[0]), width: Math.abs(to[0] - drag.from[0]) };
      Object.assign(place, { top: offset + Math.min(top, bottom), height: Math.abs(bottom - top) });
      for (const [side, size] of Object.entries(place)) drag.shade.style[side] = `${size}px`;
    }
  };
  svg.onpointerup = svg.onpointercancel = (event) => {
    const isSelection = drag && !drag.isPan && event.type === "pointerup";
    if (isSelection && Math.abs(pixel(event)[0] - drag.from[0]) >= LEAST_DRAG) view(drag.from, pixel(event));
    drag?.shade.remove();
    drag = undefined;
  };
  svg.onpointerleave = () => (tip.hidden = true);
  svg.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    magnify(pixel(event), 1.25 ** -Math.sign(event.deltaY));
  };
  svg.onkeydown = (event) => {
    const middle = [scales.x, scales.y].map(({ from, to }) => (from + to) / 2);
    const [closer, further] = [2, 0.5].map((factor) => () => magnify(middle, factor));
    const [ArrowLeft, ArrowRight] = [-1, 1].map((side) => () => pan([(side * middle[0]) / 2, 0]));
    const act = { "+": closer, "=": closer, "-": further, 0: reset, ArrowLeft, ArrowRight }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  };
  painters.set(figure, paint);
  sight.observe(figure);
  paint();
}

function reveal(figures) {
  figures.forEach((figure) => widths.set(figure, figure.clientWidth));
  for (const figure of figures) {
    if (painters.has(figure)) painters.get(figure)();
    else showPlot(figure, JSON.parse(figure.firstChild.textContent));
  }
}

const sight = new IntersectionObserver((changes) => {
  changes.forEach(({ target, isIntersecting }) => (isIntersecting ? inSight.add(target) : inSight.delete(target)));
  reveal(changes.map(({ target }) => target).filter((target) => inSight.has(target)));
}, { rootMargin: "1500px" });

document.querySelectorAll("figure.plot").forEach((figure) => sight.observe(figure));
addEventListener("resize", () => reveal([...inSight]));
addEventListener("beforeprint", () => reveal([...document.querySelectorAll(".plot")].filter((it) => it.checkVisibility())));
