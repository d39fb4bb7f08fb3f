// Finding irlens and running it. Nothing here needs the editor.

const { execFile } = require("node:child_process");
const fs = require("node:fs/promises");
const os = require("node:os");
const path = require("node:path");
const { promisify } = require("node:util");

class NotFound extends Error {}

/**
 * The command lines to try, in order. A setting is never passed over.
 * @param {{setting: string, python: string | undefined, workspace: string}} sources
 * @returns {string[][]}
 */
function candidates({ setting, python, workspace }) {
  if (!setting) return [...(python ? [[python, "-m", "irlens"]] : []), ["irlens"]];
  const expanded = setting.replace("${workspaceFolder}", () => workspace).replace(/^~(?=[\\/])/, os.homedir);
  return [[/[\\/]/.test(expanded) ? path.resolve(workspace, expanded) : expanded]];
}

/**
 * The viewer's page for a dump, from the first command that is irlens.
 * @param {string[][]} commands
 * @param {string} dump
 * @param {AbortSignal} [signal]
 */
async function renderDump(commands, dump, signal) {
  // It is also the working directory, where `python -m` would otherwise find a workspace's own `irlens`.
  const scratch = await fs.mkdtemp(path.join(os.tmpdir(), "irlens-"));
  const page = path.join(scratch, "trace.html");
  try {
    for (const [program, ...prefix] of commands) {
      try {
        await promisify(execFile)(program, [...prefix, "view", dump, "-o", page, "--no-open"], {
          cwd: scratch,
          signal,
        });
      } catch (error) {
        const { code, stderr = "", message } = /** @type {import("node:child_process").ExecFileException} */ (error);
        if (code === "ENOENT" || code === "EACCES" || /No module named irlens/.test(stderr)) continue;
        throw new Error(stderr.trim().split("\n").at(-1) || message);
      }
      return await fs.readFile(page, "utf8");
    }
  } finally {
    await fs.rm(scratch, { recursive: true, force: true });
  }
  const tried = commands.map((command) => `"${command.join(" ")}"`).join(" and ");
  throw new NotFound(
    `irlens was not found: tried ${tried}. Select a Python environment that has it, or set irlens.path.`,
  );
}

module.exports = { NotFound, candidates, renderDump };
