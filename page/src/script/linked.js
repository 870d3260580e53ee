// Plots of one group share a range of time and a cursor. Every value is read at that one instant.

/** In pixels: how near the pointer must be to snap to a change, and how far it must move to drag. */
const [REACH, LEAST_DRAG] = [6, 5];
/** The share of a view that may lie beyond each end, so that what happens there is seen. */
const RIM = 1 / 80;
/** How many values of one curve at one instant are shown. */
const MOST_AT_ONCE = 4;

/** Tells of each change to it with the event `change`. */
class Group extends EventTarget {
  /** The instant that was chosen, and that under the mouse. */
  chosen;
  hovered;
  /** How many digits its values are shown with. */
  digits = DIGITS;

  constructor(name) {
    super();
    this.figures = [...document.querySelectorAll("figure.plot")].filter((it) => it.dataset.group === name);
    const [first] = this.figures.slice(0, 1).map(plotOf);
    const layers = first?.x.range ? [] : this.figures.flatMap((figure) => plotOf(figure).layers);
    /** The first and the last instant. */
    this.ends = extent(first?.x ?? {}, layers, 0).range;
    const rim = (this.ends[1] - this.ends[0]) * RIM;
    this.range = this.whole = [this.ends[0] - rim, this.ends[1] + rim];
  }

  get cursor() {
    return this.hovered ?? this.chosen;
  }

  get isZoomed() {
    return this.range !== this.whole;
  }

  #tell = oncePerFrame(() => this.dispatchEvent(new Event("change")));

  update(changes) {
    Object.assign(this, changes);
    repaint();
    this.#tell();
  }

  /** Shows this range, moved to lie within the whole, or with none the whole. */
  zoom([from, to] = this.whole) {
    const [[low, high], width] = [this.whole, to - from];
    if (!(width > Math.max(1e-9, Math.abs(to) * 1e-13))) return;
    const start = clamp(from, this.ends[0] - width * RIM, this.ends[1] + width * RIM - width);
    this.update({ range: width < high - low ? [start, start + width] : this.whole });
  }

  /** About the chosen instant if that is in view. */
  magnify(factor, about) {
    const [from, to] = this.range;
    about ??= from <= this.chosen && this.chosen <= to ? this.chosen : (from + to) / 2;
    this.zoom(this.range.map((end) => about + (end - about) / factor));
  }

  pan(by) {
    this.zoom(this.range.map((end) => end + by));
  }

  /** Brings the instant into view, too. */
  choose(time) {
    const [chosen, [from, to]] = [clamp(time, ...this.ends), this.range];
    if (chosen < from || chosen > to) this.pan(chosen - (from + to) / 2);
    this.update({ chosen, hovered: undefined });
  }

  /** Chooses the next change of any plot, or with -1 the one before. */
  step(side) {
    const now = this.chosen ?? this.range[0];
    const curves = this.figures.flatMap((figure) => plotOf(figure).layers).filter(isCurve);
    const times = curves.flatMap(({ rows }) => {
      let at = lastUpTo(rows, now) + (side > 0);
      while (rows[at]?.[0] === now) at += side;
      return rows[at]?.[0] ?? [];
    });
    if (times.length) this.choose(times.reduce((a, b) => ((b - a) * side < 0 ? b : a)));
  }

  /** To the millisecond, or finer where the view is. */
  timeText(time) {
    const decimals = clamp(Math.ceil(2.5 - Math.log10(this.range[1] - this.range[0])), 3, 9);
    return String(Number(time.toFixed(this.digits > DIGITS ? 9 : decimals)));
  }

  /** What a layer of one of its plots says at the cursor, or nothing. */
  reading(plot, layer) {
    const [time, { shape, rows }] = [this.cursor, layer];
    if (shape === "Spans") {
      // A gap in a curve, which is muted, ends as the next value comes.
      const row = rows.find(([from, to]) => from <= time && (time < to || (time === to && layer.ink !== "muted")));
      return row ? noteOf(row) || "now" : "";
    }
    const last = isCurve(layer) && time !== undefined ? lastUpTo(rows, time) : -1;
    if (last < 0) return "";
    const text = (row) => (isKnown(row[1]) ? between(plot.y, row[1], highOf(row), this.digits) : "no value");
    if (rows[last][0] < time) {
      return text(rows[last]) + (shape.endsWith("Steps") ? "" : ` at ${this.timeText(rows[last][0])} ${plot.x.unit}`);
    }
    // Several messages may have this stamp, and a finding may be about any of them.
    const texts = rows.slice(Math.max(0, last - MOST_AT_ONCE), last + 1).filter((row) => row[0] === time).map(text);
    if (texts.length > MOST_AT_ONCE) texts[0] = "…";
    return texts.filter((it, at) => it !== texts[at - 1]).join(", then ");
  }
}

const isCurve = ({ shape }) => !["Spans", "Limit", "Mark"].includes(shape);
const groups = new Map();

function groupOf(name) {
  if (!groups.has(name)) groups.set(name, new Group(name));
  return groups.get(name);
}

