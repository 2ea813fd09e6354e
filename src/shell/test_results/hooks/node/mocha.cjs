// Records the results of Mocha, and applies a selection of tests.
'use strict';

const { EventEmitter } = require('node:events');
const { resolve } = require('node:path');
const { RunLog, markOuterRun, selection } = require('./run_log.cjs');

exports.attach = () => {
  // Mocha has only one reporter, so the runner is found by its first event.
  const { emit } = EventEmitter.prototype;
  let loadingFile;
  EventEmitter.prototype.emit = function (...args) {
    const [event, , file] = args;
    if (event === 'pre-require' && file) loadingFile = resolve(file);
    if (event === 'post-require') loadingFile = undefined;
    if (event === 'start' && typeof this.grepTotal === 'function') {
      EventEmitter.prototype.emit = emit;
      markOuterRun();
      if (selection) applySelection(this.suite);
      recordEvents(this);
    }
    return emit.apply(this, args);
  };
  process.once('exit', () => {
    if (loadingFile) new RunLog('mocha').addCase(loadingFile, [], 'load_error');
  });
};

function applySelection(suite) {
  suite.bail(false);
  suite.tests = suite.tests.filter((test) => selection.includes(test.file, test.title));
  suite.suites.forEach(applySelection);
}

function recordEvents(runner) {
  const log = new RunLog('mocha');
  const reportedTests = new Set();
  const isUnreported = (test) => runner._grep.test(test.fullTitle()) !== Boolean(runner._invert) && !reportedTests.has(test);
  let hasUnknownTests = false;

  const addResult = (test, status) => {
    reportedTests.add(test).add(test.retriedTest?.());
    log.addCase(test.file ?? test.parent?.file, test.titlePath(), status, test.type === 'test');
  };
  const addFailure = (runnable) => {
    addResult(runnable, 'failed');
    if (runnable.type === 'test' && runnable.file) return;
    // A failed hook aborts its suite. In parallel mode, the suite's tests are in another process.
    if (runnable.type === 'hook' && runnable.parent.eachTest) {
      runnable.parent.eachTest((test) => isUnreported(test) && addResult(test, test.isPending() ? 'skipped' : 'failed'));
    } else {
      hasUnknownTests = true;
    }
  };

  runner.on('pass', (test) => addResult(test, 'passed'));
  runner.on('pending', (test) => addResult(test, 'skipped'));
  runner.on('fail', addFailure);
  runner.once('end', () => {
    let hasRemainingTests = runner.isParallelMode?.() && runner.suite.bail() && runner.failures > 0;
    runner.suite.eachTest((test) => (hasRemainingTests ||= isUnreported(test)));
    if (hasRemainingTests && runner.failures > 0) log.end('stopped');
    else log.end(hasRemainingTests || hasUnknownTests ? 'incomplete' : 'complete');
  });
}
