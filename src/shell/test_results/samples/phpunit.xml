<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="/orchard/tests" tests="3" assertions="2" errors="0" warnings="0" failures="1" skipped="1" time="0.046557">
    <testsuite name="TreesTest" file="/orchard/tests/TreesTest.php" tests="3" assertions="2" errors="0" warnings="0" failures="1" skipped="1" time="0.046557">
      <testsuite name="TreesTest::testPrunes" tests="2" assertions="2" errors="0" warnings="0" failures="1" skipped="0" time="0.040211">
        <testcase name="testPrunes with data set #0" class="TreesTest" classname="TreesTest" file="/orchard/tests/TreesTest.php" line="7" assertions="1" time="0.025905"/>
        <testcase name="testPrunes with data set #1" class="TreesTest" classname="TreesTest" file="/orchard/tests/TreesTest.php" line="7" assertions="1" time="0.014306">
          <failure type="PHPUnit\Framework\ExpectationFailedException">TreesTest::testPrunes with data set #1 (2)
Failed asserting that 2 is identical to 1.

/orchard/tests/TreesTest.php:7</failure>
        </testcase>
      </testsuite>
      <testcase name="testRests" class="TreesTest" classname="TreesTest" file="/orchard/tests/TreesTest.php" line="8" assertions="0" time="0.006346">
        <skipped/>
      </testcase>
    </testsuite>
  </testsuite>
</testsuites>
