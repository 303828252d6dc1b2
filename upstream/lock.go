package upstream

import (
	"bytes"
	"errors"
	"fmt"
	"go/version"
	"io"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/mod/semver"

	"github.com/kubecarry/kubecarry/internal/format"
	"github.com/kubecarry/kubecarry/internal/textfile"
)

const (
	lockFile   = "lock.yaml"
	lockFormat = 2
	limitMiB   = 4 // of each file of a release; the largest today has under 50 KiB
)

type lock struct {
	Format    int          `yaml:"format"`
	Label     string       `yaml:"label"`
	Revision  int          `yaml:"revision"`
	Toolchain string       `yaml:"toolchain"`
	Stock     string       `yaml:"stockToolchain"`
	TimeZones string       `yaml:"timeZones"`
	Stamps    bool         `yaml:"componentStamps"`
	Sources   []lockSource `yaml:"sources"`
}

type lockSource struct {
	Name     string    `yaml:"name"`
	Version  string    `yaml:"version"`
	Date     time.Time `yaml:"date"`
	Revision *int      `yaml:"revision,omitempty"`

	Module      string `yaml:"module"`
	Description `yaml:",inline"`
}

func readLock(folder fs.FS, name string) (Release, error) {
	text, err := textfile.Read(folder, name, limitMiB)
	if err != nil {
		return Release{}, err
	}
	var l lock
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	err = decoder.Decode(&l)
	if err := format.CheckNotNewer("it", l.Format, lockFormat); err != nil {
		return Release{}, err
	}
	switch {
	case errors.Is(err, io.EOF):
		return Release{}, errors.New("the file is empty")
	case errors.As(err, new(*time.ParseError)):
		return Release{}, fmt.Errorf("%w: write a date as 2026-11-25T10:39:40Z", err)
	case err != nil:
		return Release{}, err
	case l.Format < 1:
		return Release{}, fmt.Errorf("add the line `format: 1` or, if it describes its sources, `format: %d`", lockFormat)
	}
	var more any
	if err := decoder.Decode(&more); more != nil || (err != nil && !errors.Is(err, io.EOF)) {
		return Release{}, errors.New("the file has more than one YAML document: keep one")
	}
	return l.release(path.Dir(name))
}

func (l lock) release(name string) (Release, error) {
	revision, err := Revision("").With(l.Label + "." + strconv.Itoa(l.Revision))
	if err != nil {
		return Release{}, fmt.Errorf("label %q with revision %d is not a revision: "+
			"the label takes a-z, 0-9 and hyphens, and the revision counts from 1", l.Label, l.Revision)
	}
	if !version.IsValid(l.Toolchain) {
		return Release{}, fmt.Errorf("toolchain %q is not a Go version such as go1.26.8", l.Toolchain)
	}
	if l.Stock != "" && !version.IsValid(l.Stock) {
		return Release{}, fmt.Errorf("stockToolchain %q is not a Go version such as go1.26.8", l.Stock)
	}
	r := Release{Name: name, Revision: revision, Toolchain: l.Toolchain, StockToolchain: l.Stock, TimeZones: strings.ToLower(l.TimeZones), described: l.Format > 1}
	r.ComponentStamps = l.Stamps
	for _, s := range l.Sources {
		source := Source{Name: s.Name, Module: s.Module, Description: s.Description}
		switch {
		case !r.described && !reflect.DeepEqual(source, Source{Name: s.Name}):
			return Release{}, fmt.Errorf("source %s is described, which takes `format: %d` and a description of every source: "+
				"undo the edit, and let kubecarry upstream add write them", s.Name, lockFormat)
		case !r.described && !slices.Contains(SourceNames, s.Name):
			return Release{}, fmt.Errorf("source %q is not one of %s: add it with kubecarry upstream add", s.Name, strings.Join(SourceNames, ", "))
		case s.Version == "" || semver.Canonical(s.Version) != s.Version:
			return Release{}, fmt.Errorf("source %s: version %q is not a full version such as v1.37.3", s.Name, s.Version)
		case s.Date.IsZero():
			return Release{}, fmt.Errorf("source %s has no date: give the time of its release", s.Name)
		case s.Revision != nil && s.Name == Kubernetes:
			return Release{}, fmt.Errorf("source %s has the release's revision: set it at the top of the file", s.Name)
		}
		if s.Revision != nil {
			if r.SourceRevisions == nil {
				r.SourceRevisions = map[string]Revision{}
			}
			if r.SourceRevisions[s.Name], err = revision.With(strconv.Itoa(*s.Revision)); err != nil {
				return Release{}, fmt.Errorf("source %s: %d is not a revision: it counts from 1", s.Name, *s.Revision)
			}
		}
		if !r.described {
			source = Format1Source(s.Name)
		}
		source.Version, source.Date = s.Version, s.Date.UTC()
		r.Sources = append(r.Sources, source)
	}
	if len(r.Sources) == 0 || r.Sources[0].Name != Kubernetes {
		return Release{}, fmt.Errorf("the first source must be %s", Kubernetes)
	}
	if minor := semver.MajorMinor(r.Version()); minor != "v"+name {
		return Release{}, fmt.Errorf("it pins %s, so its folder must be called %s", r.Version(), minor[1:])
	}
	return r, r.Check()
}

