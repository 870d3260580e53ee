// The pages of `wai explore`, `wai stress` and `wai simulate`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { PHONE, boxOf, open, plotOf, textOf, ticks } from "./pages.mjs";

const WALK = `const DRIFT = 0 m
  event step every 1 s
  var x: f64<m> = 0 m
  var is_far: bool = false
  let gust = normal(DRIFT, 50 cm)
  rule blow: set x = x + gust
  rule note: set is_far = x > 2 m
  hard rule near: x < 6 m`;

test("explore names the values of enums and bools, and its regions on hover", async (t) => {
  const rules = `enum Mode { Slow, Fast }
    event ctx { mode: Mode, wet: bool }
    action cmd { v: f64<m/s> } fallback zero
    hard rule limit: cmd.v <= 1 m/s`;
  const script = `while read -r line; do case $line in *Fast*true*) v=2;; *) v=0;; esac; echo "{\\"cmd\\":{\\"v\\":$v}}"; done`;
  const page = await open(t, ["explore", "r.wai", "--budget=200", "--html=out.html", "--", "sh", "-c", script], { "r.wai": rules });
  const map = page.locator("#map");
  assert.deepEqual((await ticks(map)).slice(0, 4), ["Slow", "Fast", "false", "true"]);
  const area = await boxOf(map.locator(".nsewdrag"));
  await page.mouse.move(area.x + area.width * 0.95, area.y + area.height * 0.05);
  await map.locator(".hovertext", { hasText: "unpermissible: Fast, true" }).waitFor();
  await page.locator("#across").selectOption("ctx.wet");
  assert.deepEqual((await ticks(map)).slice(0, 2), ["false", "true"]);
});

test("stress has one cursor for its plots", async (t) => {
  const page = await open(t, ["stress", "r.wai", "--steps=9", "--budget=2000", "--html=out.html"], { "r.wai": WALK }, PHONE);
  const plot = await plotOf(page, "x");
  await plot.locator(".area").tap();
  assert.match(await textOf(plot.locator("figcaption")), /path 1 ?[\d.]+ m/);
  assert.match(await textOf((await plotOf(page, "is_far")).locator("figcaption")), /path 1 ?(true|false)/);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400);
});

test("simulate draws each estimate in its band, and zooms", async (t) => {
  const command = ["simulate", "r.wai", "--steps=9", "--runs=50", "--sweep=DRIFT=0 m,1 m", "--html=out.html"];
  const plot = await plotOf(await open(t, command, { "r.wai": WALK }), "x");
  assert.equal(await plot.locator(".js-fill").count(), 1);
  const [area, before, { mouse }] = [await boxOf(plot.locator(".nsewdrag")), await ticks(plot), plot.page()];
  await mouse.move(area.x + 50, area.y + 50);
  await mouse.down();
  await mouse.move(area.x + 150, area.y + 150, { steps: 3 });
  await mouse.up();
  assert.notDeepEqual(await ticks(plot), before);
});
