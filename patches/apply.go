package patches

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"syscall"

	"github.com/kubecarry/kubecarry/internal/child"
	"github.com/kubecarry/kubecarry/internal/git"
	"github.com/kubecarry/kubecarry/upstream"
)

// Applied is a work tree with a series on top. With an empty series it is stock.
type Applied struct {
	*upstream.Tree
	Series Series
	Commit string
}

// ConflictError says where a patch does not fit.
type ConflictError struct {
	Patch   Patch
	Version string   // of the source
	Places  []string // "file:line: conflict", or git's words for a file that is missing or in the way
	Tree    string   // holds the source with the earlier patches applied
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("%s does not apply to %s:\n  %s\n"+
		"Rewrite it, or put a variant of %s in a folder named for the release beside the series file.\n"+
		"The source, with the patches before this one, is in %s",
		e.Patch.File, e.Version, strings.Join(e.Places, "\n  "), path.Base(e.Patch.File), e.Tree)
}

// Apply commits each patch on top of stock, and leaves the tree's files at the result.
func Apply(ctx context.Context, tree *upstream.Tree, series Series) (Applied, error) {
	// Commits are made in an index of their own, so only files that differ from the last build are written.
	repo := tree.Repo
	repo.Index = repo.Path("apply-index")
	if _, err := repo.Run(ctx, nil, "read-tree", tree.Stock); err != nil {
		return Applied{}, err
	}
	head := tree.Stock
	for _, p := range series {
		if _, err := repo.Run(ctx, p.text, "apply", "--cached", "--whitespace=nowarn"); err != nil {
			var refusal *child.Error
			if ctx.Err() != nil || errors.Is(err, syscall.ENOSPC) || !errors.As(err, &refusal) {
				return Applied{}, err
			}
			conflict := &ConflictError{Patch: p, Version: tree.Source.Version, Places: places(refusal.Stderr), Tree: tree.Dir}
			return Applied{}, errors.Join(conflict, tree.Switch(ctx, head))
		}
		next, err := commit(ctx, repo, head, p)
		if err != nil {
			return Applied{}, err
		}
		head = next
	}
	return Applied{Tree: tree, Series: series, Commit: head}, tree.Switch(ctx, head)
}

func commit(ctx context.Context, repo git.Repo, parent string, p Patch) (string, error) {
	before, err := repo.Run(ctx, nil, "rev-parse", parent+"^{tree}")
	if err != nil {
		return "", err
	}
	after, err := repo.Run(ctx, nil, "write-tree")
	if err != nil {
		return "", err
	}
	if after == before {
		return "", fmt.Errorf("%s changes nothing\nRemove it from the series.", p.File)
	}
	message := strings.TrimSpace(p.Subject+"\n\n"+p.body) + "\n"
	return repo.Run(ctx, []byte(message), "commit-tree", "-p", parent, after)
}

var failedHunk = regexp.MustCompile(`^patch failed: (.*)`)

func places(complaints string) []string {
	var found []string
	for line := range strings.SplitSeq(complaints, "\n") {
		line = strings.TrimPrefix(line, "error: ")
		if !strings.HasSuffix(line, ": patch does not apply") { // repeats the line before it
			line = strings.Replace(line, " in index", "", 1)
			found = append(found, failedHunk.ReplaceAllString(line, "$1: conflict"))
		}
	}
	return found
}
