// The page of `wai run --report`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { PHONE, boxOf, open, plotOf, report, settle, textOf, ticks } from "./pages.mjs";

const MARKUP = `<img src=x onerror=alert(1)><a href="x">a</a><!--`;
const jsonLines = (records) => records.map((it) => `${JSON.stringify(it)}\n`).join("");
const press = (page, name) => page.getByRole("button", { name }).first().click();
/** Where an instant lies in the widest view of a recording of that length. */
const shareOf = (time, length) => (time / length + 1 / 80) / (1 + 1 / 40);
const timeOf = async (page) => (await settle(page), page.getByRole("spinbutton").first().inputValue());

/** A robot that drives at a wall 6 m away, turns sharply at 1 s, and is too fast at 2, 4, 6 and 8 s. */
const DRIVE = `use std.zones.{CENTRED, points_in, rectangle}
  enum Gear { driving_forwards, reversing_slowly }
  event pose { x: f64<m>, y: f64<m>, yaw: f64<rad>, gear: Gear }
  event scan { angle_min: f32<rad>, angle_increment: f32<rad>, range_min: f32<m>, ranges: [f32<m>] } stale 1 s
  action cmd { v: f64<m/s>, w: f64<rad/s> } fallback zero
  const FRONT = rectangle(0 m, 1.18 m, -0.5 m, 0.5 m)
  hard rule top_speed: cmd.v <= 1 m/s
  hard rule front_field: if points_in(scan, CENTRED, FRONT) > 0 then cmd.v <= 0 m/s
  soft rule calm: abs(cmd.w) <= 1 rad/s or pose.gear == Gear.reversing_slowly`;
const START = 1_700_000_000;
const drive = jsonLines(
  Array.from({ length: 101 }, (_, at) => {
    const [time, x] = [START + at / 10, at / 20];
    const ranges = [-0.2, -0.1, 0, 0.1, 0.2].map((angle) => (6 - x) / Math.cos(angle));
    return [
      { time, event: "pose", x, y: 0, yaw: 0, gear: "driving_forwards" },
      { time, event: "scan", angle_min: -0.2, angle_increment: 0.1, range_min: 0.1, ranges },
      { time, event: "cmd", v: at % 20 || at % 100 === 0 ? 0.5 : 1 + at / 300, w: at === 10 ? 2 : 0 },
    ];
  }).flat(),
);

test("every spike in an hour is listed, and exact under the pointer", async (t) => {
  const value = (at) => (at % 20_000 === 1_728 ? 9.87 : (at % 7) / 10);
  const rows = Array.from({ length: 180_000 }, (_, at) => `${at * 20},${value(at)}`);
  const rules = "event odom { speed: f64<m/s> }\nhard rule slow: odom.speed < 2 m/s";
  const page = await report(t, rules, { "hour.csv": `time_ms,speed\n${rows.join("\n")}\n` });
  assert.equal(await page.locator(".findings li").count(), 9);
  const plot = await plotOf(page, "odom.speed");
  const area = await boxOf(plot.locator(".area"));
  await page.mouse.click(area.x + area.width * shareOf(2434.56, 3600) + 2, area.y + 20);
  assert.equal(await timeOf(page), "2434.56");
  assert.match(await textOf(plot.locator("figcaption")), / 9\.87 m\/s.*violated ?now/);
  await page.keyboard.press(".");
  assert.equal(await timeOf(page), "2434.58");
  assert.ok((await textOf(page.locator(".values"))).includes(`odom.speed ${value(121_729)} m/s`));

  await page.mouse.move(area.x + area.width / 2, area.y + 50);
  await page.mouse.down();
  await page.mouse.move(area.x + area.width * 0.6, area.y + 50);
  await page.mouse.up();
  for (const zoomed of [await ticks(plot), await ticks(page.locator(".timeline"))]) {
    assert.ok(zoomed.includes("2000 s") && !zoomed.includes("3000 s"), String(zoomed));
  }
  await plot.locator(".area").dblclick();
  assert.ok((await ticks(plot)).includes("3000 s"));
});

