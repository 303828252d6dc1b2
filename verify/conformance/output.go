package conformance

import (
	"regexp"
	"strconv"
	"strings"
)

// Ginkgo writes its reports only when it ends. Until then all that tells of a test is a block in its output:
//
//	------------------------------
//	• [FAILED] [12.345 seconds]
//	[sig-apps] Job [It] should run [Conformance] [sig-apps, Conformance]
//	...
//	  [FAILED] why
//	------------------------------
var (
	blockHeader = regexp.MustCompile(`^• (?:\[(FAILED|PANICKED|TIMEDOUT)\] )?\[([\d.]+) seconds\]$`)
	failureLine = regexp.MustCompile(`^  \[(?:FAILED|PANICKED|TIMEDOUT)\] (.*)`)
	failedNode  = regexp.MustCompile(`(?:TOP-LEVEL )?\[(?:It|(?:Just)?(?:Before|After)(?:Each|All)|DeferCleanup[^\]]*)\] `)
)

const blockEdge = "------------------------------"

// outputReader finds the results of the given tests in Ginkgo's output.
type outputReader struct {
	tests []string
	block []string
}

// read takes a line, and returns a result if the line ends one.
func (o *outputReader) read(line string) (r result, found bool) {
	if line != blockEdge {
		o.block = append(o.block, line)
		return r, false
	}
	block := o.block
	o.block = nil
	if len(block) < 2 {
		return r, false
	}
	header := blockHeader.FindStringSubmatch(block[0])
	if header == nil {
		return r, false
	}
	// Labels follow the name, and one name may begin another.
	title := failedNode.ReplaceAllString(block[1], "") + " "
	for _, name := range o.tests {
		if strings.HasPrefix(title, name+" ") && len(name) > len(r.Name) {
			r.Name = name
		}
	}
	r.Outcome = Passed
	r.Seconds, _ = strconv.ParseFloat(header[2], 64)
	if header[1] != "" {
		r.Outcome = Failed
		for _, line := range block {
			if failure := failureLine.FindStringSubmatch(line); failure != nil {
				r.Cause = failure[1]
			}
		}
	}
	return r, r.Name != ""
}
