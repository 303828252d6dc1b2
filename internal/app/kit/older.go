package kit

import (
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/kubecarry/kubecarry/upstream"
)

// CopyWith is Copy, with one more release that this kit lacks. That gets the patches of the nearest release.
// The version of its Kubernetes is a full one, or a minor for its newest patch release.
func (w *Session) CopyWith(ctx context.Context, n New, version string) (New, error) {
	if err := checkNoKit(n.Dir); err != nil { // before the wait
		return n, err
	}
	releases, err := upstream.List(w.Upstream)
	if err != nil {
		return n, err
	}
	if semver.Canonical(version) != version {
		if version, err = w.newestOf(ctx, byNearness(releases, version)[0], version); err != nil {
			return n, err
		}
	}
	dir, err := os.MkdirTemp("", "kubecarry-init-")
	if err != nil {
		return n, err
	}
	defer os.RemoveAll(dir)
	if _, err := w.Copy(ctx, New{Dir: dir, Label: n.Label, Releases: releases, Empty: n.Empty, Clouds: n.Clouds}); err != nil {
		return n, err
	}
	scratch := &Session{Cache: w.Cache, Progress: w.Progress}
	if scratch.Kit, err = Open(dir); err != nil {
		return n, err
	}
	pinned, err := scratch.Pin(ctx, Move{Source: upstream.Kubernetes, Version: version})
	if err != nil {
		return n, fmt.Errorf("%w\nTo start on a patch release other than %s, give its full version with --release.", err, version)
	}
	if releases, err = upstream.List(scratch.Upstream); err != nil {
		return n, err
	}
	n.Releases, n.Rows = (&draft{releases: releases}).current(append(n.Releases, upstream.Release{Name: pinned.Release})), pinned.Rows
	return scratch.Copy(ctx, n)
}

func (w *Session) newestOf(ctx context.Context, like upstream.Release, minor string) (string, error) {
	tool, err := w.tool(ctx, like.Toolchain)
	if err != nil {
		return "", err
	}
	out, err := tool.Fetch(ctx, "/", "list", "-m", "-f", "{{.Version}}", like.Sources[0].Module+"@"+minor)
	if err != nil {
		return "", fmt.Errorf("finding the newest Kubernetes %s: %w\nCheck the number, or give a full version such as --release %s.0.", minor[1:], err, minor)
	}
	return strings.TrimSpace(string(out)), nil
}
