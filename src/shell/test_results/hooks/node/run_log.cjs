// Writes the results of one test run as JSON lines, which `report_directory.rs` reads.
'use strict';

// Bound at load, because tests replace the properties of `fs` and `process.env`.
const { openSync, writeSync } = require('node:fs');
const { stringify } = JSON;
const { SURETY_TEST_REPORTS, SURETY_TEST_OUTER_RUN, SURETY_TEST_SELECTION } = process.env;

/** Whether a test started this process. Such a run records only that it exists. */
const isNested = SURETY_TEST_OUTER_RUN !== undefined;

/** Makes each run in a child process a nested run. */
function markOuterRun() {
  process.env.SURETY_TEST_OUTER_RUN = String(process.pid);
}

/** Returns a function that writes a record to a new file. */
function openLog() {
  let descriptor;
  return (record) => {
    try {
      descriptor ??= openSync(`${SURETY_TEST_REPORTS}/${process.pid}-${process.hrtime.bigint()}.jsonl`, 'wx', 0o600);
      writeSync(descriptor, `${stringify(record)}\n`);
    } catch {
      // Without its `end` record, the run is reported as incomplete.
      descriptor = -1;
    }
  };
}

class RunLog {
  #writeRecord = openLog();

  constructor(runner) {
    this.#writeRecord(isNested ? { nested: runner } : { start: runner });
    if (isNested) this.#writeRecord = () => {};
  }

  /** `titles` has the enclosing suites and then the test, hook or suite. It is empty for the file itself. */
  addCase(file, titles, status, isTest = true) {
    const parts = titles.map((title) => String(title).toWellFormed?.() ?? String(title));
    const origin = file ? { file } : 'unknown';
    const name = (isTest && parts.at(-1)) || '';
    this.#writeRecord({ case: { origin, title: parts.join(' > '), name, status } });
  }

  end(completion) {
    this.#writeRecord({ end: completion });
  }
}

/** The tests to run: maps the end of a file's path to test names, or to null for all tests. */
class Selection {
  #entries = Object.entries(JSON.parse(SURETY_TEST_SELECTION));

  /** Whether the test `name` in `path` is selected. Without `name`, whether any test is. */
  includes(path, name) {
    const includesName = (names) => name === undefined || names === null || names.includes(name);
    return this.#findEntries(path).some(([, names]) => includesName(names));
  }

  /** Returns a pattern for the end of the selected names in `path` or in any file, or undefined for all tests. */
  buildNamePattern(path) {
    const names = (path ? this.#findEntries(path) : this.#entries).flatMap(([, names]) => names);
    if (names.includes(null)) return undefined;
    return `(?:${names.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|')})$`;
  }

  #findEntries(path) {
    return this.#entries.filter(([file]) => `/${path}`.endsWith(`/${file}`));
  }
}

const selection = SURETY_TEST_SELECTION && !isNested ? new Selection() : undefined;

module.exports = { RunLog, isNested, markOuterRun, openLog, selection };
