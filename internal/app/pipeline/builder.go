package pipeline

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/internal/child"
)

// describeBuilder says, for provenance, where this build runs and which commit the kit in kitDir is at.
// What cannot be found out is left empty.
func describeBuilder(ctx context.Context, kitDir string) attest.Builder {
	var b attest.Builder
	if server, workflow := os.Getenv("GITHUB_SERVER_URL"), os.Getenv("GITHUB_WORKFLOW_REF"); server != "" && workflow != "" {
		b.ID = server + "/" + workflow
		b.Run = server + os.ExpandEnv("/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID/attempts/$GITHUB_RUN_ATTEMPT")
	}
	b.ID, b.Run = cmp.Or(os.Getenv("KUBECARRY_BUILDER_ID"), b.ID), cmp.Or(os.Getenv("KUBECARRY_BUILDER_RUN"), b.Run)
	if kitDir == "" {
		return b
	}
	// This repository is the user's, so their settings apply: line ends, and which owners are safe.
	git := func(args ...string) (string, error) {
		out, err := child.Output(child.Command(ctx, "git", append([]string{"--no-optional-locks", "-C", kitDir}, args...)...))
		return strings.TrimSpace(string(out)), err
	}
	commit, err := git("rev-parse", "--verify", "HEAD")
	if err != nil {
		return b
	}
	changes, err := git("status", "--porcelain", "--untracked-files=all", "--ignored", "--", "patches", "upstream")
	remote, _ := git("remote", "get-url", "origin") // there may be none
	b.KitCommit, b.KitModified, b.KitRepository = commit, changes != "" || err != nil, repositoryURI(remote)
	return b
}

var scpLike = regexp.MustCompile(`^([^/:]+):/?([^/].*)$`)

// repositoryURI drops the user and the token that a remote may hold. A path on this machine gives "".
func repositoryURI(remote string) string {
	if !strings.Contains(remote, "://") {
		remote = scpLike.ReplaceAllString(remote, "ssh://$1/$2")
	}
	parsed, err := url.Parse(remote)
	if err != nil || parsed.Host == "" || parsed.Scheme == "file" {
		return ""
	}
	return (&url.URL{Scheme: "git+" + strings.TrimPrefix(parsed.Scheme, "git+"), Host: parsed.Host, Path: parsed.Path}).String()
}
