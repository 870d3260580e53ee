// Finding the wai command.

import { execFile } from "node:child_process";
import os from "node:os";
import path from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";

const VERSION_TIMEOUT_MS = 30_000;

export const run = promisify(execFile);

export function workingFolder(): string | undefined {
  return vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
}

export function configuredCommand(): string {
  const written = vscode.workspace.getConfiguration("wai").get("path", "").trim() || "wai";
  return written.replace(/^~(?=[/\\]|$)/, os.homedir);
}

/** The command, once it has been seen to run. */
export async function findCommand(): Promise<string> {
  const works = async (command: string) => {
    await run(command, ["--version"], { cwd: workingFolder(), timeout: VERSION_TIMEOUT_MS });
    return command;
  };
  const command = configuredCommand();
  if (command !== "wai") return works(command);
  // An editor that was started before Rust was installed lacks this folder in its PATH.
  const cargo = process.env.CARGO_HOME ?? path.join(os.homedir(), ".cargo");
  return works(command).catch(() => works(path.join(cargo, "bin", "wai")));
}

export async function explainFailure(error: NodeJS.ErrnoException): Promise<void> {
  const command = configuredCommand();
  const problem =
    error.code === "ENOENT"
      ? `Cannot find the wai command "${command}".`
      : `Cannot run "${command}": ${error.message}.`;
  const advice =
    'Install it with "cargo install --locked --path cli" in its source folder, or set wai.path.';
  if (await vscode.window.showErrorMessage(`${problem} ${advice}`, "Open Settings")) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "wai.path");
  }
}
