//go:build slow

package e2e

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

const firstRelease = "c723583"

// firstKubecarry builds the first release from this repository's history.
func (o operator) firstKubecarry() string {
	if exec.Command("git", "cat-file", "-e", firstRelease).Run() != nil {
		o.Skip("needs the commit " + firstRelease + ", which this copy lacks")
	}
	o.run("git", "-C", ok(os.Getwd())+"/..", "archive", "--prefix=first/", "-o", o.path("first.tar"), firstRelease)
	o.run("tar", "-xf", "first.tar")
	o.run("go", "build", "-C", "first", "-o", "kubecarry", ".")
	return o.path("first/kubecarry")
}

func TestRealKitOfTheFirstReleaseTakesTheNewPatches(t *testing.T) {
	o := newOperator(t, "--empty")
	must(t, os.RemoveAll(o.path("acme")))
	first := o.firstKubecarry()
	own := func(name string) string {
		o.write(name+".diff", "Subject: Add "+name+"\n--- /dev/null\n+++ b/pkg/"+name+".txt\n@@ -0,0 +1 @@\n+mine\n")
		return name + ".diff"
	}
	o.run(first, "init", "acme", "--empty", "--release", "1.37")
	o.run(first, "patches", "add", "--kit", "acme", own("before"), "first/patches/kubernetes/quota-charges.patch", own("between"),
		"first/patches/kubernetes/quota-refusal.patch", own("after"))
	const folder = "acme/patches/kubernetes/"
	mine := func() string {
		return o.read(folder+"series") + o.read(folder+"before.patch") + o.read(folder+"between.patch") + o.read(folder+"after.patch")
	}
	was := mine()

	t.Log(o.kubecarry("patches", "update"))
	if mine() != was {
		t.Errorf("the order or the kit's own patches have changed:\n%s", mine())
	}
	curated := ok(patches.LoadFor(patches.Curated, "1.37", ok(upstream.Find(upstream.Curated, "1.37")).Sources[0]))
	for _, name := range []string{"quota-charges", "quota-refusal"} {
		if !ok(patches.Parse("kubernetes/"+name+".patch", []byte(o.read(folder+name+".patch")))).Repeats(curated[curated.Index(name)]) {
			t.Errorf("%s is not today's", name)
		}
	}
	o.check(0)
	if again := o.kubecarry("patches", "update"); !strings.HasPrefix(again, "Nothing to update") {
		t.Errorf("a second update says: %s", again)
	}
}

// A patch that fits only on top of another must name that one in Needs:.
func TestRealKitTakesEachCuratedPatchAlone(t *testing.T) {
	for _, p := range ok(patches.List(patches.Curated, []upstream.Release{ok(upstream.Find(upstream.Curated, "1.37"))})) {
		t.Run(p.Name, func(t *testing.T) {
			o := newOperator(t, "--empty", "--release", "1.37", "--cloud", "aws,openstack")
			rows := answer[kit.Result](o, 0, "patches", "add", kit.CuratedPrefix+p.Name).Rows
			if len(rows) == 0 || slices.ContainsFunc(rows, func(r kit.Row) bool { return r.Verdict != patches.Applies }) {
				t.Errorf("got %+v", rows)
			}
			o.check(0)
		})
	}
}
