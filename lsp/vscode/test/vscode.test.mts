// Installs the packaged extension in code-server and uses it through Chromium. `scripts/test-editor`
// runs this in a network namespace that holds only loopback.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { test, type TestContext } from "node:test";
import { chromium, type Page } from "playwright-core";

const TARGET = path.resolve("../../target");
const WAI = process.env.WAI ?? path.join(TARGET, "debug/wai");

const APPEARANCE = {
  "workbench.colorTheme": "Default Dark Modern",
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "editor.fontFamily": "DejaVu Sans Mono",
  "editor.hover.above": false,
  "editor.scrollBeyondLastLine": false,
};

function writeSettings(folder: string, settings: object): void {
  fs.mkdirSync(folder, { recursive: true });
  fs.writeFileSync(path.join(folder, "settings.json"), JSON.stringify(settings));
}

/** Starts code-server with the extension installed, and gives its address. */
async function startServer(t: TestContext, home: string): Promise<string> {
  const env = { ...process.env, HOME: home, EXTENSIONS_GALLERY: "{}" };
  const folders = ["--user-data-dir", home, "--extensions-dir", path.join(home, "extensions")];
  execFileSync("code-server", [...folders, "--install-extension", "wai.vsix"], { env });
  const flags = ["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"];
  const options = [...folders, ...flags, "--auth", "none", "--bind-addr", "127.0.0.1:0"];
  const server = spawn("code-server", options, { env, detached: true, stdio: "pipe" });
  t.after(async () => {
    if (server.pid) process.kill(-server.pid, "SIGKILL");
    await once(server, "exit");
    fs.rmSync(home, { recursive: true, maxRetries: 5 });
  });
  server.stderr.resume();
  for await (const line of createInterface(server.stdout)) {
    const address = /http:\/\/127\.0\.0\.1:\d+/.exec(line);
    if (address) {
      server.stdout.resume();
      return address[0];
    }
  }
  throw new Error("code-server did not start");
}

async function openRules(t: TestContext, home: string): Promise<Page> {
  const folder = path.join(home, "robot");
  fs.cpSync("test/rules.wai", path.join(folder, "rules.wai"));
  const address = await startServer(t, home);
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
  t.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1100, height: 680 } });
  page.setDefaultTimeout(60_000);
  await page.goto(`${address}/?folder=${folder}`);
  await page.getByRole("treeitem", { name: "rules.wai" }).dblclick();
  await page.locator(".view-line", { hasText: "top_speed" }).waitFor();
  await page.keyboard.press("Control+B");
  return page;
}

await test("the extension works in VS Code", { timeout: 600_000 }, async (t) => {
  assert.deepEqual(Object.keys(os.networkInterfaces()), ["lo"], "run scripts/test-editor");
  const home = fs.mkdtempSync(path.join(os.tmpdir(), "wai-vscode-"));
  const setPath = (wai: string) => {
    writeSettings(path.join(home, "robot/.vscode"), { "wai.path": wai });
  };
  writeSettings(path.join(home, "User"), APPEARANCE);
  setPath(path.join(home, "absent"));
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
    await page.locator(".quick-input-list .monaco-list-row", { hasText: title }).first().click();
  };
  const squiggle = page.locator(".squiggly-error");

  await step("a missing command", async () => {
    await see(".notification-list-item", "Cannot find the wai command");
    setPath(WAI);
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
    await keyboard.press("Control+.");
    await see(".action-widget .monaco-list-row", "Insert the witness as a test");
    await keyboard.press("Enter");
    await see(".view-line", /test\s"dilemma/);
    await command("Run All Tests");
    await see(".notification-list-item", "Tests: 2 passed, 0 failed");
  });
});
