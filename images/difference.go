package images

import (
	"archive/tar"
	"fmt"
	"io"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Difference names the first thing in which a rebuilt index is not the original, or "" when they are the same.
func Difference(original Signed, rebuilt v1.ImageIndex) (string, error) {
	// A folder can hold other bytes than its digests say, and then a match of digests would mean nothing.
	if err := checkBytes("index", original.Digest, original.Index.RawManifest); err != nil {
		return err.Error(), nil //nolint:nilerr // the damage is the difference
	}
	theirs, err := platformImages(original.Index)
	if err != nil {
		return "", err
	}
	ours, err := platformImages(rebuilt)
	if err != nil {
		return "", err
	}
	for i := range min(len(theirs), len(ours)) {
		if found, err := imageDifference(theirs[i], ours[i]); found != "" || err != nil {
			return theirs[i].platform + ": " + found, err
		}
	}
	if digest, err := rebuilt.Digest(); err != nil || digest == original.Digest {
		return "", err
	}
	return "the indexes list other platforms or annotations", nil
}

func imageDifference(original, rebuilt platformImage) (string, error) {
	damage := checkBlobs(original)
	if damage == nil && original.descriptor.Digest == rebuilt.descriptor.Digest {
		return "", nil
	}
	theirs, err := describeFiles(original)
	if err != nil && damage != nil {
		return damage.Error(), nil //nolint:nilerr // the damage is the difference
	}
	if err != nil {
		return "", err
	}
	ours, err := describeFiles(rebuilt)
	if err != nil {
		return "", err
	}
	all := maps.Clone(theirs)
	maps.Copy(all, ours)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		was, inOriginal := theirs[name]
		is, inRebuilt := ours[name]
		switch {
		case !inRebuilt:
			return fmt.Sprintf("%q is only in the original", name), nil
		case !inOriginal:
			return fmt.Sprintf("%q is only in the rebuilt image", name), nil
		case was.content != is.content:
			return fmt.Sprintf("%q has different content", name), nil
		case was.header != is.header:
			return fmt.Sprintf("%q has a different mode, owner, time or attribute", name), nil
		}
	}
	if damage != nil {
		return damage.Error(), nil //nolint:nilerr // the damage is the difference
	}
	return "every file is the same, but the configuration or the layers' compression is not", nil
}

type fileDescription struct {
	header  string
	content v1.Hash
}

func describeFiles(image v1.Image) (map[string]fileDescription, error) {
	found := map[string]fileDescription{}
	return found, walk(image, func(h *tar.Header, content io.Reader) error {
		digest, _, err := v1.SHA256(content)
		found["/"+h.Name] = fileDescription{
			header:  fmt.Sprint(h.Typeflag, h.Linkname, h.Mode, h.Uid, h.Gid, h.ModTime.Unix(), h.PAXRecords),
			content: digest,
		}
		return err
	})
}
