package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var bypass = regexp.MustCompile(`--(allow-|force|insecure|skip|no-verify|no-pull|accept|soak=0|trust-fixes|require-evidence=false)`)

// The flags that lift a check belong in the help and the manual, where their risks are told, and not in the refusal.
func TestRefusalsAdvertiseNoWayAroundACheck(t *testing.T) {
	checked := 0
	for _, folder := range []string{"images", "internal/stage/images", "internal/app/evidence", "internal/app/node", "internal/app/rollout"} {
		err := filepath.WalkDir(folder, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
			if err != nil {
				return err
			}
			for _, sentence := range sentencesOf(file) {
				if checked++; bypass.MatchString(sentence) {
					t.Errorf("%s says %s", name, sentence)
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if checked == 0 {
		t.Fatal("found no messages")
	}
}

// sentencesOf gives the strings of several words. It leaves out notes, which may say what a flag that was given has done.
func sentencesOf(file *ast.File) (sentences []string) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.CallExpr:
			method, is := node.Fun.(*ast.SelectorExpr)
			return !is || method.Sel.Name != "Note"
		case *ast.BasicLit:
			if node.Kind == token.STRING && strings.Contains(node.Value, " ") {
				sentences = append(sentences, node.Value)
			}
		}
		return true
	})
	return sentences
}
