package images

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kubecarry/kubecarry/build"
)

// Unpack writes the component's binary, as a node of that platform would run it, into dir and returns its path.
func (s Signed) Unpack(component string, platform build.Platform, dir string) (string, error) {
	images, err := platformImages(s.Index)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(images, func(image platformImage) bool { return image.platform == string(platform) })
	if i < 0 {
		return "", fmt.Errorf("%s has no image for %s", s.Name, platform)
	}
	if err := checkBlobs(images[i]); err != nil {
		return "", fmt.Errorf("%s: %w", s.Name, err)
	}
	path, found := filepath.Join(dir, component), false
	err = walk(images[i], func(header *tar.Header, content io.Reader) error {
		if header.Name != shapeOf(component).binary {
			return nil
		}
		found = true
		file, err := os.OpenFile(path, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o755)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	})
	if err == nil && !found {
		err = fmt.Errorf("%s has no /%s", s.Name, shapeOf(component).binary)
	}
	return path, err
}

// walk visits the entries of each layer, from the bottom up.
func walk(image v1.Image, visit func(*tar.Header, io.Reader) error) error {
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	for _, layer := range layers {
		if err := walkLayer(layer, visit); err != nil {
			return err
		}
	}
	return nil
}

func walkLayer(layer v1.Layer, visit func(*tar.Header, io.Reader) error) error {
	content, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer content.Close()
	for archive := tar.NewReader(content); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(header, archive)
		}
		if err != nil {
			return err
		}
	}
}