/** A spike or a violation may be narrower than a pixel, so the pointer takes the time of one nearby. */
function snap(plot, time, reach, height) {
  const lane = plot.lanes && Math.floor((1 - height) * plot.lanes);
  const near = (row) => Math.abs(row[0] - time) <= reach;
  const least = (rows, distance) => rows.reduce((best, row) => (distance(row) < distance(best) ? row : best), rows[0]);
  const spans = plot.layers.filter((it) => it.shape === "Spans" && it.lane === lane).flatMap(({ rows }) => rows.filter(near));
  if (spans.length) return least(spans, (row) => Math.abs(row[0] - time))[0];
  const layers = plot.layers.filter(isCurve).map((layer) => ({ ...layer, rows: inView(layer, groupOf(plot.group).range) }));
  const [low, high] = extent(plot.y, layers, 1).range;
  const share = (value) => (isKnown(value) ? clamp((value - low) / (high - low), 0, 1) : 0);
  const off = (row) => Math.min(...[row[1], highOf(row)].map((value) => Math.abs(share(value) - height)));
  const distance = (row) => Math.hypot(off(row) * plot.height, ((row[0] - time) / reach) * REACH);
  return least(layers.flatMap(({ rows }) => rows.filter(near)), distance)?.[0] ?? time;
}

/** Gives a plot its group's cursor, and the gestures that move and zoom it. */
function linkPlot(figure, canvas) {
  const plot = plotOf(figure);
  const group = groupOf(plot.group);
  const area = add(canvas, "div", { class: "area", tabindex: 0, style: `inset: 0 ${MARGIN.r}px ${MARGIN.b}px ${MARGIN.l}px` });
  const [chosen, hovered, selection] = ["cursor", "cursor hovered", "selection"].map((it) => add(area, "div", { class: it, hidden: "" }));
  const shareOf = (time) => (time - group.range[0]) / (group.range[1] - group.range[0]);
  const timeAt = (x) => {
    const [{ left, width }, [from, to]] = [area.getBoundingClientRect(), group.range];
    return from + clamp((x - left) / width, 0, 1) * (to - from);
  };
  const perPixel = () => (group.range[1] - group.range[0]) / area.clientWidth;
  function instant({ clientX, clientY, pointerType }) {
    const { bottom, height } = area.getBoundingClientRect();
    const reach = REACH * (pointerType === "touch" ? 2 : 1) * perPixel();
    return clamp(snap(plot, timeAt(clientX), reach, (bottom - clientY) / height), ...group.ends);
  }

  /** Where each pointer that is down began, and where it is. */
  const down = new Map();
  let isDrag = false;
  area.onpointerdown = (event) => {
    if (event.button) return;
    down.set(event.pointerId, { start: event.clientX, x: event.clientX });
    isDrag = down.size > 1;
    area.setPointerCapture(event.pointerId);
  };
  area.onpointermove = (event) => {
    const [pointer, x] = [down.get(event.pointerId), event.clientX];
    if (!pointer) return event.pointerType === "touch" || group.update({ hovered: instant(event) });
    const other = [...down.values()].find((it) => it !== pointer);
    isDrag ||= Math.abs(x - pointer.start) >= LEAST_DRAG;
    if (other) {
      // The instant under each finger stays under it.
      pointer.hasPinched = other.hasPinched = true;
      const factor = (x - other.x) / (pointer.x - other.x);
      if (Math.abs(x - other.x) > 4 * REACH && factor > 0) group.magnify(factor, timeAt(other.x));
    } else if (event.pointerType === "touch") {
      if (isDrag && !pointer.hasPinched) group.choose(instant(event));
    } else if (event.shiftKey) {
      group.pan((pointer.x - x) * perPixel());
    } else if (isDrag) {
      const [left, right] = [pointer.start, x].map((it) => 100 * shareOf(timeAt(it))).sort((a, b) => a - b);
      Object.assign(selection, { hidden: false }).style.inset = `0 ${100 - right}% 0 ${left}%`;
    }
    pointer.x = x;
  };
  area.onpointerup = area.onpointercancel = (event) => {
    const pointer = down.get(event.pointerId);
    if (pointer && event.type === "pointerup") {
      if (!selection.hidden) group.zoom([pointer.start, event.clientX].map(timeAt).sort((a, b) => a - b));
      else if (!isDrag) group.choose(instant(event));
    }
    down.delete(event.pointerId);
    selection.hidden = true;
  };
  area.onpointerleave = () => group.update({ hovered: undefined });
  area.ondblclick = () => group.zoom();
  area.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    group.magnify(1.25 ** -Math.sign(event.deltaY), timeAt(event.clientX));
  };
  area.onkeydown = (event) => {
    const quarter = (group.range[1] - group.range[0]) / 4;
    const act = {
      "+": () => group.magnify(2),
      "=": () => group.magnify(2),
      "-": () => group.magnify(0.5),
      0: () => group.zoom(),
      ",": () => group.step(-1),
      ".": () => group.step(1),
      ArrowLeft: () => group.pan(-quarter),
      ArrowRight: () => group.pan(quarter),
    }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  };

  let outputs = [];
  function showCursor() {
    for (const [line, time] of [[chosen, group.chosen], [hovered, group.hovered]]) {
      line.hidden = !(shareOf(time) >= 0 && shareOf(time) <= 1);
      line.style.setProperty("--share", `${100 * shareOf(time)}%`);
      line.dataset.time = time === group.cursor && !line.hidden ? `${group.timeText(time)} ${plot.x.unit}` : "";
    }
    outputs.forEach(([layer, output]) => (output.value = group.reading(plot, layer)));
  }
  return { showCursor, setOutputs: (them) => (outputs = them) };
}
