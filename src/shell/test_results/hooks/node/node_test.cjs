// Records the results of `node --test`, and applies a selection of tests.
'use strict';

const { readFileSync } = require('node:fs');
const { resolve } = require('node:path');
const { Readable } = require('node:stream');
const { RunLog, isNested, markOuterRun, openLog, selection } = require('./run_log.cjs');

const isRunnerProcess = process.execArgv.includes('--test');
const hasOption = (name) => process.execArgv.some((argument) => argument.startsWith(name));

exports.attach = () => {
  if (process.env.NODE_TEST_CONTEXT) {
    if (process.env.SURETY_TEST_OUTER_RUN === String(process.ppid)) detectEarlyExit();
    return;
  }
  if (isRunnerProcess) {
    markOuterRun();
    if (selection && !hasOption('--test-isolation=none')) applySelection();
  }
  // A `--test-reporter` in NODE_OPTIONS would replace the default reporter or conflict with the
  // command's own. The reporters' input stream is internal, so it is found by its first event.
  const { push } = Readable.prototype;
  Readable.prototype.push = function (...args) {
    if (this.constructor.name === 'TestsStream') {
      Readable.prototype.push = push;
      markOuterRun();
      recordEvents(this);
    }
    return push.apply(this, args);
  };
};

/** In the process of a test file: `process.exit(0)` discards its remaining tests without an event. */
function detectEarlyExit() {
  let isEventLoopDrained = hasOption('--test-force-exit');
  process.once('beforeExit', () => (isEventLoopDrained = true));
  process.once('exit', (code) => {
    const usesTestModule = process.moduleLoadList.includes('NativeModule internal/test_runner/harness');
    if (code === 0 && usesTestModule && !isEventLoopDrained) openLog()({ start: 'node' });
  });
}

/** Changes the arguments of the process that the runner spawns for each file. */
function applySelection() {
  const { prototype } = require('node:child_process').ChildProcess;
  const { spawn } = prototype;
  prototype.spawn = function (options) {
    if (!options.envPairs.some((pair) => pair.startsWith('NODE_TEST_CONTEXT='))) return spawn.call(this, options);
    const [program, ...args] = options.args;
    const file = args.map((argument) => resolve(argument)).find((path) => selection.includes(path));
    if (!file) return spawn.call(this, { ...options, file: '/bin/sh', args: ['sh', '-c', ':'] });
    const pattern = !hasOption('--test-name-pattern') && selection.buildNamePattern(file);
    return spawn.call(this, pattern ? { ...options, args: [program, `--test-name-pattern=${pattern}`, ...args] } : options);
  };
}

/** Whether `file` is a script that is one test, and not a file of tests that the options excluded. */
function isPlainScript(file) {
  if (hasOption('--test-name-pattern') || selection?.includes(file) === false) return false;
  try {
    return !readFileSync(file, 'utf8').includes('node:test');
  } catch {
    return false;
  }
}

function recordEvents(stream) {
  const log = new RunLog('node');
  if (isNested) return;
  const directory = process.cwd();
  const titles = [];
  const filesWithTests = new Set();
  const finishedFiles = new Set();
  let completion = 'complete';

  /** Handles the result that the runner reports for a file that failed or has no test results. */
  const addFileResult = (file, isFailure) => {
    if (!isFailure) {
      if (!finishedFiles.has(file) && isPlainScript(file)) log.addCase(file, [], 'passed');
      return;
    }
    log.addCase(file, [], filesWithTests.has(file) ? 'failed' : 'load_error');
    if (filesWithTests.has(file) && !finishedFiles.has(file)) completion = 'incomplete';
  };
  const isFileResult = (event) => event.nesting === 0 && resolve(directory, event.name) === event.file;
  const addResult = (event, isFailure) => {
    if (isFileResult(event)) return addFileResult(event.file, isFailure);
    const isOwnFailure = isFailure && event.details.error?.failureType !== 'subtestsFailed';
    if (event.details.type === 'suite' && !isOwnFailure) return;
    const isSkipped = event.skip !== undefined || event.todo !== undefined || (event.expectFailure && !isFailure);
    const status = isSkipped ? 'skipped' : isFailure ? 'failed' : 'passed';
    log.addCase(event.entryFile ?? event.file, [...titles.slice(0, event.nesting), event.name], status);
  };

  stream.on('test:enqueue', (event) => isFileResult(event) || filesWithTests.add(event.entryFile ?? event.file));
  stream.on('test:start', (event) => (titles[event.nesting] = event.name));
  stream.on('test:pass', (event) => addResult(event, false));
  stream.on('test:fail', (event) => addResult(event, true));
  stream.on('test:summary', (event) => finishedFiles.add(event.file));
  stream.on('test:plan', (event) => {
    if (event.nesting === 0 && !(isRunnerProcess && event.file)) log.end(completion);
  });
}
