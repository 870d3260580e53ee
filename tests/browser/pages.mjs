// Writes pages with `wai` and opens them in Chromium. `scripts/test-report` runs the tests in a
// network namespace that holds only loopback.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after } from "node:test";
import { chromium } from "playwright-core";

export const ROOT = path.resolve("../..");
export const PHONE = { viewport: { width: 400, height: 800 }, hasTouch: true, isMobile: true };
const WAI = process.env.WAI ?? path.join(ROOT, "target/debug/wai");

const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
after(() => browser.close());

/** Runs `wai` among the files and opens `out.html`. The test fails if that errs or asks for anything. */
export async function open(t, command, files, device = { viewport: { width: 1300, height: 1400 } }) {
  const cwd = fs.mkdtempSync(path.join(os.tmpdir(), "wai-"));
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(cwd, name)), { recursive: true });
    fs.writeFileSync(path.join(cwd, name), text);
  }
  const ran = spawnSync(WAI, command, { cwd });
  assert.ok(ran.status < 2, String(ran.stderr));
  const page = await browser.newPage(device);
  const troubles = [];
  page.on("pageerror", (error) => troubles.push(error));
  page.on("console", (message) => troubles.push(message.text()));
  page.on("dialog", (dialog) => (troubles.push("a dialog"), dialog.dismiss()));
  page.on("request", (request) => request.isNavigationRequest() || troubles.push(request.url()));
  t.after(async () => {
    await page.screenshot({ path: path.join(ROOT, "target/screenshots", `page-${t.name.split(" ", 2).join("-")}.png`) });
    await page.close();
    fs.rmSync(cwd, { recursive: true });
    assert.deepEqual(troubles, []);
  });
  await page.goto(`file://${cwd}/out.html`);
  await settle(page);
  return page;
}

export const report = (t, rules, traces, device) =>
  open(t, ["run", "rules.wai", ...Object.keys(traces), "--report", "out.html"], { "rules.wai": rules, ...traces }, device);

/** Waits until the page has drawn what it was last told. */
export const settle = (page) =>
  page.evaluate(async () => {
    await hasPlotly;
    for (let frame = 0; frame < 4; frame++) await new Promise(requestAnimationFrame);
  });

/** The first plot whose name starts so, brought into view. */
export async function plotOf(page, name) {
  const at = await page.evaluate(
    (name) => [...document.querySelectorAll(".plot")].findIndex((it) => plotOf(it).y.name.startsWith(name)),
    name,
  );
  assert.ok(at >= 0, `no plot of ${name}`);
  const plot = page.locator(".plot").nth(at);
  await plot.evaluate((it) => it.scrollIntoView({ block: "center" }));
  await settle(page);
  return plot;
}

export const ticks = async (plot) => (await settle(plot.page()), plot.locator("svg text").allTextContents());
/** In the pixels of the window. */
export const boxOf = (locator) => locator.first().evaluate((it) => it.getBoundingClientRect().toJSON());
export const textOf = async (locator) => (await settle(locator.page()), (await locator.first().innerText()).replace(/\s+/g, " "));
