package origin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/mod/semver"

	"github.com/kubecarry/kubecarry/internal/format"
	"github.com/kubecarry/kubecarry/internal/textfile"
	"github.com/kubecarry/kubecarry/patches"
)

// Folder, in a kit, holds the curated patches as they were when the kit took them. Against those, the user's changes show.
const (
	Folder = "curated"
	File   = Folder + "/origins.yaml"

	recordsFormat = 1
)

// Record says where one of a kit's patches came from.
type Record struct {
	Curated string            `yaml:"curated"` // its name there
	From    string            `yaml:"from"`
	Files   map[string]string `yaml:"files"` // by release, within Folder
}

// Records are by the patch's name in the kit.
type Records map[string]Record

type recordsFile struct {
	Format  int     `yaml:"format"`
	Patches Records `yaml:"patches"`
}

var (
	releaseName = regexp.MustCompile(`^1\.\d+$`)
	patchFile   = regexp.MustCompile(`^[\w-]+/(1\.\d+/)?\w[\w.-]*$`)
)

// Read reads a kit's File, if it has one.
func Read(kit fs.FS) (Records, error) {
	text, err := textfile.Read(kit, File, 1)
	if errors.Is(err, fs.ErrNotExist) {
		return Records{}, nil
	}
	var file recordsFile
	if err == nil {
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		decoder.KnownFields(true)
		err = decoder.Decode(&file)
	}
	if err := format.CheckNotNewer(File, file.Format, recordsFormat); err != nil {
		return nil, err
	}
	if errors.Is(err, io.EOF) || err == nil && file.Format != recordsFormat {
		err = fmt.Errorf("it lacks the line `format: %d`", recordsFormat)
	}
	for name, record := range file.Patches {
		if err == nil && !record.valid() {
			err = fmt.Errorf("%s needs a curated name, a version to be from, and a file for each release", name)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w\nRestore it from git.", File, err)
	}
	if file.Patches == nil {
		return Records{}, nil
	}
	return file.Patches, nil
}

func (r Record) valid() bool {
	for release, file := range r.Files {
		if !releaseName.MatchString(release) || !patchFile.MatchString(file) {
			return false
		}
	}
	return r.Curated != "" && semver.IsValid(r.From) && len(r.Files) > 0
}

// Load reads the record's files from the kit.
func (r Record) Load(kit fs.FS) (Edition, error) {
	e, read := Edition{Name: r.Curated, From: r.From, On: map[string]patches.Patch{}}, map[string]patches.Patch{}
	for release, file := range r.Files {
		if _, done := read[file]; !done {
			text, err := textfile.Read(kit, Folder+"/"+file, patches.LimitMiB)
			if err == nil {
				read[file], err = patches.Parse(file, text)
			}
			if err != nil {
				return e, fmt.Errorf("%s/%s: %w\nRestore it from git.", Folder, file, err)
			}
		}
		e.On[release], e.Folder = read[file], read[file].Folder()
	}
	return e, nil
}

// Set records that the named patch is the edition on the releases, or with no release forgets the patch.
// It gives the files of the kit that change, with nil for one that goes.
func (all Records) Set(name string, e Edition, releases []string) (files map[string][]byte, err error) {
	files = map[string][]byte{File: nil}
	for _, file := range all[name].Files {
		files[Folder+"/"+file] = nil
	}
	delete(all, name)
	for _, other := range all {
		for _, file := range other.Files {
			delete(files, Folder+"/"+file)
		}
	}
	record := Record{e.Name, e.From, map[string]string{}}
	for _, release := range releases {
		if p, carried := e.For(release); carried {
			record.Files[release] = strings.TrimPrefix(p.File, "patches/")
			files[Folder+"/"+record.Files[release]], all[name] = p.Text(), record
		}
	}
	if len(all) == 0 {
		return files, nil
	}
	text := bytes.NewBufferString("# Written by kubecarry. It lets `patches update` tell your changes to a curated patch from ours.\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(recordsFile{recordsFormat, all}), encoder.Close())
	files[File] = text.Bytes()
	return files, err
}
