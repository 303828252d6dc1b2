package evidence

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/progress"
)

// Image is a verified image with its evidence.
type Image struct {
	images.Origin
	Evidence Evidence `json:"evidence"`
}

// Verify checks each image against key, and reads its evidence.
func Verify(ctx context.Context, all []images.Signed, key sign.PublicKey, report progress.Func) ([]Image, error) {
	verified := make([]Image, len(all))
	for i, image := range all {
		report.Stage("checking %s", image.Name)
		var err error
		if verified[i].Origin, err = image.Verify(ctx, key); err != nil {
			return nil, err
		}
		if verified[i].Evidence, err = Read(ctx, image, key); err != nil {
			return nil, err
		}
	}
	return verified, nil
}

// Gate fails if the evidence of a built release records a failure, and warns of what it lacks.
func Gate(ctx context.Context, release images.Release, report progress.Func) error {
	if release.Stock {
		return nil
	}
	key, err := release.PublicKey(ctx)
	if err != nil {
		return err
	}
	all, err := release.Open()
	if err != nil {
		return err
	}
	var failures, gaps []string
	lacking := map[string][]string{} // components, by gap
	for _, image := range all {
		e, err := Read(ctx, image, key)
		if err != nil {
			return err
		}
		failures = append(failures, e.Failures()...)
		for _, platform := range release.Platforms {
			for _, gap := range e.gaps(platform) {
				if lacking[gap] == nil {
					gaps = append(gaps, gap)
				}
				lacking[gap] = append(lacking[gap], e.Component)
			}
		}
	}
	if len(failures) > 0 {
		slices.Sort(failures)
		return fmt.Errorf("the images of %s have failed their tests:%s\n"+
			"Mend the patch and build again. If the machine was at fault, run what failed again. To go on with no evidence, delete %s.",
			release.Version, list(slices.Compact(failures)), filepath.Join(release.Dir, images.EvidenceDir))
	}
	for _, gap := range gaps {
		report.Note("missing evidence for %s: %s", strings.Join(lacking[gap], ", "), gap)
	}
	if len(gaps) > 0 {
		report.Note("`node swap --require-evidence` will refuse these images. Run `kubecarry verify` and `kubecarry conformance`, then this again")
	}
	return nil
}
