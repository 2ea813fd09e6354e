// Attaches Surety's result recorder if this process is a test runner. Every Node.js process of a
// command loads this file, and any other program is left unmodified.
'use strict';

const RECORDERS = [
  [/\/(jest(\.js)?|(react-scripts|craco(\/dist)?)\/scripts\/test(\.js)?)$/, './jest.cjs'],
  [/\/vitest(\.mjs)?$/, './vitest.cjs'],
  [/\/(_?mocha(\.js)?|mocha\/lib\/cli\/cli\.c?js)$/, './mocha.cjs'],
  [/(test|spec)[^/]*(\/[^/]+)?$/, './node_test.cjs'],
];
const IS_ATTACHED = Symbol.for('surety.isRecorderAttached');

if (process.env.SURETY_TEST_REPORTS && !process[IS_ATTACHED]) {
  Object.defineProperty(process, IS_ATTACHED, { value: true });
  try {
    const isNodeTest = process.execArgv.includes('--test') || process.env.NODE_TEST_CONTEXT;
    const script = process.argv[1] || '';
    const match = RECORDERS.find(([pattern]) => pattern.test(script));
    const recorder = isNodeTest ? './node_test.cjs' : match && match[1];
    if (recorder && require('worker_threads').isMainThread) require(recorder).attach();
  } catch {
    // The runner must still work. Surety then reads its console output.
  }
}
