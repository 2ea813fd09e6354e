<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="(empty)"
	tests="4"
	failures="1"
	disabled="1"
	skipped="1"
	hostname=""
	time="0"
	timestamp="2027-01-09T23:51:49"
	>
	<testcase name="grows" classname="grows" time="0.0022681" status="run">
		<properties/>
		<system-out></system-out>
	</testcase>
	<testcase name="prunes" classname="prunes" time="0.00781001" status="fail">
		<failure message="Failed"/>
		<properties/>
		<system-out></system-out>
	</testcase>
	<testcase name="rests" classname="rests" time="0" status="disabled">
		<properties/>
		<system-out>Disabled</system-out>
	</testcase>
	<testcase name="missing" classname="missing" time="0" status="notrun">
		<skipped message="Unable to find executable"/>
		<properties/>
		<system-out>Unable to find executable: nothing_here</system-out>
	</testcase>
</testsuite>
