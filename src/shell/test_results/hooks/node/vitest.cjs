// Records the results of Vitest, and applies a selection of tests.
'use strict';

const { registerHooks } = require('node:module');
const { RunLog, markOuterRun, selection } = require('./run_log.cjs');

const PATCH_CLASS = 'surety.patchVitest';

exports.attach = () => {
  // A `--reporter` option would replace the project's reporters, and the class that holds them is
  // not exported. A statement that is appended to its module passes it to `patchClass`.
  Object.defineProperty(process, Symbol.for(PATCH_CLASS), { value: patchClass });
  const hooks = registerHooks({
    load(url, context, nextLoad) {
      const result = nextLoad(url, context);
      const source = url.includes('/vitest/dist/') ? Buffer.from(result.source ?? '').toString() : '';
      if (!/^class Vitest \{/m.test(source)) return result;
      queueMicrotask(() => hooks.deregister());
      return { ...result, source: `${source}\n;globalThis.process[Symbol.for('${PATCH_CLASS}')](Vitest);` };
    },
  });
};

function patchClass({ prototype }) {
  const { start } = prototype;
  prototype.start = function (...args) {
    // The reporter API that `createReporter` uses exists since Vitest 3.
    if (parseInt(this.version) >= 3) {
      markOuterRun();
      this.reporters.push(createReporter(this));
      if (selection) applySelection(this);
    }
    return start.apply(this, args);
  };
}

function applySelection(vitest) {
  const { specifications } = vitest;
  const { getRelevantTestSpecifications } = specifications;
  specifications.getRelevantTestSpecifications = async (...args) => {
    const relevant = await getRelevantTestSpecifications.apply(specifications, args);
    return relevant.filter(({ moduleId }) => selection.includes(moduleId));
  };
  if (!vitest.config.testNamePattern) vitest.setGlobalTestNamePattern(selection.buildNamePattern());
  vitest.config.bail = 0;
}

function createReporter(vitest) {
  let log;
  return {
    onTestRunStart() {
      log = new RunLog('vitest');
    },
    onTestRunEnd(modules, unhandledErrors, reason) {
      for (const module of modules) addResults(log, module, module.project.name ? [module.project.name] : []);
      if (unhandledErrors.length > 0) log.addCase(undefined, ['Unhandled error'], 'failed', false);
      if (reason === 'interrupted') log.end(vitest.config.bail ? 'stopped' : 'incomplete');
      else log.end(unhandledErrors.length > 0 ? 'incomplete' : 'complete');
    },
  };
}

/** Adds the results in `suite`, which is a module or a `describe` block. */
function addResults(log, suite, titles, hasFailedAncestor = false) {
  const file = suite.moduleId ?? suite.module.moduleId;
  const hasOwnError = suite.errors().length > 0;
  if (hasOwnError) {
    const isModule = suite.type === 'module';
    log.addCase(file, isModule ? [] : titles, isModule && suite.children.size === 0 ? 'load_error' : 'failed', false);
  }
  const hasFailedHook = hasFailedAncestor || hasOwnError;
  for (const child of suite.children) {
    if (child.type === 'suite') {
      addResults(log, child, [...titles, child.name], hasFailedHook);
      continue;
    }
    const { state } = child.result();
    if (state === 'passed' || state === 'failed') {
      log.addCase(file, [...titles, child.name], state);
    } else if (selection?.includes(file, child.name) !== false) {
      // Vitest reports the tests behind a failed `beforeAll` as skipped.
      const isBlocked = hasFailedHook && child.options.mode === 'run';
      log.addCase(file, [...titles, child.name], isBlocked ? 'failed' : 'skipped');
    }
  }
}
