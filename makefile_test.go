package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestMakePassesVariablesAsText(t *testing.T) {
	out, err := exec.Command("make", "--dry-run", "--old-file=bin/kubecarry", "build", "RELEASE=1.37", `KEY=it's a; $key`, "OUT=").Output()
	if want := `--release='1.37' --key='it'\''s a; $key'`; err != nil || !strings.Contains(strings.Join(strings.Fields(string(out)), " "), want) {
		t.Errorf("make would run %s (%v), want %s in it", out, err, want)
	}
}

func TestMakeReleaseStopsAtTheFirstFailure(t *testing.T) {
	// In kubecarry's place, a command that says what it was asked and fails at conformance.
	tool := `kubecarry=sh -c 'echo "$$*"; [ $$1 != conformance ]' -`
	cmd := exec.Command("make", "-j4", "--old-file=bin/kubecarry", "release", "RELEASE=1.37", "REGISTRY=registry.example.com", "STAND_INS=1", tool)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "KUBECONFIG=production"}
	out, err := cmd.Output()
	if want := "build --release=1.37\nverify --release=1.37\nconformance --release=1.37 --stand-ins=1\n"; err == nil || string(out) != want {
		t.Errorf("make ran (%v)\n%s\nwant it to fail after\n%s", err, out, want)
	}
	if out, err := exec.Command("make", "--old-file=bin/kubecarry", "release", "REGISTRY=", tool).Output(); err == nil || strings.Contains(string(out), "build") {
		t.Errorf("with no registry make ran %s (%v)", out, err)
	}
}

func TestMakeNamesEachOfItsVariablesToKubecarry(t *testing.T) {
	text, err := os.ReadFile("Makefile")
	if err != nil {
		t.Fatal(err)
	}
	flags := regexp.MustCompile(`\(call (?:flag|typed),([a-z-]+),([A-Z_]+)\)`).FindAllStringSubmatch(string(text), -1)
	if len(flags) == 0 {
		t.Fatal("found no flags")
	}
	for _, flag := range flags {
		if pair := flag[1] + "=" + flag[2]; !slices.Contains(strings.Fields(string(text)), pair) {
			t.Errorf("the Makefile's list of variables lacks %s", pair)
		}
	}
}
