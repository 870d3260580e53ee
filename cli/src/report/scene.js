// The path, the scans and the zones from above, at the cursor.

/** In metres: how far the view round the robot reaches at least, and at most unless a zone does. */
const [LEAST_REACH, MOST_REACH] = [1, 6];

const isPose = (pose) => pose?.every(Number.isFinite);
/** A spot of the frame at `pose`, in the frame that this lies in, and the other way round. */
const placed = ([x, y, yaw], [ahead, left]) =>
  [x + ahead * Math.cos(yaw) - left * Math.sin(yaw), y + ahead * Math.sin(yaw) + left * Math.cos(yaw)];
const seenFrom = ([x, y, yaw], spot) => placed([0, 0, -yaw], [spot[0] - x, spot[1] - y]);

/** Where the beams end, on the robot's floor. */
function beamEnds({ mount, angles: [first, increment], ranges }) {
  const [origin, ahead, left] = mount ?? [[0, 0], [1, 0], [0, 1]];
  return ranges.flatMap((range, at) => {
    const [cos, sin] = [Math.cos, Math.sin].map((part) => (part(first + at * increment) * range) / 100);
    return range && first !== null && increment !== null ? [[0, 1].map((it) => origin[it] + ahead[it] * cos + left[it] * sin)] : [];
  });
}

/** The square that shows the scene round the robot, or along its whole path. */
function frameOf({ poses, scanners, zones }, isClose) {
  const ranges = scanners.flatMap(({ scans }) => scans.slice(0, 20).flatMap((scan) => scan[2].ranges.filter(Boolean)));
  const typical = ranges.sort((a, b) => a - b)[Math.floor(ranges.length * 0.8)] / 100 || 0;
  const corners = (isFixed) => zones.filter((it) => it.isFixed === isFixed).flatMap((it) => it.corners);
  const reach = 1.15 * Math.max(clamp(typical, LEAST_REACH, MOST_REACH), ...corners(false).map((it) => Math.hypot(...it)));
  const spots = isClose ? [[0, 0]] : [...poses.map((row) => row.slice(2, 4)).filter(isPose), ...corners(true)];
  const names = isClose ? ["ahead", "left"] : ["x", "y"];
  return names.map((name, at) => {
    const [low, high] = [Math.min, Math.max].map((pick) => spots.reduce((best, it) => pick(best, it[at]), spots[0][at]));
    return { name, unit: "m", range: [low - reach, high + reach] };
  });
}

class Scenes {
  constructor(panel, group, scenes) {
    Object.assign(this, { panel, group });
    [this.choice, this.figure, this.notes] = ["select", "figure", "p"].map((it) => panel.querySelector(it));
    this.views = scenes.flatMap((scene) => {
      const isClose = scene.scanners.length > 0 || scene.zones.some((zone) => !zone.isFixed);
      return [...(isClose ? [true] : []), ...(scene.source === null ? [] : [false])].map((isClose) => ({ scene, isClose }));
    });
    for (const view of this.views) {
      const words = view.isClose ? "Round the robot" : "The whole path";
      add(this.choice, "option", {}, view.scene.name ? `${view.scene.name}: ${words.toLowerCase()}` : words);
    }
    this.choice.hidden = this.views.length < 2;
    this.choice.onchange = panel.ontoggle = () => group.update();
  }

  show() {
    const [view, time] = [this.views[this.choice.selectedIndex], this.group.cursor];
    if (!this.panel.open || (view === this.shown?.view && time === this.shown.time)) return;
    this.shown = { view, time };
    const [{ scene, isClose }, layers, notes] = [view, [], []];
    const [x, y] = (view.frame ??= frameOf(scene, isClose));
    const latest = (name, rows, more = "") => {
      const row = rows[lastUpTo(rows, time)];
      const isOlder = row && row[1] !== null && row[1] <= time;
      const kept = isOlder ? ", and a later one is not kept" : "";
      notes.push(row ? `${name} is from ${this.group.timeText(row[0])} s${more}${kept}.` : `No ${name} yet.`);
      return [row, isOlder];
    };
    const pose = scene.source === null ? undefined : latest(scene.source, scene.poses)[0]?.slice(2);
    // From the world, and from the robot as it stood, into the view. Either may be unknown.
    const ofWorld = isClose ? isPose(pose) && ((spot) => seenFrom(pose, spot)) : (spot) => spot;
    const ofRobot = (then) => {
      if (isPose(then) && ofWorld) return (spot) => ofWorld(placed(then, spot));
      return isClose && ((spot) => spot);
    };
    const layer = (shape, name, ink, move, spots) =>
      move && layers.push({ shape, name, ink, rows: spots.map((spot) => (isPose(spot) ? move(spot) : [null, null])) });

    scene.zones.forEach(({ name, isFixed, corners }, at) => {
      layer("Area", name, `series${1 + (at % 5)}`, isFixed ? ofWorld : ofRobot(pose), [...corners, corners[0]]);
    });
    const [path, now] = [scene.poses.map((row) => row.slice(2, 4)), lastUpTo(scene.poses, time)];
    layer("Line", "path to come", "muted", ofWorld, path.slice(Math.max(0, now)));
    layer("Line", "path so far", "series0", ofWorld, path.slice(0, now + 1));
    for (const { name, placed: how, stale, scans } of scene.scanners) {
      const [row, isOlder] = latest(name, scans, `, ${how}`);
      if (!row) continue;
      const isStale = !isOlder && stale !== null && time - row[0] > stale - 1e-9;
      if (isStale) notes.push("It is stale.");
      if (!row[2].ranges.some(Boolean)) notes.push("None of its beams found anything.");
      const state = isStale ? " (stale)" : isOlder ? " (earlier)" : "";
      layer("Points", name + state, state ? "muted" : "bad", ofRobot(row[2].robot), beamEnds(row[2]));
    }
    const size = (x.range[1] - x.range[0]) / 40;
    const arrow = [[size, 0], [-size, 0.7 * size], [-size / 2, 0], [-size, -0.7 * size], [size, 0]];
    if (ofRobot(pose)) layer("Area", "robot", "plain", ofRobot(pose), arrow);
    else layer("Rings", "robot", "plain", ofWorld, pose ? [pose.slice(0, 2)] : []);
    showPlot(this.figure, { x, y, height: 300, hasEqualScales: true, layers });
    this.notes.textContent = notes.join(" ");
  }
}
