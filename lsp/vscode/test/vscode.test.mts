// Installs the packaged extension in code-server and uses it through Chromium. `scripts/test-editor`
// runs this in a network namespace that holds only loopback.

import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { openRules, TARGET, WAI, writeSettings } from "./code-server.mts";

/** The first block in that language. */
function tutorialBlock(language: string): string {
  const [, rest] = fs.readFileSync("../../docs/tutorial.md", "utf8").split(`\`\`\`${language}\n`);
  assert.ok(rest);
  return rest.slice(0, rest.indexOf("```"));
}

await test("the extension works in VS Code", { timeout: 600_000 }, async (t) => {
  assert.deepEqual(Object.keys(os.networkInterfaces()), ["lo"], "run scripts/test-editor");
  const home = fs.mkdtempSync(path.join(os.tmpdir(), "wai-vscode-"));
  const inFolder = (name: string) => path.join(home, "robot", name);
  writeSettings(inFolder(".vscode"), { "wai.path": "~/wai" });
  fs.writeFileSync(inFolder("cart.wai"), "");
  fs.writeFileSync(inFolder("aisle.wai"), "\ufeffuse cart.MARGIN\n");
  fs.writeFileSync(inFolder("drive.csv"), tutorialBlock("csv"));
  const page = await openRules(t, home);
  const { keyboard } = page;
  const see = (selector: string, hasText: string | RegExp) =>
    page.locator(selector, { hasText }).first().waitFor();
  const photograph = (name: string) =>
    page.screenshot({ path: path.join(TARGET, "screenshots", `${name}.png`) });
  const step = (name: string, work: () => Promise<void>) =>
    work().finally(() => {
      t.diagnostic(name);
      return photograph(name.replaceAll(" ", "-"));
    });
  const command = async (title: string) => {
    await keyboard.press("F1");
    await page.locator(".quick-input-box input").fill(`>${title}`);
    await pick(title);
  };
  const pick = (hasText: string) =>
    page.locator(".quick-input-list .monaco-list-row", { hasText }).first().click();
  const saved = async (name: string, words: string) => {
    await command("File: Save All");
    while (!fs.readFileSync(inFolder(name), "utf8").includes(words)) await setTimeout(100);
    return fs.readFileSync(inFolder(name), "utf8");
  };
  const squiggle = page.locator(".squiggly-error");

  await step("a missing command", async () => {
    await see(".notification-list-item", "Cannot find the wai command");
    fs.symlinkSync(WAI, path.join(home, "wai"));
    await see(".codelens-decoration", "Run test");
    await command("Clear All Notifications");
  });

  await step("a completion", async () => {
    await page.locator(".view-line", { hasText: "hard rule give_way" }).click();
    await keyboard.press("End");
    await keyboard.insertText("\n\n/// Never stand in a closing door.\n");
    await keyboard.insertText("hard rule clear_door: if door.is_closing then cmd");
    await keyboard.type(".");
    await see(".suggest-widget .monaco-list-row", /speed.*f64<m\/s>/);
    await see(".suggest-widget .monaco-list-row", "turn");
  });

  await step("a unit error", async () => {
    await keyboard.press("Tab");
    await keyboard.insertText(" >= 0.2 m");
    await keyboard.press("Control+Shift+M");
    await see(".markers-panel .monaco-list-row", "unit-mismatch");
    await squiggle.first().waitFor();
  });

  await step("a dilemma", async () => {
    await command("Focus Active Editor Group");
    await keyboard.insertText("/s");
    await see(".markers-panel .monaco-list-row", "dilemma_free");
    await keyboard.press("Control+J");
    await keyboard.press("Escape");
    await squiggle.nth(1).waitFor();
    await page.locator(".view-line span span", { hasText: "clear_door" }).hover();
    await see(".monaco-hover", /door.is_closing = true/);
  });

  await step("the witness as a test", async () => {
    await page.locator(".view-line span span", { hasText: "clear_door" }).click();
    await page.locator(".lightBulbWidget").waitFor();
    await keyboard.press("Control+.");
    await see(".action-widget .monaco-list-row", "Insert the witness as a test");
    await keyboard.press("Enter");
    await see(".view-line", /test\s"dilemma/);
    await command("Run All Tests");
    await see(".notification-list-item", "Tests: 2 passed, 0 failed");
  });

  await step("the tutorial, key by key", async () => {
    await command("Clear All Notifications");
    await keyboard.press("F1");
    await page.locator(".quick-input-box input").fill("cart.wai");
    await pick("cart.wai");
    await see(".tab.active", "cart.wai");
    await page.locator('.monaco-editor[data-uri$="cart.wai"] .view-lines').click();
    await page.locator('.monaco-editor.focused[data-uri$="cart.wai"]').waitFor();
    // Enter must not take the suggestion that is showing.
    await keyboard.type("const GRIP = 5 mN");
    await keyboard.press("Control+Space");
    await page.locator(".suggest-widget.visible").waitFor();
    await keyboard.press("Enter");
    const rules = tutorialBlock("wai");
    for (const line of rules.split("\n")) {
      // The editor has closed the test's brace by itself.
      if (line === "}") break;
      await keyboard.type(line.trim(), { delay: 10 });
      await keyboard.press("Enter");
    }
    const lines = (text: string) => text.split("\n").map((it) => it.trim()).filter(Boolean);
    const typed = await saved("cart.wai", "expect revoked");
    assert.deepEqual(lines(typed), ["const GRIP = 5 mN", ...lines(rules)]);
    await command("Run All Tests");
    await see(".notification-list-item", "Tests: 1 passed, 0 failed");
  });

  await step("a replay", async () => {
    await command("Replay a Recording");
    await pick("drive.csv");
    await see(".notification-list-item", "drive.csv: 6 events, found 1 violated");
    await command("Clear All Notifications");
    await page.locator(".squiggly-warning").first().waitFor();
    await page.locator(".view-line span span", { hasText: "can_stop" }).first().hover();
    await see(".monaco-hover", "drive revoked by can_stop");
    await keyboard.press("Escape");
  });

  await step("a rename", async () => {
    await page.locator(".view-line span span", { hasText: "MARGIN" }).first().click();
    await keyboard.press("F2");
    await page.locator("input.rename-input").fill("ROOM");
    await keyboard.press("Enter");
    await see(".view-line", /const\sROOM/);
    assert.equal(await saved("aisle.wai", "ROOM"), "\ufeffuse cart.ROOM\n");
  });

  await step("a draft", async () => {
    fs.writeFileSync(inFolder("day.csv"), "time,event,voltage [V]\n0.0,pack,25\n0.5,pack,24\n");
    await command("Draft Rules from a Recording");
    await pick("day.csv");
    await see(".view-line", /event\spack/);
  });

  await step("the library is read-only", async () => {
    await keyboard.press("Control+End");
    await keyboard.insertText("use std.lidar.clearance");
    await keyboard.press("F12");
    await page.locator(".view-line", { hasText: /fn\sclearance/ }).click();
    await page.locator('.monaco-editor.focused[data-uri$="lidar.wai"]').waitFor();
    await keyboard.type("x");
    await see(".monaco-editor-overlaymessage", "read-only");
  });
});
