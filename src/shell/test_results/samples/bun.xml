<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="bun test" tests="5" assertions="0" failures="2" skipped="1" time="0.153622776">
  <testsuite name="trees.test.js" file="trees.test.js" tests="5" assertions="0" failures="2" skipped="1" time="0.103480672" hostname="vm" timestamp="2027-01-09T23:51:54.938Z">
    <testsuite name="trees" file="trees.test.js" line="2" tests="3" assertions="0" failures="1" skipped="1" time="0.071" hostname="vm" timestamp="2027-01-09T23:51:54.938Z">
      <testcase name="grows" classname="trees" time="0.000011" file="trees.test.js" line="3" assertions="0" />
      <testcase name="prunes" classname="trees" time="0.071281" file="trees.test.js" line="4" assertions="0">
        <failure type="AssertionError" message="1 == 2">AssertionError: 1 == 2&#10;      at trees.test.js:4:29&#10;</failure>
      </testcase>
      <testcase name="rests" classname="trees" time="0" file="trees.test.js" line="5" assertions="0">
        <skipped />
      </testcase>
    </testsuite>
    <testsuite name="hedges" file="trees.test.js" line="7" tests="2" assertions="0" failures="1" skipped="0" time="0" hostname="vm" timestamp="2027-01-09T23:51:54.938Z">
      <testsuite name="box" file="trees.test.js" line="8" tests="1" assertions="0" failures="1" skipped="0" time="0" hostname="vm" timestamp="2027-01-09T23:51:54.938Z">
        <testcase name="prunes" classname="box &gt; hedges" time="0.000439" file="trees.test.js" line="9" assertions="0">
          <failure type="AssertionError" message="1 == 2">AssertionError: 1 == 2&#10;      at trees.test.js:9:31&#10;</failure>
        </testcase>
      </testsuite>
      <testcase name="grows" classname="hedges" time="0.000026" file="trees.test.js" line="11" assertions="0" />
    </testsuite>
  </testsuite>
</testsuites>
