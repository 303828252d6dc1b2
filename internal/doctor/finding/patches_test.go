package finding

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestEachNamedPatchExists(t *testing.T) {
	source, err := os.ReadFile("patches.go")
	if err != nil {
		t.Fatal(err)
	}
	names := regexp.MustCompile(`= "(.*)"`).FindAllStringSubmatch(string(source), -1)
	if len(names) == 0 {
		t.Fatal("patches.go names no patch")
	}
	for _, name := range names {
		if found, _ := filepath.Glob("../../../patches/*/" + name[1] + ".patch"); len(found) == 0 {
			t.Errorf("a remedy names the patch %s, which is not in patches/", name[1])
		}
	}
}
