package evidence

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/build"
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

// OfRelease is Verify for a built release, with the key that came with it.
func OfRelease(ctx context.Context, release images.Release) ([]Image, sign.PublicKey, error) {
	key, err := release.PublicKey(ctx)
	if err != nil {
		return nil, key, err
	}
	all, err := release.Open()
	if err != nil {
		return nil, key, err
	}
	verified, err := Verify(ctx, all, key, nil)
	return verified, key, err
}

// Assess lists, once each, what several images have failed and what has not been shown for them on the platforms.
func Assess(all []Evidence, platforms []build.Platform) (failures, gaps []string) {
	lacking := map[string][]string{} // components, by gap
	for _, e := range all {
		failures = append(failures, e.Failures()...)
		for _, platform := range platforms {
			for _, gap := range e.gaps(platform) {
				if lacking[gap] == nil {
					gaps = append(gaps, gap)
				}
				lacking[gap] = append(lacking[gap], e.Component)
			}
		}
	}
	for i, gap := range gaps {
		gaps[i] = strings.Join(lacking[gap], ", ") + ": " + gap
	}
	slices.Sort(failures)
	return slices.Compact(failures), gaps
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
	signed, err := release.Open()
	if err != nil {
		return err
	}
	all := make([]Evidence, len(signed))
	for i, image := range signed {
		if all[i], err = Read(ctx, image, key); err != nil {
			return err
		}
	}
	failures, gaps := Assess(all, release.Platforms)
	if len(failures) > 0 {
		return fmt.Errorf("the images of %s have failed their tests:%s\n"+
			"Mend the patch and build again. If the machine was at fault, run what failed again. To go on with no evidence, delete %s.",
			release.Version, list(failures), filepath.Join(release.Dir, images.EvidenceDir))
	}
	for _, gap := range gaps {
		report.Note("missing evidence for %s", gap)
	}
	if len(gaps) > 0 {
		report.Note("`node swap --require-evidence` will refuse these images. Run `kubecarry verify` and `kubecarry conformance`, then this again")
	}
	return nil
}
