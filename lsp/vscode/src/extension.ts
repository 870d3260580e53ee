import { execFile } from "node:child_process";
import { promisify } from "node:util";
import * as vscode from "vscode";
import { type ExecuteCommandSignature, LanguageClient } from "vscode-languageclient/node";

const VERSION_TIMEOUT_MS = 30_000;

let client: LanguageClient | undefined;
/** Restarts wait for each other, so that two servers never run. */
let restarting = Promise.resolve();

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const outputChannel = vscode.window.createOutputChannel("wai");
  const restart = () => (restarting = restarting.then(() => start(outputChannel)));
  context.subscriptions.push(
    outputChannel,
    vscode.commands.registerCommand("wai.restart", restart),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("wai")) await restart();
    }),
  );
  await restart();
}

export async function deactivate(): Promise<void> {
  const running = client;
  client = undefined;
  if (running?.isRunning()) await running.dispose();
}

async function start(outputChannel: vscode.OutputChannel): Promise<void> {
  const settings = vscode.workspace.getConfiguration("wai");
  const command = settings.get("path", "wai");
  const cwd = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
  try {
    await deactivate();
    await promisify(execFile)(command, ["--version"], { cwd, timeout: VERSION_TIMEOUT_MS });
    client = new LanguageClient(
      "wai",
      { command, args: ["lsp"], options: { cwd } },
      {
        documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "wai" })),
        initializationOptions: { verifyOnEdit: settings.get("verifyOnEdit", true) },
        middleware: { executeCommand },
        outputChannel,
      },
    );
    await client.start();
  } catch (error) {
    void explainFailure(command, error as NodeJS.ErrnoException);
  }
}

async function explainFailure(command: string, error: NodeJS.ErrnoException): Promise<void> {
  const problem =
    error.code === "ENOENT"
      ? `Cannot find the wai command "${command}".`
      : `Cannot run "${command}": ${error.message}.`;
  const advice = 'Install it with "cargo install --path cli" in its source folder, or set wai.path.';
  if (await vscode.window.showErrorMessage(`${problem} ${advice}`, "Open Settings")) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "wai.path");
  }
}

/** The palette gives a command no document, and a replay needs a recording. */
async function executeCommand(
  command: string,
  given: unknown[],
  next: ExecuteCommandSignature,
): Promise<unknown> {
  const active = vscode.window.activeTextEditor?.document.uri.toString();
  const all = given.length > 0 ? given : [active];
  if (command === "wai.replay" && all.length === 1) {
    const title = "Replay a recording: JSON Lines, CSV, MCAP or rosbag2";
    const [recording] = (await vscode.window.showOpenDialog({ title })) ?? [];
    if (!recording) return undefined;
    all.push(recording.fsPath);
  }
  return next(command, all);
}
