package script

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/kubecarry/kubecarry/verify/scenario"
)

const header = "#!/bin/sh\n# Kind: proof\n# Claim: it holds\n"

func kitWith(files ...string) fstest.MapFS {
	kit := fstest.MapFS{}
	for pair := range slices.Chunk(files, 2) {
		kit[Folder+"/"+pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return kit
}

func TestAScriptIsTheSameHoweverItWasSaved(t *testing.T) {
	all, err := Load(kitWith("a", header, "b.sh", "\uFEFF"+strings.ReplaceAll(header, "\n", "\r\n"), "c", header+"true\n", "README.md", "", "a~", "", ".a.swp", ""), nil)
	if err != nil || len(all) != 3 {
		t.Fatalf("%d scenarios: %v", len(all), err)
	}
	if a, b := all[0], all[1]; b.Name != "b" || b.Kind != scenario.Proof || b.Claim != "it holds" || a.SHA256 != b.SHA256 || a.SHA256 == all[2].SHA256 {
		t.Errorf("got %+v", all)
	}
}

func TestTheHeaderDescribesThePlane(t *testing.T) {
	s, err := read(kitWith("a", "#!/usr/bin/env node\n\n// KIND: Guard\n//claim : x: y\n// Note: none\n// Controllers: job-controller, ttl-controller\n// APIServers: 3\ngo()\n// Kind: proof\n"), Folder+"/a")
	if err != nil || s.kind != scenario.Guard || s.claim != "x: y" || s.plane.APIServers != 3 ||
		strings.Join(s.plane.Controllers, " ") != "job-controller resourcequota-controller ttl-controller" {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestWhatIsNoScenarioIsRefusedAndNotPassedOver(t *testing.T) {
	for want, files := range map[string][]string{
		"does not start with":       {"a", "# Kind: proof\n# Claim: x\n"},
		"lack Kind: or Claim:":      {"a", "#!/bin/sh\nset -e\n# Kind: proof\n# Claim: x\n"},
		"write proof or guard":      {"a", "#!/bin/sh\n# Kind: comparison\n"},
		"did you mean Controllers:": {"a", header + "# Controller: job-controller\n"},
		"Kind: twice":               {"a", header + "# Kind: guard\n"},
		"write 1, 2 or 3":           {"a", header + "# APIServers: 4\n"},
		`has "--v=9"`:               {"a", header + "# Controllers: --v=9\n"},
		"the name Ours is taken":    {"Ours", header},
		"the name a is taken":       {"a.py", header, "a.sh", header},
		"63 letters":                {"a b", header},
		"it is not a file":          {"folder/a", header},
		"larger than the limit":     {"a", header + strings.Repeat("\n", limitMiB<<20)},
	} {
		if _, err := Load(kitWith(files...), []string{"ours"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func execute(ctx context.Context, t *testing.T, text string) (scenario.Result, error) {
	t.Helper()
	s, err := read(kitWith("a", text), Folder+"/a")
	kubectl := filepath.Join(t.TempDir(), "tool")
	if err != nil || os.Symlink("/bin/cat", kubectl) != nil {
		t.Fatal(err)
	}
	return s.execute(ctx, []byte("the plane"), kubectl, filepath.Join(t.TempDir(), "patched"))
}

func TestOnlyExitOneIsAFailure(t *testing.T) {
	t.Setenv("SECRET", "a token")
	for body, want := range map[string]scenario.Result{
		"echo first; echo ' last '; echo; echo noise >&2": {Passed: true, Measured: "last"},
		"echo 3 lost; exit 1":                             {Measured: "3 lost"},
		`kubectl "$KUBECONFIG"`:                           {Passed: true, Measured: "the plane"},
		`echo "[$SECRET]"`:                                {Passed: true, Measured: "[]"},
		"sleep 600 & echo done":                           {Passed: true, Measured: "done"},
		"yes | head -c 9000000 | tr -d '\\n'":             {Passed: true, Measured: strings.Repeat("y", 200)},
	} {
		if got, err := execute(t.Context(), t, header+body); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", body, got, err)
		}
	}
	for text, want := range map[string]string{
		header + "echo no quota >&2; exit 2":             "exit status 2: no quota",
		header + "kill -9 $$":                            "signal: killed",
		strings.Replace(header, "/sh", "/missing-sh", 1): "cannot start",
	} {
		if _, err := execute(t.Context(), t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTheWorkedExampleLoads(t *testing.T) {
	if all, err := Load(os.DirFS("../../../../examples/own-patch"), nil); err != nil || len(all) != 1 || all[0].Kind != scenario.Proof {
		t.Errorf("got %+v, %v", all, err)
	}
}
