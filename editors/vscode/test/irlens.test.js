const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");
const { NotFound, candidates, renderDump } = require("../irlens.js");

const workspace = path.resolve("/project");

/** A command that runs `body` with `words` as its arguments. @param {string} body */
const program = (body) => [process.execPath, "-e", `const words = process.argv.slice(1); ${body}`];
const echo = program(`fs.writeFileSync(words[3], JSON.stringify(words))`);

test("the selected Python comes before PATH", () => {
  const expected = [["/env/python", "-m", "irlens"], ["irlens"]];
  assert.deepEqual(candidates({ setting: "", python: "/env/python", workspace }), expected);
});

test("the setting is the only candidate, and is relative to the workspace", () => {
  for (const setting of [".venv/bin/irlens", "${workspaceFolder}/.venv/bin/irlens"]) {
    const expected = [[path.join(workspace, ".venv/bin/irlens")]];
    assert.deepEqual(candidates({ setting, python: "/env/python", workspace }), expected);
  }
});

test("a dump's name arrives as one argument, and no file is left behind", async () => {
  const [command, dump, , page] = JSON.parse(await renderDump([echo], "/passes_dump $HOME; x"));
  assert.deepEqual([command, dump], ["view", "/passes_dump $HOME; x"]);
  assert.equal(fs.existsSync(path.dirname(page)), false);
});

test("a Python without irlens is passed over", async () => {
  const lacking = program(`console.error("python: No module named irlens"); process.exit(1)`);
  assert.match(await renderDump([lacking, echo], "dump"), /"view"/);
});

test("when nothing is irlens, the error says what was tried and what to do", async () => {
  const error = await renderDump([[path.join(workspace, "absent")]], "dump").catch((thrown) => thrown);
  assert.ok(error instanceof NotFound);
  assert.match(error.message, /absent.*irlens\.path/);
});

test("irlens's own refusal is passed on", async () => {
  const refusing = program(`console.error("irlens: a note\\nirlens: this is no dump."); process.exit(2)`);
  await assert.rejects(renderDump([refusing, echo], "dump"), { message: "irlens: this is no dump." });
});
