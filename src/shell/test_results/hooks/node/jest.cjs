// Records the results of Jest, and applies a selection of tests.
'use strict';

const Module = require('node:module');
const { RunLog, markOuterRun, selection } = require('./run_log.cjs');

let log;
let completion;

exports.attach = () => {
  // A `--reporters` option would replace the project's reporters, so two exports are wrapped.
  const wrappers = new Map([['@jest/core', wrapCore], ['@jest/test-result', wrapTestResult]]);
  const load = Module._load;
  Module._load = function (request, ...args) {
    const moduleExports = load.call(this, request, ...args);
    return wrappers.get(request)?.(moduleExports) ?? moduleExports;
  };
  // With `--bail`, Jest exits before `runCLI` returns.
  process.once('exit', () => log?.end(completion));
};

const overrideExports = (moduleExports, overrides) => ({ __esModule: true, ...moduleExports, ...overrides });

function wrapCore(core) {
  return overrideExports(core, {
    async runCLI(argv, projects) {
      markOuterRun();
      if (selection) applySelection(core, argv);
      const outcome = await core.runCLI(argv, projects);
      log?.end(outcome.results.wasInterrupted || outcome.results.runExecError ? 'incomplete' : 'complete');
      log = undefined;
      return outcome;
    },
  });
}

function applySelection({ SearchSource: { prototype } }, argv) {
  const { getTestPaths } = prototype;
  prototype.getTestPaths = async function (...args) {
    const result = await getTestPaths.apply(this, args);
    return { ...result, tests: result.tests.filter((test) => selection.includes(test.path)) };
  };
  const pattern = selection.buildNamePattern();
  if (pattern) argv.testNamePattern ??= pattern;
  argv.bail = 0;
}

function wrapTestResult(testResult) {
  return overrideExports(testResult, {
    addResult(aggregate, fileResult) {
      testResult.addResult(aggregate, fileResult);
      addFileResult(fileResult);
      const hasRemainingFiles = aggregate.testResults.length < aggregate.numTotalTestSuites;
      const abortedCompletion = aggregate.numFailedTests > 0 ? 'stopped' : 'incomplete';
      completion = hasRemainingFiles ? abortedCompletion : 'complete';
    },
  });
}

function addFileResult({ testFilePath, testResults, testExecError, displayName }) {
  log ??= new RunLog('jest');
  if (testExecError) log.addCase(testFilePath, [], testResults.length > 0 ? 'failed' : 'load_error');
  const project = displayName ? [displayName.name] : [];
  for (const { ancestorTitles, title, status } of testResults) {
    const isExecuted = status === 'passed' || status === 'failed';
    if (isExecuted || selection?.includes(testFilePath, title) !== false) {
      log.addCase(testFilePath, [...project, ...ancestorTitles, title], isExecuted ? status : 'skipped');
    }
  }
}
