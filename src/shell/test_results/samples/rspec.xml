<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="rspec" tests="3" skipped="1" failures="1" errors="0" time="0.053712" timestamp="2027-01-09T23:51:48+00:00" hostname="vm">
<properties>
<property name="seed" value="1679"/>
</properties>
<testcase classname="spec.trees_spec" name="Trees grows" file="./spec/trees_spec.rb" time="0.000273"></testcase>
<testcase classname="spec.trees_spec" name="Trees prunes" file="./spec/trees_spec.rb" time="0.050422"><failure message="
expected: 2
     got: 1

(compared using ==)
" type="RSpec::Expectations::ExpectationNotMetError">Failure/Error: it(&quot;prunes&quot;) { expect(1).to eq 2 }

  expected: 2
       got: 1

  (compared using ==)
./spec/trees_spec.rb:3:in `block (2 levels) in &lt;top (required)&gt;&apos;</failure></testcase>
<testcase classname="spec.trees_spec" name="Trees rests" file="./spec/trees_spec.rb" time="0.000021"><skipped/></testcase>
</testsuite>
