# The conformance tests that the embedded cluster cannot run. They count as not run.
# A test is named by a part of its name.
format: 1
limits: []
