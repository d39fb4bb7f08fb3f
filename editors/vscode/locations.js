/**
 * @param {string} source `file:line`, where the line may be unknown.
 * @returns {{file: string, line: number}} The line counts from 1.
 */
function parseLocation(source) {
  const [, file, line] = /^(.*):(\d+|\?)$/s.exec(source) ?? ["", source, ""];
  return { file, line: Number(line) || 1 };
}

/**
 * The path that has the longest tail in common with `wanted`, if any has its file name.
 * @param {string} wanted
 * @param {string[]} paths
 */
function bestMatch(wanted, paths) {
  const fromEnd = (/** @type {string} */ path) => path.split(/[\\/]/).reverse();
  /** @param {string} path */
  const shared = (path) => [...fromEnd(path), null].findIndex((part, n) => part !== fromEnd(wanted)[n]);
  return paths.filter(shared).sort((a, b) => shared(b) - shared(a) || a.length - b.length)[0];
}

module.exports = { bestMatch, parseLocation };
