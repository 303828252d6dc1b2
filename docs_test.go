package main

import (
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`]*`")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	link        = regexp.MustCompile(`\]\(([^) ]*)[^)]*\)|(?m:^\[[^\]]+\]: *(\S+))`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// readPages returns the text of each Markdown file, without its code blocks.
func readPages(t *testing.T, files fs.FS) map[string]string {
	pages := map[string]string{}
	err := fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		if slices.Contains([]string{".git", "bin", "dist", "out", "work"}, name) {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".md" {
			return err
		}
		text, err := fs.ReadFile(files, name)
		pages[name] = codeBlock.ReplaceAllString(string(text), "")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// anchors names the headings of a page as GitHub does.
func anchors(page string) []string {
	var all []string
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		title := strings.ToLower(strings.TrimSpace(link.ReplaceAllString(match[1], "")))
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(title, ""), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprintf("%s-%d", anchor, seen[anchor]-1)
		}
		all = append(all, anchor)
	}
	return all
}

func linkProblems(t *testing.T, files fs.FS) []string {
	var problems []string
	pages, linked := readPages(t, files), map[string]bool{}
	names := slices.Sorted(maps.Keys(pages))
	for _, name := range names {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(pages[name], ""), -1) {
			address, err := url.Parse(match[1] + match[2])
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if address.IsAbs() {
				continue
			}
			target := name
			if address.Path != "" {
				target = path.Join(path.Dir(name), address.Path)
			}
			linked[target] = linked[target] || target != name
			if _, err := fs.Stat(files, target); err != nil {
				problems = append(problems, fmt.Sprintf("%s links to %s: no such file", name, address))
			} else if address.Fragment != "" && !slices.Contains(anchors(pages[target]), address.Fragment) {
				problems = append(problems, fmt.Sprintf("%s links to %s: no such heading", name, address))
			}
		}
	}
	for _, name := range names {
		if strings.HasPrefix(name, "docs/") && !linked[name] {
			problems = append(problems, "no other page links to "+name)
		}
	}
	return problems
}

func TestLinksInTheManualWork(t *testing.T) {
	for _, problem := range linkProblems(t, os.DirFS(".")) {
		t.Error(problem)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	got := linkProblems(t, fstest.MapFS{
		"README.md": {Data: []byte("[a](docs/a.md#the-kits-lockyaml) [again](docs/a.md#the-kits-lockyaml-1) [folder](docs)\n" +
			"[site](https://example.com/x) `[code](x.md)` [`gone`](docs/gone.md) [comment](docs/a.md#comment)\n[label]: lost.md\n")},
		"docs/a.md":     {Data: []byte("# The kit's `lock.yaml`\n```sh\n# comment\n[x](x.md)\n```\n## The kit's lock.yaml\n[up](../README.md)\n")},
		"docs/alone.md": {Data: []byte("# Top\n[self](#top)\n")},
	})
	want := []string{
		"README.md links to docs/gone.md: no such file",
		"README.md links to docs/a.md#comment: no such heading",
		"README.md links to lost.md: no such file",
		"no other page links to docs/alone.md",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
