// Package gofile reads Go source as the go command does when it loads packages.
package gofile

import (
	"bytes"
	"go/parser"
	"go/token"
	"slices"
)

// Outline is the part of a file that decides which files and packages a build needs: build constraints, the package
// clause, imports and embed directives. Of a file that does not parse, it is all.
func Outline(source []byte) []byte {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.ImportsOnly|parser.SkipObjectResolution)
	if err != nil {
		return source
	}
	part := slices.Clone(source[:file.End()-file.FileStart])
	for line := range bytes.Lines(source) {
		if bytes.Contains(line, []byte("//go:embed")) {
			part = append(part, line...)
		}
	}
	return part
}
