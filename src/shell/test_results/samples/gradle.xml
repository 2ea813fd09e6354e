<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="orchard.TreesTest" tests="3" skipped="1" failures="1" errors="0" timestamp="2027-01-09T23:51:46.559Z" time="0.09">
  <properties/>
  <testcase name="prunes" classname="orchard.TreesTest" time="0.032">
    <failure message="java.lang.AssertionError" type="java.lang.AssertionError">java.lang.AssertionError
</failure>
  </testcase>
  <testcase name="grows" classname="orchard.TreesTest" time="0.0"/>
  <testcase name="rests" classname="orchard.TreesTest" time="0.0">
    <skipped/>
  </testcase>
  <system-out><![CDATA[]]></system-out>
  <system-err><![CDATA[]]></system-err>
</testsuite>
