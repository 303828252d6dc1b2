package git

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Regular is the mode of a file that is neither executable nor a link.
const Regular = "100644"

// Link is the mode of a symbolic link.
const Link = "120000"

// File is a file as git stores it. A nil *File is one that does not exist.
type File struct {
	Mode string
	Data []byte
}

// Equal reports whether both are absent, or have the same mode and bytes.
func (f *File) Equal(other *File) bool {
	if f == nil || other == nil {
		return f == other
	}
	return f.Mode == other.Mode && bytes.Equal(f.Data, other.Data)
}

// Is reports whether the file's object name starts with id, as in the index line of a diff.
func (f *File) Is(id string) bool {
	return f != nil && id != "" && strings.HasPrefix(fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(f.Data), f.Data))), id)
}

// Files holds files by path. As a change to a tree, a nil one is a deletion.
type Files map[string]*File

// Paths lists the paths in order.
func (f Files) Paths() []string { return slices.Sorted(maps.Keys(f)) }

// Equal reports whether both hold the same.
func (f Files) Equal(other Files) bool { return maps.EqualFunc(f, other, (*File).Equal) }

// Entry names a stored file.
type Entry struct{ Mode, ID string }

// List gives every file of a commit, by path.
func (r Repo) List(ctx context.Context, commit string) (map[string]Entry, error) {
	out, err := r.Output(ctx, nil, "ls-tree", "-r", "-z", commit)
	entries := map[string]Entry{}
	for line := range strings.SplitSeq(string(out), "\x00") {
		if about, path, found := strings.Cut(line, "\t"); found {
			words := strings.Fields(about)
			entries[path] = Entry{Mode: words[0], ID: words[2]}
		}
	}
	return entries, err
}

// Read fetches the files with one call of git. An entry with no ID gives nil.
func (r Repo) Read(ctx context.Context, entries map[string]Entry) (Files, error) {
	files := Files{}
	var paths []string
	var request []byte
	for path, entry := range entries {
		if files[path] = nil; entry.ID != "" {
			paths, request = append(paths, path), append(request, entry.ID+"\n"...)
		}
	}
	if len(paths) == 0 {
		return files, nil
	}
	out, err := r.Output(ctx, request, "cat-file", "--batch=%(objectsize)")
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		header, rest, _ := bytes.Cut(out, []byte("\n"))
		size, err := strconv.Atoi(string(header))
		if err != nil {
			return nil, fmt.Errorf("%s cannot be read from %s: %s", path, r.Path(), header)
		}
		files[path], out = &File{Mode: entries[path].Mode, Data: rest[:size:size]}, rest[size+1:]
	}
	return files, nil
}

// Changes gives the files in which to differs from from.
func (r Repo) Changes(ctx context.Context, from, to string) (Files, error) {
	return r.ChangesIn(ctx, from, to, ":/")
}

// ChangesIn is Changes for the files that git's pathspec matches.
func (r Repo) ChangesIn(ctx context.Context, from, to, pathspec string) (Files, error) {
	out, err := r.Output(ctx, nil, "diff-tree", "-r", "-z", from, to, "--", pathspec)
	if err != nil {
		return nil, err
	}
	entries := map[string]Entry{}
	for fields := strings.Split(string(out), "\x00"); len(fields) > 1; fields = fields[2:] {
		// :OLDMODE NEWMODE OLDID NEWID STATUS, then the path
		if words := strings.Fields(fields[0]); words[4] == "D" {
			entries[fields[1]] = Entry{}
		} else {
			entries[fields[1]] = Entry{Mode: words[1], ID: words[3]}
		}
	}
	return r.Read(ctx, entries)
}

// Commit is a change to be stored.
type Commit struct {
	Author  string // "NAME <EMAIL>", if not kubecarry
	Message string
	Files   Files
}

var pathQuoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// Commit stores the commits in a row on top of parent, or of nothing for "", and returns their names.
// It uses neither the index nor the working files, so it is as quick for 200 commits as for one.
func (r Repo) Commit(ctx context.Context, parent string, commits ...Commit) ([]string, error) {
	const ref = "refs/kubecarry/last"
	script := fmt.Appendf(nil, "reset %s\n", ref)
	if parent != "" {
		script = fmt.Appendf(script, "from %s\n", parent)
	}
	for i, c := range commits {
		script = fmt.Appendf(script, "commit %[1]s\nmark :%[2]d\nauthor %[3]s %[5]d +0000\ncommitter %[4]s %[5]d +0000\ndata %[6]d\n%[7]s\n",
			ref, i+1, cmp.Or(c.Author, Identity), Identity, r.Date.Unix(), len(c.Message), c.Message)
		var written []byte // after the deletions, since a file may take the place of a folder
		for _, path := range c.Files.Paths() {
			if f := c.Files[path]; f == nil {
				script = fmt.Appendf(script, "D \"%s\"\n", pathQuoter.Replace(path))
			} else {
				written = fmt.Appendf(written, "M %s inline \"%s\"\ndata %d\n%s\n", f.Mode, pathQuoter.Replace(path), len(f.Data), f.Data)
			}
		}
		script = fmt.Appendf(script, "%s\nget-mark :%d\n", written, i+1)
	}
	out, err := r.Run(ctx, append(script, "done\n"...), "fast-import", "--quiet", "--force", "--done")
	return strings.Fields(out), err
}

// Merge joins the changes that lead from base to ours and to theirs. Where they clash it leaves conflict markers,
// with the labels of ours, base and theirs.
func (r Repo) Merge(ctx context.Context, ours, base, theirs []byte, labels [3]string) (merged []byte, clean bool, err error) {
	dir, err := os.MkdirTemp("", "kubecarry-merge-")
	if err != nil {
		return nil, false, err
	}
	defer os.RemoveAll(dir)
	args := []string{"merge-file", "--stdout", "--diff3"}
	for i, content := range [][]byte{ours, base, theirs} {
		path := filepath.Join(dir, strconv.Itoa(i))
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return nil, false, err
		}
		args = append(args, "-L", labels[i], path)
	}
	merged, err = r.Output(ctx, nil, args...)
	var exit *exec.ExitError
	if errors.As(err, &exit) && exit.ExitCode() > 0 && exit.ExitCode() < 128 { // the number of conflicts
		return merged, false, nil
	}
	return merged, err == nil, err
}
