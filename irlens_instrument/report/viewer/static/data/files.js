// The user's files that a compile names, as sources.py stores them.

/** @import { Compile } from "./report.js" */

/**
 * @typedef {object} SourceFile
 * @property {string} path
 * @property {number[]} lines Those that the IR names, from 1.
 * @property {"left out" | "checked" | "unchecked" | "changed" | "missing" | "installed"} state
 * @property {number | null} text
 *
 * @typedef {{file: SourceFile, line: number, source: string}} SourceLine `source` has the file's whole path.
 */

/**
 * Either may be the tail of the other's path, as for `Query.names_source`.
 * @param {string} one
 * @param {string} other
 */
export function isSamePlace(one, other) {
  const [shorter, longer] = one.length < other.length ? [one, other] : [other, one];
  return shorter !== "" && (longer === shorter || longer.endsWith(`/${shorter}`) || longer.endsWith(`\\${shorter}`));
}

/**
 * Of files with the same name, one in which the IR names that line is meant.
 * @param {Compile} compile
 * @param {string} source `file:line`
 * @returns {SourceLine | undefined}
 */
export function findLine({ files }, source) {
  const [, path = "", number] = /^(?:\.\/)?(.+):([1-9]\d{0,8})$/s.exec(source) ?? [];
  const line = Number(number);
  const fitting = files.filter((file) => isSamePlace(file.path, path));
  const file =
    fitting.find((own) => own.path === path) ?? fitting.find((own) => own.lines.includes(line)) ?? fitting[0];
  return file && { file, line, source: `${file.path}:${line}` };
}
