package cri

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"

	"github.com/kubecarry/kubecarry/internal/child"
)

// CRI can neither import nor pin an image. containerd's own client can do both.

const pinLabel = "io.cri-containerd.pinned"

func (r *Runtime) ctr(ctx context.Context, args ...string) *exec.Cmd {
	return child.Command(ctx, "ctr", append([]string{"--address", r.socket, "--namespace", "k8s.io", "images"}, args...)...)
}

// CheckContainerd fails unless Import and Label can work.
func (r *Runtime) CheckContainerd() error {
	if r.Name != "containerd" {
		return fmt.Errorf("that needs containerd, and this node runs %s", r.Name)
	}
	if _, err := exec.LookPath("ctr"); err != nil {
		return errors.New("that needs containerd's ctr, which is not on PATH")
	}
	return nil
}

// Import loads an OCI archive, under the names that it holds.
func (r *Runtime) Import(ctx context.Context, archive io.Reader) error {
	cmd := r.ctr(ctx, "import", "-")
	cmd.Stdin = archive
	_, err := child.Output(cmd)
	return err
}

// Label asks containerd to pin the image of this name, or to stop. Older versions keep the label and ignore it:
// Image tells.
func (r *Runtime) Label(ctx context.Context, name string, pinned bool) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	label := pinLabel + "="
	if pinned {
		label += "pinned"
	}
	_, err := child.Output(r.ctr(ctx, "label", name, label))
	return err
}