// Lock gives the path and the text of the release's lock. It edits the one in a kit's upstream folder, if there is one,
// so that comments stay. One of format 1 keeps that format for as long as it can say all that is needed.
func (r Release) Lock(folder fs.FS) (name string, text []byte, err error) {
	name = r.Name + "/" + lockFile
	text, err = textfile.Read(folder, name, limitMiB)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = []byte("format: 1\n"), nil
	}
	var document yaml.Node
	if err = errors.Join(err, yaml.Unmarshal(text, &document)); err != nil {
		return "", nil, err
	}
	top := document.Content[0]
	described := r.described || slices.ContainsFunc(r.Sources, func(s Source) bool { return !s.fitsFormat1() })
	if described {
		set(top, "format", "!!int", strconv.Itoa(lockFormat))
	}
	set(top, "label", "!!str", r.Revision.Label())
	set(top, "revision", "!!int", r.Revision.count())
	set(top, "toolchain", "!!str", r.Toolchain)
	for _, optional := range [][3]string{
		{"stockToolchain", "!!str", r.StockToolchain},
		{"componentStamps", "!!bool", strconv.FormatBool(r.ComponentStamps)},
		{"timeZones", "!!str", r.TimeZones},
	} {
		key, tag, value := optional[0], optional[1], optional[2]
		if at := find(top, "sources"); at >= 0 && find(top, key) < 0 {
			top.Content = slices.Insert(top.Content, at, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, &yaml.Node{})
		}
		if set(top, key, tag, value); value == "" || value == "false" {
			top.Content = slices.Delete(top.Content, find(top, key), find(top, key)+2)
		}
	}
	list := field(top, "sources")
	list.Kind = yaml.SequenceNode
	list.Content = slices.DeleteFunc(list.Content, func(entry *yaml.Node) bool {
		_, pinned := r.Source(field(entry, "name").Value)
		return !pinned
	})
	for i, source := range r.Sources {
		if i == len(list.Content) {
			list.Content = append(list.Content, &yaml.Node{Kind: yaml.MappingNode})
		}
		entry := list.Content[i]
		set(entry, "name", "!!str", source.Name)
		set(entry, "version", "!!str", source.Version)
		set(entry, "date", "!!timestamp", source.Date.Format(time.RFC3339))
		if revision, own := r.SourceRevisions[source.Name]; own {
			set(entry, "revision", "!!int", revision.count())
		} else if at := find(entry, "revision"); at >= 0 {
			entry.Content = slices.Delete(entry.Content, at, at+2)
		}
		if described {
			list.Style, entry.Style = 0, 0 // a description is too long for one line
			if err := describe(entry, source); err != nil {
				return "", nil, err
			}
		}
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(&document), encoder.Close())
	return name, out.Bytes(), err
}

// describe adds to a source's entry the keys and the components that it lacks.
func describe(entry *yaml.Node, source Source) error {
	var all yaml.Node
	if err := all.Encode(source.Describe()); err != nil {
		return err
	}
	set(entry, "module", "!!str", source.Module)
	for pair := range slices.Chunk(all.Content, 2) {
		if key := pair[0].Value; find(entry, key) < 0 {
			entry.Content = append(entry.Content, pair...)
		} else if has := field(entry, key); key == "components" && has.Kind == yaml.SequenceNode {
			has.Content = append(has.Content, pair[1].Content[len(has.Content):]...)
		}
	}
	return nil
}

func find(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// field returns the value of key, which it adds if need be.
func field(mapping *yaml.Node, key string) *yaml.Node {
	if find(mapping, key) < 0 {
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, &yaml.Node{})
	}
	return mapping.Content[find(mapping, key)+1]
}

func set(mapping *yaml.Node, key, tag, value string) {
	node := field(mapping, key)
	node.Kind, node.Tag, node.Value = yaml.ScalarNode, tag, value
}
