const path = require("node:path");
const vscode = require("vscode");
const { NotFound, candidates, renderDump } = require("./irlens.js");
const { bestMatch, parseLocation } = require("./locations.js");

const TITLE = "IR Pass Trace";

/** @param {vscode.ExtensionContext} context */
exports.activate = (context) => {
  context.subscriptions.push(vscode.commands.registerCommand("irlens.view", view));
};

/** @param {vscode.Uri | undefined} clicked Undefined when the command comes from the palette. */
async function view(clicked) {
  const dump = clicked ?? (await vscode.window.showOpenDialog({ canSelectFolders: true, canSelectFiles: false }))?.[0];
  if (!dump) return;
  const name = path.basename(dump.fsPath);
  const stop = new AbortController();
  const progress = { location: vscode.ProgressLocation.Notification, title: `Reading ${name}`, cancellable: true };
  try {
    const html = await vscode.window.withProgress(progress, async (_, cancellation) => {
      cancellation.onCancellationRequested(() => stop.abort());
      return renderDump(await commandsFor(dump), dump.fsPath, stop.signal);
    });
    const options = { enableScripts: true, retainContextWhenHidden: true, localResourceRoots: [] };
    const panel = vscode.window.createWebviewPanel("irlens", `${TITLE}: ${name}`, vscode.ViewColumn.Active, options);
    panel.webview.onDidReceiveMessage((message) => openSource(String(message.open)));
    panel.webview.html = html;
  } catch (error) {
    if (!stop.signal.aborted) await complain(error);
  }
}

/** @param {vscode.Uri} dump */
async function commandsFor(dump) {
  const python = await vscode.extensions.getExtension("ms-python.python")?.activate();
  const selected = python?.environments?.getActiveEnvironmentPath(dump);
  const environment = selected && (await python.environments.resolveEnvironment(selected));
  return candidates({
    setting: vscode.workspace.getConfiguration("irlens", dump).get("path", ""),
    python: environment?.executable.uri?.fsPath,
    workspace: vscode.workspace.getWorkspaceFolder(dump)?.uri.fsPath ?? path.dirname(dump.fsPath),
  });
}

/** @param {unknown} error */
async function complain(error) {
  const message = plain(error instanceof Error ? error.message : String(error));
  const actions = error instanceof NotFound ? ["Open Settings"] : [];
  if (await vscode.window.showErrorMessage(message, ...actions)) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "irlens.path");
  }
}

/** A notification turns `[text](command:...)` into a link, and a dump's text must stay text. @param {string} text */
const plain = (text) => text.replaceAll("](", "] (");

/** @param {string} source `file:line` */
async function openSource(source) {
  const { file, line } = parseLocation(source);
  const uri = await findSource(file);
  if (!uri) {
    await vscode.window.showWarningMessage(
      plain(`${file} is not on this machine, nor under that name in the workspace.`),
    );
    return;
  }
  const selection = new vscode.Range(line - 1, 0, line - 1, 0);
  await vscode.window.showTextDocument(uri, { selection });
}

/** A dump from another machine has that machine's paths. @param {string} file */
async function findSource(file) {
  const exact = vscode.Uri.file(file);
  const isFile = (/** @type {vscode.FileStat} */ stat) => Boolean(stat.type & vscode.FileType.File);
  if (path.isAbsolute(file) && (await vscode.workspace.fs.stat(exact).then(isFile, () => false))) return exact;
  const found = await vscode.workspace.findFiles(`**/${path.win32.basename(file).replace(/[[\]{}*]/g, "?")}`);
  const best = bestMatch(
    file,
    found.map((uri) => uri.fsPath),
  );
  return best === undefined ? undefined : vscode.Uri.file(best);
}
