// Starts code-server with the packaged extension, and opens it in Chromium.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { chromium, type Page } from "playwright-core";

export const TARGET = path.resolve("../../target");
export const WAI = process.env.WAI ?? path.join(TARGET, "debug/wai");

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

export function writeSettings(folder: string, settings: object): void {
  fs.mkdirSync(folder, { recursive: true });
  fs.writeFileSync(path.join(folder, "settings.json"), JSON.stringify(settings));
}

/** Starts code-server with the extension installed, and gives its address. */
async function startServer(t: TestContext, home: string): Promise<string> {
  const env = { ...process.env, HOME: home, XDG_CACHE_HOME: "", EXTENSIONS_GALLERY: "{}" };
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

export async function openRules(t: TestContext, home: string): Promise<Page> {
  const folder = path.join(home, "robot");
  fs.cpSync("test/rules.wai", path.join(folder, "rules.wai"));
  writeSettings(path.join(home, "User"), APPEARANCE);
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
