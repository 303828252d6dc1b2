package uses

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/git"
	"github.com/kubecarry/kubecarry/internal/gofile"
	"github.com/kubecarry/kubecarry/patches"
)

// outline hashes what the steps change of all that go list reads. Most edits to a patch leave it as it is.
func outline(steps []patches.Step) string {
	before, after := git.Files{}, git.Files{}
	for _, step := range steps {
		for name, f := range step.Changes {
			if _, seen := before[name]; !seen {
				before[name] = step.Before[name]
			}
			after[name] = f
		}
	}
	hash := sha256.New()
	for _, name := range after.Paths() {
		if is := listedPart(name, after[name]); is != listedPart(name, before[name]) {
			fmt.Fprintf(hash, "%q %q\n", name, is)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// listedPart is the part of a file that says which files a binary is compiled from.
func listedPart(name string, f *git.File) string {
	switch {
	case f == nil, strings.HasSuffix(name, "_test.go"):
		return ""
	case f.Mode != git.Regular, patches.Bookkeeping(name), name == "go.work":
		return f.Mode + string(f.Data)
	case slices.Contains([]string{".s", ".S", ".h", ".c"}, path.Ext(name)): // these have build constraints too
		return f.Mode + string(f.Data)
	case path.Ext(name) != ".go":
		return f.Mode // a pattern may embed it
	}
	return f.Mode + string(gofile.Outline(f.Data))
}
