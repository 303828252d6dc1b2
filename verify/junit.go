package verify

import (
	"encoding/xml"
	"fmt"
	"io"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Claim   string `xml:",chardata"`
}

// WriteJUnit writes a test case for each row. A proof that fails on stock, as it should, is a case that passes.
func WriteJUnit(w io.Writer, rows []Row) error {
	suite := junitSuite{Name: "kubecarry verify", Tests: len(rows)}
	for _, row := range rows {
		test := junitCase{
			Name:   row.Scenario,
			Class:  string(row.Kind),
			Time:   fmt.Sprintf("%.3f", row.Stock.Seconds+row.Patched.Seconds),
			Output: fmt.Sprintf("stock: %s; patched: %s", row.Stock, row.Patched),
		}
		if row.Logs != "" {
			test.Output += "; logs: " + row.Logs
		}
		switch verdict, problem := row.Judge(); verdict {
		case Failed:
			test.Failure = &junitProblem{problem, row.Claim}
			suite.Failures++
		case Unproven:
			test.Skipped = &junitProblem{Message: problem}
		case Error:
			test.Error = &junitProblem{problem, row.Claim}
			suite.Errors++
		}
		suite.Cases = append(suite.Cases, test)
	}
	document, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, document)
	return err
}
