package patches

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func sample(subject, trailers string) *fstest.MapFile {
	return &fstest.MapFile{Data: []byte("From: A <a@kubecarry.invalid>\nSubject: [PATCH] " + subject + "\n\nRisk: is discussed here.\n\n" + trailers + "\n---\n" +
		"diff --git a/pkg/x/x.go b/pkg/x/x.go\n--- a/pkg/x/x.go\n+++ b/pkg/x/x.go\n@@ -1 +1 @@\n-a\n+b\n")}
}

func folder(series string) fstest.MapFS {
	return fstest.MapFS{
		"kubernetes/series":       {Data: []byte(series)},
		"kubernetes/a.patch":      sample("shared", "Risk: small\nproof: one\nProof: two\nOff-switch: A=off"),
		"kubernetes/1.35/a.patch": sample("variant", "Proof: one"),
		"kubernetes/b.patch":      sample("second", "Needs: a"),
		"kubernetes/c.patch":      sample("third", "Proof: three"),
		"kubernetes/page.patch":   {Data: []byte("<!DOCTYPE html><html></html>")},
		"kubernetes/empty.patch":  {},
		"kubernetes/cut.patch":    {Data: []byte("--- a/x\n+++ b/x\n@@ -1,3 +1,3 @@\n a\n")},
	}
}

func load(t *testing.T, files fstest.MapFS, release string) Series {
	t.Helper()
	series, err := Load(files, release, "kubernetes")
	if err != nil {
		t.Fatal(err)
	}
	return series
}

func subjects(series Series) (all []string) {
	for _, p := range series {
		all = append(all, p.Subject)
	}
	return all
}

func TestASeriesGivesTheOrderAndAReleaseItsVariant(t *testing.T) {
	files := folder("# comment\nc.patch\n\n  a.patch # why\nb.patch")
	for release, want := range map[string][]string{"1.37": {"third", "shared", "second"}, "1.35": {"third", "variant", "second"}} {
		if diff := cmp.Diff(want, subjects(load(t, files, release))); diff != "" {
			t.Errorf("%s: %s", release, diff)
		}
	}
	series := load(t, files, "1.37")
	if a := series[1]; a.Risk != "small" || a.OffSwitch != "A=off" || !cmp.Equal(a.Proofs, []string{"one", "two"}) || series[0].Risk != "" {
		t.Errorf("trailers: %+v", series)
	}
	if diff := cmp.Diff([]string{"third"}, subjects(series.Without("a"))); diff != "" {
		t.Errorf("without a, and so without b: %s", diff)
	}
	if diff := cmp.Diff([]string{"./pkg/x"}, series.Packages()); diff != "" {
		t.Error(diff)
	}
}

func TestABadSeriesIsRefusedWithItsLine(t *testing.T) {
	for series, want := range map[string]string{
		"a.patch\nd.patch": `series:2: there is no file "d.patch"`,
		"a.patch\na.patch": "series:2: a is listed twice",
		"b.patch\na.patch": "series:1: b needs a",
		"../a.patch":       "is a path",
		"page.patch":       "holds no diff",
		"empty.patch":      "holds no diff",
		"cut.patch":        "cut off or damaged",
	} {
		if _, err := Load(folder(series), "1.37", "kubernetes"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", series, err, want)
		}
	}
}

func TestACarriageReturnInAUnixPatchIsContent(t *testing.T) {
	files := folder("a.patch")
	file := files["kubernetes/a.patch"]
	file.Data = []byte(strings.Replace(string(file.Data), "+b\n", "+b\r\n", 1))
	if text := string(load(t, files, "1.37")[0].text); !strings.HasSuffix(text, "+b\r\n") {
		t.Errorf("it was dropped: %q", text)
	}
}
