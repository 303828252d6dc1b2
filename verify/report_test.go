package verify

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubecarry/kubecarry/verify/scenario"
)

func TestJudge(t *testing.T) {
	pass, fail, broken, skipped := Outcome{Passed: true}, Outcome{}, Outcome{Error: "etcd died"}, Outcome{Skipped: true}
	for _, test := range []struct {
		kind           scenario.Kind
		stock, patched Outcome
		verdict        Verdict
		problem        string
	}{
		{scenario.Proof, fail, pass, OK, ""},
		{scenario.Proof, pass, pass, Failed, "this patch may no longer be needed"},
		{scenario.Proof, fail, fail, Failed, "not fixed"},
		{scenario.Proof, pass, fail, Failed, "fails on patched"},
		{scenario.Proof, broken, pass, Error, "could not run on stock: etcd died"},
		{scenario.Proof, fail, broken, Error, "could not run on patched"},
		{scenario.Proof, skipped, pass, OK, ""},
		{scenario.Proof, skipped, skipped, Error, "neither side"},
		{scenario.Guard, pass, pass, OK, ""},
		{scenario.Guard, pass, fail, Failed, "a patch may have broken it"},
		{scenario.Guard, fail, pass, Failed, "fails on stock"},
		{scenario.Guard, fail, fail, Failed, "on stock and on patched"},
	} {
		row := Row{Kind: test.kind, Stock: test.stock, Patched: test.patched}
		verdict, problem := row.Judge()
		if verdict != test.verdict || !strings.Contains(problem, test.problem) || (problem == "") != (verdict == OK) {
			t.Errorf("%s, %s on stock, %s on patched: got %s, %q", test.kind, test.stock, test.patched, verdict, problem)
		}
	}
}

var sample = []Row{
	{
		Scenario: "burst", Kind: scenario.Proof,
		Stock: Outcome{Measured: "40 of 500 lost"}, Patched: Outcome{Passed: true, Measured: "0 of 500 lost"},
	},
	{
		Scenario: "stale", Kind: scenario.Proof, Claim: "a < b & c", Logs: "/logs",
		Stock: Outcome{Passed: true, Measured: "two\tlines\nhere"}, Patched: Outcome{Passed: true},
	},
	{
		Scenario: "limit", Kind: scenario.Guard, Logs: "/logs",
		Stock: Outcome{Error: "etcd died"}, Patched: Outcome{Skipped: true},
	},
}

func TestWriteTable(t *testing.T) {
	var got strings.Builder
	if err := WriteTable(&got, sample); err != nil {
		t.Fatal(err)
	}
	want := `SCENARIO  KIND   STOCK                 PATCHED
burst     proof  FAIL  40 of 500 lost  ok    0 of 500 lost
stale     proof  ok    two lines here  ok
limit     guard  ERROR could not run   skipped

stale: the proof passes on stock: this patch may no longer be needed
  claim: a < b & c
limit: could not run on stock: etcd died
Logs are in /logs
1 of 3 checks passed. A proof must fail on stock and pass on patched, and a guard must pass on both.
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestWriteJSON(t *testing.T) {
	var text bytes.Buffer
	if err := WriteJSON(&text, sample); err != nil {
		t.Fatal(err)
	}
	var got []map[string]any
	if err := json.Unmarshal(text.Bytes(), &got); err != nil {
		t.Fatal(err)
	}
	want := map[string]any{
		"scenario": "burst", "kind": "proof", "verdict": "ok",
		"stock":   map[string]any{"passed": false, "measured": "40 of 500 lost", "seconds": 0.0},
		"patched": map[string]any{"passed": true, "measured": "0 of 500 lost", "seconds": 0.0},
	}
	if diff := cmp.Diff(want, got[0]); diff != "" {
		t.Error(diff)
	}
	if got[1]["verdict"] != "failed" || got[2]["verdict"] != "error" {
		t.Errorf("got %v", got[1:])
	}
}

func TestWriteJUnit(t *testing.T) {
	var text bytes.Buffer
	if err := WriteJUnit(&text, sample); err != nil {
		t.Fatal(err)
	}
	var got struct {
		Suite junitSuite `xml:"testsuite"`
	}
	if err := xml.Unmarshal(text.Bytes(), &got); err != nil {
		t.Fatal(err)
	}
	suite := got.Suite
	if suite.Tests != 3 || suite.Failures != 1 || suite.Errors != 1 {
		t.Fatalf("wrong counts in\n%s", &text)
	}
	if proved := suite.Cases[0]; proved.Failure != nil || !strings.Contains(proved.Output, "40 of 500 lost") {
		t.Errorf("a proof that fails on stock should be a passing case with its figures: %+v", proved)
	}
	if suite.Cases[1].Failure.Claim != "a < b & c" || !strings.Contains(suite.Cases[2].Error.Message, "etcd died") {
		t.Errorf("wrong problems in\n%s", &text)
	}
}
