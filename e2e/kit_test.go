package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// serve DIR serves a folder on loopback as $SERVER. Like GitHub, it answers for a .patch with a redirect, and for a
// pull request itself with a page.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	mux := http.NewServeMux()
	dir := ts.MkAbs(args[0])
	mux.HandleFunc("/raw/{name...}", func(w http.ResponseWriter, r *http.Request) {
		if _, err := fs.Stat(os.DirFS(dir), r.PathValue("name")+".forbidden"); err == nil {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		http.StripPrefix("/raw/", http.FileServer(http.Dir(dir))).ServeHTTP(w, r)
	})
	mux.HandleFunc("/kubernetes/kubernetes/pull/{name}", func(w http.ResponseWriter, r *http.Request) {
		if name := r.PathValue("name"); strings.Contains(name, ".") {
			http.Redirect(w, r, "/raw/"+name, http.StatusFound)
		} else {
			fmt.Fprintln(w, "\n<!DOCTYPE html><html></html>")
		}
	})
	mux.HandleFunc("/hangs-up.patch", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "1000")
		fmt.Fprintln(w, "diff --git a/LICENSE b/LICENSE")
	})
	server := httptest.NewServer(mux)
	ts.Defer(server.Close)
	ts.Setenv("SERVER", server.URL)
}

// snapshot DIR FILE lists a folder's entries, with their hashes, in a file.
func snapshot(ts *testscript.TestScript, _ bool, args []string) {
	var list []byte
	folder := os.DirFS(ts.MkAbs(args[0]))
	ts.Check(fs.WalkDir(folder, ".", func(name string, _ fs.DirEntry, err error) error {
		content, _ := fs.ReadFile(folder, name) // none for a folder
		list = fmt.Appendf(list, "%s %x\n", name, sha256.Sum256(content))
		return err
	}))
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), list, 0o666))
}

var fenced = regexp.MustCompile("(?ms)^```(sh|text)\n(.*?)^```$")

// page NAME runs the sh blocks of a page in docs/, and holds each to the text block that follows it. $SERVER stands
// in for GitHub, and the made-up kit for kubecarry's own.
func page(ts *testscript.TestScript, _ bool, args []string) {
	const prelude = `kubecarry() { if [ "$1" = init ]; then set -- "$@" --kit kit; fi; command kubecarry "$@"; }` + "\n"
	blocks := fenced.FindAllStringSubmatch(string(ok(os.ReadFile(filepath.Join("..", "docs", args[0])))), -1)
	if len(blocks) == 0 {
		ts.Fatalf("%s has no commands", args[0])
	}
	for _, block := range blocks {
		if block[1] == "sh" {
			ts.Logf("%s", block[2])
			err := ts.Exec("sh", "-ec", prelude+strings.ReplaceAll(block[2], "https://github.com", ts.Getenv("SERVER")))
			if fails := strings.Contains(block[2], "# exits 1"); (err != nil) != fails {
				ts.Fatalf("got %v, and the page says that it fails: %t", err, fails)
			}
		} else if !strings.Contains(ts.ReadFile("stdout"), block[2]) {
			ts.Fatalf("the output lacks:\n%s", block[2])
		}
	}
}
