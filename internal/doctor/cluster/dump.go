package cluster

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubecarry/kubecarry/internal/textfile"
)

// Dump names what was saved from a cluster.
type Dump struct {
	// Paths are files, folders and archives; "-" is Stdin.
	Paths []string
	Stdin io.Reader
	// Time is when they were saved. The default is the newest file's modification time.
	Time time.Time
	// Complete says that all of Resources were asked for, in all namespaces, so that one with no objects is empty and
	// not unknown.
	Complete bool
}

// SaveCommand saves what doctor reads of any cluster.
const SaveCommand = "kubectl get -A -o json nodes,namespaces,pods,pdb,deploy,rs,sts,ds,jobs,cronjobs,rc,quota,svc,pvc,pv,events"

const (
	readBuffer = 256 << 10
	headSize   = 4096
)

var (
	errEmpty   = errors.New("the file is empty")
	errNotText = errors.New("the file is not text: it is binary, UTF-16 without a byte-order mark, or compressed in a way that " +
		"doctor does not read (it reads gzip, tar, and a zip file that is not in a pipe)")
	errOnlyLogs = errors.New("the file has logs and no objects")

	// firstKind finds what a file that does not parse was meant to hold.
	firstKind = regexp.MustCompile(`(?m)(?:"kind":\s*"|^[- ]{0,4}kind: "?)(\w+)`)
	// objectStart is how kubectl starts JSON and YAML.
	objectStart = regexp.MustCompile(`^(\{\s*"(apiVersion|kind)"|(---\s+)?(apiVersion|kind):)`)
)

type dumpReader struct {
	ctx      context.Context
	snapshot *Snapshot
	coverage coverage
	// in and text are reused, as a bundle has thousands of small files.
	in, text *bufio.Reader
	// firstSkip is why the first file that the user named was skipped.
	firstSkip error
}

// Read reads the files. An object that is in several of them counts once, as the last has it.
func (d Dump) Read(ctx context.Context) (*Snapshot, error) { return d.read(ctx, MaxUnpacked) }

func (d Dump) read(ctx context.Context, maxUnpacked int64) (*Snapshot, error) {
	s := newSnapshot()
	r := &dumpReader{ctx: ctx, snapshot: s, in: bufio.NewReaderSize(nil, readBuffer), text: bufio.NewReaderSize(nil, headSize)}
	files := &walker{ctx: ctx, use: r.readFile, left: maxUnpacked}
	for _, path := range d.Paths {
		var err error
		if path == "-" {
			err = files.file(file{name: "standard input", in: textfile.Interruptible(ctx, d.Stdin), modified: time.Now()})
		} else {
			err = files.path(path)
		}
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
	}
	for resource := range s.unread {
		delete(s.objects, resource)
	}
	if !slices.ContainsFunc(Resources, func(r Resource) bool { return len(s.objects[r]) > 0 }) {
		cause := cmp.Or(append(s.Withheld(), r.firstSkip, errors.New("the dump has no object of a kind that doctor checks"))...)
		return nil, fmt.Errorf("%w\nSave it again with: %s", cause, SaveCommand)
	}
	if s.Complete = d.Complete; d.Complete {
		for _, r := range Resources {
			s.markRead(r)
		}
	}
	s.buildIndexes()
	if !d.Complete {
		s.Partial = r.coverage.partial(s)
	}
	if d.Time.IsZero() {
		s.dateByContent()
	} else {
		s.Time = d.Time
	}
	return s, nil
}

// readFile skips a file that holds no Kubernetes objects. A damaged one ends the run if the user named it. In a folder
// or an archive it only makes its kinds unknown.
func (r *dumpReader) readFile(f file) error {
	s := r.snapshot
	if f.in == nil {
		s.Skipped = append(s.Skipped, f.name)
		return nil
	}
	source := &watched{in: f.in}
	if filepath.Base(f.name) == "cluster_version.json" {
		// A support bundle's record of the API server's version.
		var saved struct{ Info struct{ GitVersion string } }
		if json.NewDecoder(io.LimitReader(source, readBuffer)).Decode(&saved) == nil {
			s.Version = saved.Info.GitVersion
		}
		return unreadable(f, source.err)
	}
	kinds, err := r.readText(source, f.found && !isData(f.name))
	switch {
	case source.err != nil:
		return unreadable(f, source.err)
	case err == nil:
		if f.modified.After(s.Time) {
			s.Time = f.modified
		}
	case !f.found && (len(kinds) > 0 || errors.Is(err, errEmpty) || errors.Is(err, errTooLarge)):
		return fmt.Errorf("%s: %w\nSave it again with: %s", f.name, err, SaveCommand)
	case len(kinds) > 0:
		for _, kind := range kinds {
			s.unread[kind] = fmt.Errorf("cannot read all the %s: %s: %w", kind, f.name, err)
		}
	default:
		if s.Skipped = append(s.Skipped, f.name); !f.found && r.firstSkip == nil {
			r.firstSkip = fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return nil
}

func isData(name string) bool {
	return slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz")))
}

// readText adds a file's objects to the snapshot. With an error, it returns those of doctor's kinds that the file
// seems to hold. A doubtful file is read only if it starts as kubectl's output does.
func (r *dumpReader) readText(in io.Reader, doubtful bool) (kinds []Resource, err error) {
	r.in.Reset(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	logs := &withoutLogs{in: r.in}
	r.text.Reset(logs)
	head, err := r.text.Peek(headSize)
	head = bytes.Clone(bytes.TrimSpace(head))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return kindsIn(head), err
	case bytes.IndexByte(head, 0) >= 0:
		return kindsIn(head), errNotText
	case doubtful && !objectStart.Match(head):
		return nil, errNoKind
	}
	lists := &listReader{ctx: r.ctx, snapshot: r.snapshot, coverage: &r.coverage, decoders: startDecoders(r.snapshot)}
	if bytes.HasPrefix(head, []byte("{")) || bytes.HasPrefix(head, []byte("[")) {
		err = lists.readJSON(&scanner{in: r.text})
	} else {
		err = readYAML(r.text, func(document []byte) error { return lists.readJSON(&scanner{rest: document}) })
	}
	if err = cmp.Or(lists.decoders.wait(), err, lists.check()); err == nil {
		lists.store()
		return nil, nil
	}
	if errors.Is(err, errEmpty) && logs.dropped {
		return nil, errOnlyLogs
	}
	if kinds = lists.decoders.kinds(); len(kinds) == 0 && len(lists.untyped) == 0 && !errors.Is(err, errNoKind) {
		kinds = kindsIn(head)
	}
	return kinds, err
}

// kindsIn returns the first kind other than List that the text names, if doctor reads that kind.
func kindsIn(head []byte) []Resource {
	for _, match := range firstKind.FindAllSubmatch(head, -1) {
		if kind := strings.TrimSuffix(string(match[1]), "List"); kind != "" {
			return slices.DeleteFunc([]Resource{known(header{kind: kind})}, func(r Resource) bool { return !r.decoded() })
		}
	}
	return nil
}

// watched remembers a failure of the input itself, which a parser would blame on the text.
type watched struct {
	in  io.Reader
	err error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.in.Read(p)
	if !errors.Is(err, io.EOF) {
		w.err = cmp.Or(w.err, err)
	}
	return n, err
}
