// Choosing a recording, and drafting rules from one.

import path from "node:path";
import * as vscode from "vscode";
import { explainFailure, findCommand, run, workingFolder } from "./command";

const BAG_INDEX = "metadata.yaml";
const PATTERN = `**/{${BAG_INDEX},*.mcap,*.db3,*.bag,*.ulg,*.csv,*.tsv,*.jsonl,*.ndjson}`;
const BUILT = "**/{node_modules,target,build,install,.*}/**";
const MAX_FILES = 500;

/** A rosbag2 folder stands for the files in it. */
async function workspaceRecordings(): Promise<string[]> {
  const files = (await vscode.workspace.findFiles(PATTERN, BUILT, MAX_FILES)).map((it) => it.fsPath);
  const bags = files.filter((it) => path.basename(it) === BAG_INDEX).map((it) => path.dirname(it));
  const isInBag = (file: string) =>
    bags.includes(path.dirname(file)) && /(\.mcap|\.db3|\.yaml)$/.test(file);
  return [...bags, ...files.filter((file) => !isInBag(file))].sort();
}

/** On Linux and Windows a dialog offers either files or folders, so there is one for each. */
export async function chooseRecording(title: string): Promise<string | undefined> {
  const browse = (canSelectFolders: boolean) => async () => {
    const options = { title, canSelectFolders, canSelectFiles: !canSelectFolders };
    const chosen = (await vscode.window.showOpenDialog(options))?.[0]?.fsPath;
    return chosen && path.basename(chosen) === BAG_INDEX ? path.dirname(chosen) : chosen;
  };
  const choices = workspaceRecordings().then((all) => [
    ...all.map((recording) => ({
      label: vscode.workspace.asRelativePath(recording),
      choose: () => Promise.resolve<string | undefined>(recording),
    })),
    { label: "$(file) Another file…", choose: browse(false) },
    { label: "$(folder) Another rosbag2 folder…", choose: browse(true) },
  ]);
  return (await vscode.window.showQuickPick(choices, { title }))?.choose();
}

/** Opens what `wai init` prints as a new, unsaved file. */
export async function draftRules(): Promise<void> {
  const command = await findCommand().catch(explainFailure);
  const recording = command && (await chooseRecording("Draft rules from a recording"));
  if (!command || !recording) return;
  const title = `Drafting rules from ${path.basename(recording)}`;
  const { stdout, stderr } = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Notification, title, cancellable: true },
    (_, cancellation) => {
      const abort = new AbortController();
      cancellation.onCancellationRequested(() => {
        abort.abort();
      });
      // A recording that is cut short gives both a draft and an error.
      return run(command, ["init", recording], { cwd: workingFolder(), signal: abort.signal }).catch(
        (error: unknown) => error as { stdout: string; stderr: string },
      );
    },
  );
  if (stderr) void (stdout ? vscode.window.showWarningMessage : vscode.window.showErrorMessage)(stderr);
  if (!stdout) return;
  const draft = await vscode.workspace.openTextDocument({ language: "wai", content: stdout });
  await vscode.window.showTextDocument(draft);
}
