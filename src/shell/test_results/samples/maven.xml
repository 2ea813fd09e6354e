<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" name="orchard.TreesTest" time="0.299" tests="3" errors="0" skipped="1" failures="1">
  <properties>
  </properties>
  <testcase name="prunes" classname="orchard.TreesTest" time="0.045">
    <failure type="java.lang.AssertionError">java.lang.AssertionError
</failure>
  </testcase>
  <testcase name="grows" classname="orchard.TreesTest" time="0"/>
  <testcase name="rests" classname="orchard.TreesTest" time="0">
    <skipped/>
  </testcase>
</testsuite>