import * as vscode from "vscode";
import { type ExecuteCommandSignature, LanguageClient } from "vscode-languageclient/node";
import { explainFailure, findCommand, workingFolder } from "./command";
import { chooseRecording, draftRules } from "./recordings";

/** How often to look for a command that is missing. */
const RETRY_MS = 3_000;

let client: LanguageClient | undefined;
let retry: NodeJS.Timeout | undefined;
/** Restarts wait for each other, so that two servers never run. */
let restarting = Promise.resolve();

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const outputChannel = vscode.window.createOutputChannel("wai");
  const restart = (isRetry = false): Promise<void> =>
    (restarting = restarting
      .then(() => start(outputChannel))
      .catch((failure: unknown) => {
        const error = failure as NodeJS.ErrnoException;
        if (error.code === "ENOENT") retry = setTimeout(() => void restart(true), RETRY_MS);
        if (error.code !== "ENOENT" || !isRetry) void explainFailure(error);
      }));
  context.subscriptions.push(
    outputChannel,
    vscode.commands.registerCommand("wai.restart", () => restart()),
    vscode.commands.registerCommand("wai.init", draftRules),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("wai")) await restart();
    }),
  );
  await restart();
}

export async function deactivate(): Promise<void> {
  clearTimeout(retry);
  const running = client;
  client = undefined;
  if (running?.isRunning()) await running.dispose();
}

async function start(outputChannel: vscode.OutputChannel): Promise<void> {
  await deactivate();
  const verifyOnEdit = vscode.workspace.getConfiguration("wai").get("verifyOnEdit", true);
  client = new LanguageClient(
    "wai",
    { command: await findCommand(), args: ["lsp"], options: { cwd: workingFolder() } },
    {
      documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "wai" })),
      initializationOptions: { verifyOnEdit },
      middleware: { executeCommand },
      outputChannel,
    },
  );
  await client.start();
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
    const recording = await chooseRecording("Replay a recording");
    if (!recording) return undefined;
    all.push(recording);
  }
  return next(command, all);
}
