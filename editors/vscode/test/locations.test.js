const assert = require("node:assert/strict");
const { test } = require("node:test");
const { bestMatch, parseLocation } = require("../locations.js");

test("a location splits at its last colon", () => {
  assert.deepEqual(parseLocation("C:\\src\\model.py:42"), { file: "C:\\src\\model.py", line: 42 });
});

test("an unknown line is the first", () => {
  assert.deepEqual(parseLocation("model.py:?"), { file: "model.py", line: 1 });
});

test("a path from another machine matches the file with the longest common tail", () => {
  const here = ["/project/model.py", "/project/vision/model.py", "/project/text/model.py"];
  assert.equal(bestMatch("/cluster/job/text/model.py", here), "/project/text/model.py");
  assert.equal(bestMatch("/cluster/job/train.py", here), undefined);
});