test("one cursor reads one command, in plots and lanes that line up", async (t) => {
  const page = await report(t, DRIVE, { "drive.jsonl": drive });
  const plot = await plotOf(page, "cmd.v");
  const area = await boxOf(plot.locator(".area"));
  // Wherever the pointer is, the gate released what was proposed or, if that was too fast, nothing.
  const seen = new Set();
  for (let x = -12; x <= 20; x += 4) {
    await page.mouse.move(area.x + area.width * shareOf(4, 10) + x, area.y + 10 + 3 * (x + 12));
    seen.add((await textOf(plot.locator("figcaption"))).match(/proposed ?(\S+) m\/s released ?(\S+)/).slice(1).join(" "));
  }
  assert.deepEqual([...seen].sort(), ["0.5 0.5", "1.133 0"]);
  await page.mouse.move(0, 0);
  await settle(page);
  const lefts = (selector) => page.locator(selector).evaluateAll((all) => all.map((it) => Math.round(it.getBoundingClientRect().left)));
  const cursors = await lefts(".cursor:not([hidden])");
  assert.ok(cursors.length > 3 && new Set(cursors).size === 1, String(cursors));
  const bar = await boxOf(page.locator(".timeline .js-fill").nth(1));
  assert.ok(Math.abs(bar.left - cursors[0]) < 3, `${bar.left} and ${cursors[0]}`);
  assert.ok((await ticks(await plotOf(page, "pose.gear"))).includes("reversing_slowly"));
});

test("two commands with one stamp are read in turn", async (t) => {
  const rules = "action cmd { v: f64 } fallback zero hard rule slow: cmd.v <= 1";
  const page = await report(t, rules, { "t.csv": "time,v\n0,0.5\n1,3\n1,0.25\n2,0.25\n" });
  assert.match(await textOf(page.locator(".values")), /cmd\.v proposed 3, then 0\.25 cmd\.v released 0, then 0\.25/);
});

test("findings are stepped through from the first failure, and a link keeps the view", async (t) => {
  const page = await report(t, DRIVE, { "drive.jsonl": drive });
  const card = page.locator(".finding");
  assert.match(await textOf(card), /^First failure top_speed violated at 2 s .* cmd\.v = 1\.067 m\/s/);
  const listed = await page.locator(".findings li").allTextContents();
  assert.deepEqual(listed.map(parseFloat), [1, 2, 4, 6, 8, 9.7, 9.7]);
  await press(page, "Previous finding");
  assert.match(await textOf(card), /^Does not fail the run calm violated at 1 s/);
  for (const key of "nnn") await page.keyboard.press(key);
  assert.equal(await textOf(page.locator(".stepper output")), "4 of 7: top_speed violated");
  await press(page, "Next finding");
  await press(page, "Show all digits");
  assert.match(await textOf(card), /cmd\.v = 1\.2666666666666666 m\/s.* 1700000008\.0 s, step 242/);

  await page.waitForURL(/finding=5.*digits=all/);
  const state = async () => [await textOf(page.locator("aside")), await timeOf(page), await ticks(page.locator(".timeline"))];
  const [link, before] = [page.url(), await state()];
  await page.goto("about:blank");
  await page.goto(link);
  assert.deepEqual(await state(), before);
  await page.goto(`${link.split("#")[0]}#in=r0&t=x&from=9&to=1&finding=99&list=-1&above=7&at=none`);
  assert.equal(await timeOf(page), "2");
});

test("the view from above shows the wall enter the zone", async (t) => {
  const page = await report(t, DRIVE, { "drive.jsonl": drive });
  const layers = async () => {
    await settle(page);
    return Object.fromEntries(await page.locator(".scene figure").evaluate((it) => plotOf(it).layers.map((it) => [it.name, it.rows])));
  };
  const wall = async () => [...new Set((await layers()).scan.map(([x]) => x.toFixed(1)))];
  assert.deepEqual(await wall(), ["5.0"]);
  await page.locator(".findings li").last().click();
  assert.equal((await layers()).scan[2][0].toFixed(2), "1.15");
  assert.deepEqual((await layers()).FRONT[1].map((it) => it.toFixed(1)), ["1.2", "-0.5"]);
  assert.equal(await page.locator(".scene .point").count(), 5);
  await page.getByLabel("The view from above").selectOption("The whole path");
  assert.deepEqual(await wall(), ["6.0"]);
  assert.deepEqual((await layers())["path so far"].at(-1), [4.85, 0]);
});

test("a phone shows it all, and fingers choose, zoom and scroll", async (t) => {
  const page = await report(t, DRIVE, { "drive.jsonl": drive }, PHONE);
  const plot = await plotOf(page, "cmd.v");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400);
  const area = await boxOf(plot.locator(".area"));
  const screen = await page.context().newCDPSession(page);
  /** Each frame has a share of the plot's width for each finger. */
  async function slide(frames, rise = 0) {
    for (const [at, fingers] of frames.entries()) {
      const touchPoints = fingers.map((share, id) => ({ id, x: area.x + share * area.width, y: area.y + 60 - at * rise }));
      await screen.send("Input.dispatchTouchEvent", { type: at ? "touchMove" : "touchStart", touchPoints });
      await settle(page);
    }
    await screen.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  }
  await slide([[0.6]]);
  assert.equal(await timeOf(page), "6");
  await slide([[0.6], [0.7], [0.8]]);
  assert.equal(await timeOf(page), "8");
  await slide([[0.4, 0.6], [0.3, 0.7], [0.1, 0.9]]);
  const [from, to] = await page.evaluate(() => groupOf("r0").range);
  assert.equal(await timeOf(page), "8");
  assert.ok(Math.abs(from - 3.72) < 0.1 && Math.abs(to - 6.28) < 0.1, `${from} to ${to}`);
  await page.getByRole("button", { name: "Next finding" }).tap();
  assert.equal(await timeOf(page), "9.7");
  await slide([[0.5], [0.5], [0.5], [0.5]], 30);
  assert.ok((await boxOf(plot.locator(".area"))).y < area.y - 30);
});

