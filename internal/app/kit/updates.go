package kit

import (
	"context"
	"fmt"

	"github.com/kubecarry/kubecarry/upstream"
)

// Updated is a release with the newer patch releases of its sources.
type Updated struct {
	upstream.Release
	Updates map[string][]string `json:"updates"`           // by source, oldest first
	Unknown []string            `json:"unknown,omitempty"` // the sources whose versions could not be listed
}

// Updates asks the module proxy. One that allows only some modules may refuse another source's list, which must not hide
// a release of Kubernetes.
func (w *Session) Updates(ctx context.Context, releases []upstream.Release) (all []Updated, err error) {
	for _, release := range releases {
		tool, err := w.tool(ctx, release.Toolchain)
		if err != nil {
			return nil, err
		}
		updated := Updated{Release: release, Updates: map[string][]string{}}
		for _, source := range release.Sources {
			newer, err := source.Updates(ctx, tool)
			if err != nil {
				err = fmt.Errorf("%w\nA proxy may serve versions that it does not list. Look up the newest one on the project's page of releases, and pin it with: %s",
					err, w.CommandFor(release.Name, source.Name, "upstream", "pin", "VERSION"))
			}
			switch {
			case err == nil:
				updated.Updates[source.Name] = newer
			case source.Name == upstream.Kubernetes || ctx.Err() != nil:
				return nil, fmt.Errorf("release %s: %w", release.Name, err)
			default:
				updated.Unknown = append(updated.Unknown, source.Name)
				w.Progress.Note("release %s: %v", release.Name, err)
			}
		}
		all = append(all, updated)
	}
	return all, nil
}
