package conformance

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// junit is Ginkgo's report. What we do not read is kept as it is.
type junit struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suite struct {
		junitCounts
		Properties []verbatim  `xml:"properties"`
		Cases      []junitCase `xml:"testcase"`
	} `xml:"testsuite"`
}

type junitCounts struct {
	Tests    int        `xml:"tests,attr"`
	Disabled int        `xml:"disabled,attr"`
	Skipped  int        `xml:"skipped,attr"`
	Failures int        `xml:"failures,attr"`
	Other    []xml.Attr `xml:",any,attr"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Status  string        `xml:"status,attr"`
	Time    float64       `xml:"time,attr"`
	Skipped *junitMessage `xml:"skipped"`
	Failure *junitMessage `xml:"failure"`
	Error   *junitMessage `xml:"error"`
	Other   []verbatim    `xml:",any"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

type verbatim struct {
	XMLName xml.Name
	Inner   string `xml:",innerxml"`
}

const casePrefix = "[It] "

// readJUnit gives an empty report for a file that is not there.
func readJUnit(file string) (j junit, err error) {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return j, nil
	}
	if err == nil {
		err = xml.Unmarshal(text, &j)
	}
	if err != nil {
		return j, fmt.Errorf("reading %s: %w", file, err)
	}
	return j, nil
}

// result is false for a test that was left out, or cut short.
func (j junit) result(name string) (result, bool) {
	i := slices.IndexFunc(j.Suite.Cases, func(c junitCase) bool { return c.Name == casePrefix+name })
	if i < 0 {
		return result{}, false
	}
	c := j.Suite.Cases[i]
	r := result{Name: name, Seconds: c.Time}
	switch c.Status {
	case "passed":
		r.Outcome = Passed
	case "failed", "timedout", "panicked":
		r.Outcome = Failed
		for _, m := range []*junitMessage{c.Failure, c.Error} {
			if m != nil {
				why, _, _ := strings.Cut(m.Text, "\nIn [")
				r.Cause = strings.TrimPrefix(why, "[FAILED] ")
				r.Cause = strings.ToValidUTF8(r.Cause[:min(len(r.Cause), 2000)], "")
			}
		}
	case "skipped":
		if why, byItself := strings.CutPrefix(c.Skipped.Message, "skipped - "); byItself {
			r.Outcome, r.Cause = NotRun, "the test skipped itself: "+why
		}
	}
	return r, r.Outcome != ""
}

// completeJUnit adds the results from before an interruption. The file of a run in one piece stays as Ginkgo wrote it.
func completeJUnit(file string, results map[string]result) error {
	j, err := readJUnit(file)
	if err != nil {
		return err
	}
	changed := false
	for _, name := range slices.Sorted(maps.Keys(results)) {
		r := results[name]
		if _, has := j.result(name); has || r.Outcome == NotRun {
			continue
		}
		c := junitCase{Name: casePrefix + name, Class: suiteName, Status: string(r.Outcome), Time: r.Seconds}
		if r.Outcome == Failed {
			c.Failure = &junitMessage{Type: "failed", Text: r.Cause}
		}
		j.Suite.Cases = append(slices.DeleteFunc(j.Suite.Cases, func(old junitCase) bool { return old.Name == c.Name }), c)
		changed = true
	}
	if !changed {
		return nil
	}
	byStatus := map[string]int{}
	for _, c := range j.Suite.Cases {
		byStatus[c.Status]++
	}
	j.Tests, j.Failures, j.Disabled = len(j.Suite.Cases), byStatus["failed"]+byStatus["timedout"], byStatus["skipped"]+byStatus["pending"]
	j.Suite.Tests, j.Suite.Failures, j.Suite.Skipped = j.Tests, j.Failures, byStatus["skipped"]
	text, err := xml.MarshalIndent(j, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(file, slices.Concat([]byte(xml.Header), text, []byte("\n")), 0o666)
}