test("a folder's table sorts, and keeps its total below", async (t) => {
  const trace = (count) => `time,v\n${Array.from({ length: count }, (_, at) => `${at},3\n`).join("")}`;
  const files = { "rules.wai": "event e { v: f64 } hard rule low: e.v < 2", "all/notes.txt": "" };
  Object.entries({ a: 9, b: 10, c: 2 }).forEach(([name, count]) => (files[`all/${name}.csv`] = trace(count)));
  const page = await open(t, ["run", "rules.wai", "all", "--report", "out.html"], files, PHONE);
  const order = () => page.locator("table").first().locator("td:first-child").allTextContents();
  await press(page, "violated");
  assert.deepEqual(await order(), ["all/b.csv", "all/a.csv", "all/c.csv", "total"]);
  await press(page, "violated");
  assert.deepEqual(await order(), ["all/c.csv", "all/a.csv", "all/b.csv", "total"]);
  assert.equal(await textOf(page.locator("tfoot")), "total 21 0 0 0 0 21 0");
  await page.getByRole("link", { name: "all/c.csv" }).click();
  assert.match(await textOf(page.locator("#r2 .finding")), /low violated 2 times, from 0 s to 1 s/);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400);
});

test("text from traces, names and comments stays text", async (t) => {
  const text = `</script>${MARKUP}`;
  const rules = `event e { who: string, note: string }
    /// ${text}
    hard rule quiet for each who: e.note == "" // ${text}
      or e.note == ${JSON.stringify(`${text}!`)}`;
  const line = (time) => ({ time, who: text, note: text });
  const traces = { [`${MARKUP}.jsonl`.replace("/", "")]: jsonLines([line(0), line(1)]), "b.jsonl": jsonLines([line(0)]) };
  const page = await report(t, rules, traces);
  assert.ok((await ticks(await plotOf(page, "e.note"))).includes(text));
  for (const place of ["summary", "pre", ".finding", ".findings li", ".values", ".slices", "details figcaption"]) {
    assert.ok((await textOf(page.locator(place))).includes("<img src=x onerror=alert(1)>"), place);
  }
  assert.equal(await page.locator("img, svg a").count(), 0);
});

test("infinite, unknown and extreme values are drawn", async (t) => {
  const values = ["2.0000001", "inf", "nan", "-1.7e308", "0.30000000000000004", "5e-324", "1234567.891"];
  const trace = `time,v,flat\n${values.map((value, at) => `${at},${value},0`).join("\n")}\n`;
  const page = await report(t, "event e { v: f64, flat: f64 }\nhard rule low: e.v < 2 and e.flat <= 0", { "t.csv": trace });
  const plot = await plotOf(page, "e.v");
  assert.equal(await plot.locator(".trace").last().locator(".js-line").count(), 2);
  assert.deepEqual((await ticks(plot)).slice(-2), ["∞", "< -1e300"]);
  assert.ok((await ticks(await plotOf(page, "e.flat"))).includes("0"));
  const shown = [];
  for (const at of values.keys()) {
    await page.getByRole("spinbutton").fill(String(at));
    await page.keyboard.press("Enter");
    shown.push(await textOf(page.locator(".values tr", { hasText: "e.v" }).locator(".number")));
  }
  assert.deepEqual(shown, ["2.0000001", "∞", "no value", "-1.7e+308", "≈0.3", "5e-324", "1234568"]);
});

test("hundreds of checks are drawn only as they come into view", async (t) => {
  const checks = Array.from({ length: 300 }, (_, at) => `hard rule r${at}: cmd.v < ${at}`);
  const page = await report(t, `action cmd { v: f64 }\n${checks.join("\n")}`, { "t.csv": "time,v\n0,0\n1,250\n2,0\n" });
  assert.ok((await page.locator(".js-plotly-plot").count()) < 10);
  await page.getByRole("link", { name: "r299" }).click();
  await page.locator("#r0-c299 figcaption", { hasText: "limit 299" }).waitFor();
});
