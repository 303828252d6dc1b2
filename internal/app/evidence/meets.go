package evidence

import (
	"slices"

	"github.com/kubecarry/kubecarry/build"
)

// Meets reports whether the image's evidence has all that the level asks for, on each of its platforms.
func (i Image) Meets(level Level) bool {
	return !slices.ContainsFunc(i.Platforms, func(platform build.Platform) bool { return len(i.Evidence.gaps(platform, level)) > 0 })
}
