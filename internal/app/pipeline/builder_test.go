package pipeline

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/internal/git"
)

func TestARemoteLosesItsSecretsAndAPathIsLeftOut(t *testing.T) {
	for remote, want := range map[string]string{
		"https://user:token@example.com/ops/kit.git?token=x": "git+https://example.com/ops/kit.git",
		"git@example.com:ops/kit.git":                        "git+ssh://example.com/ops/kit.git",
		"ssh://git@example.com:2222/ops/kit":                 "git+ssh://example.com:2222/ops/kit",
		"/home/user/kit":                                     "",
		"../a:b":                                             "",
		"file:///home/user/kit":                              "",
		"":                                                   "",
	} {
		if got := repositoryURI(remote); got != want {
			t.Errorf("%q gives %q, want %q", remote, got, want)
		}
	}
}

func TestProvenanceNamesTheBuilderAndTheKitsCommit(t *testing.T) {
	for _, setting := range append(git.Shield(), "KUBECARRY_BUILDER_ID=", "KUBECARRY_BUILDER_RUN=", "GITHUB_SERVER_URL=https://example.com",
		"GITHUB_WORKFLOW_REF=ops/kit/images.yml@main", "GITHUB_REPOSITORY=ops/kit", "GITHUB_RUN_ID=7", "GITHUB_RUN_ATTEMPT=1") {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	dir := t.TempDir()
	cmd := exec.Command("sh", "-ec", `git init -q; mkdir patches; touch patches/series; git add .; git remote add origin https://example.com/ops/kit
		git -c user.name=user -c user.email=user@example.com commit -qm kit; git rev-parse HEAD`)
	cmd.Dir = dir
	commit, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	want := attest.Builder{
		ID: "https://example.com/ops/kit/images.yml@main", Run: "https://example.com/ops/kit/actions/runs/7/attempts/1",
		KitRepository: "git+https://example.com/ops/kit", KitCommit: strings.TrimSpace(string(commit)),
	}
	check := func() {
		t.Helper()
		statement, err := attest.Provenance(attest.Image{}, attest.Inputs{Builder: describeBuilder(t.Context(), dir)})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := statement.Inputs(); err != nil || got.Builder != want {
			t.Errorf("got %+v (%v), want %+v", got.Builder, err, want)
		}
	}
	check()

	if err := os.WriteFile(filepath.Join(dir, "patches", "new.patch"), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECARRY_BUILDER_ID", "https://ci.example.com")
	want.ID, want.KitModified = "https://ci.example.com", true
	check()
}
