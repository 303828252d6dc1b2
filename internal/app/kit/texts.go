package kit

import (
	"github.com/kubecarry/kubecarry/internal/app/kit/origin"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// Texts gives, by hash, every patch of the kits, and every curated one that kubecarry has. Provenance records only the
// hashes. What cannot be read is left out, and whoever looks for it says so.
func Texts(kits ...Kit) map[string]patches.Patch {
	editions, _ := origin.First()
	texts := map[string]patches.Patch{}
	take := func(all []origin.Edition) {
		for _, e := range all {
			for _, p := range e.On {
				texts[p.SHA256] = p
			}
		}
	}
	take(editions)
	for _, k := range append([]Kit{Curated}, kits...) {
		if releases, err := upstream.List(k.Upstream); err == nil {
			editions, _ = origin.Of(k.Patches, releases)
			take(editions)
		}
	}
	delete(texts, "")
	return texts
}
