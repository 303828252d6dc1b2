// Package swap puts signed images into a control-plane node's static pods, and takes them out again.
// It works from the node's files, its container runtime and its health ports: the API server may be what is down.
// It asks that only who leads, for a component whose log does not tell.
package swap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubecarry/kubecarry/internal/app/node/credentials"
	"github.com/kubecarry/kubecarry/internal/app/node/cri"
	"github.com/kubecarry/kubecarry/internal/app/node/staticpod"
	"github.com/kubecarry/kubecarry/internal/progress"
)

const (
	lockFile  = "lock"
	backupDir = "backup"
)

const (
	// DefaultTimeout is as long as kubeadm waits for a component.
	DefaultTimeout = 4 * time.Minute
	// DefaultSettle gives a new leader's controllers time to start and to do their first work.
	DefaultSettle = 30 * time.Second
)

// Node is the machine on which this runs.
type Node struct {
	Manifests string        // the kubelet's folder of static pods
	State     string        // our folder, for the journal
	Endpoint  string        // of the container runtime
	Timeout   time.Duration // for a component to become healthy
	Settle    time.Duration // for which it must then stay so
	Drain     time.Duration // for an old API server to finish its requests, once it has closed its port
	Progress  progress.Func

	Kubelet       credentials.Kubelet // its logins, for a registry that Docker's files have none for
	KubeletConfig []string            // patterns of the kubelet's configuration files; a later file overrides an earlier one
	AllowStandby  bool                // the operator vouches that another node leads, where that cannot be checked
}

// session is a Node that this process alone may change.
type session struct {
	Node
	journal journal
	runtime *cri.Runtime // nil until connect
	lock    *flock.Flock
}

func (n Node) open(ctx context.Context) (*session, error) {
	if state, _ := filepath.Abs(n.State); state != "" {
		if manifests, _ := filepath.Abs(n.Manifests); resolved(state) == resolved(manifests) {
			return nil, errors.New("the kubelet would read the journal as a manifest\nGive --state-dir a folder of its own.")
		}
	}
	if err := os.MkdirAll(filepath.Join(n.State, backupDir), 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the folder for the journal: %w\nRun this as root, or give another --state-dir.", err)
	}
	// To queue would be worse than to refuse: what the other command leaves is not what this one's user saw.
	// The short wait is for a status, which holds the lock for an instant.
	s := &session{Node: n, lock: flock.New(filepath.Join(n.State, lockFile))}
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := s.lock.TryLockContext(brief, 50*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, errors.New("another kubecarry is changing this node\nWait for it to end. `kubecarry node status` shows how far it is.")
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", n.State, err)
	}
	if s.journal, err = n.readJournal(); err != nil {
		s.close()
		return nil, err
	}
	s.sweep()
	for _, pattern := range []string{"." + journalFile + "*", "." + spareJournal + "*", backupDir + "/.*"} {
		litter, _ := fs.Glob(os.DirFS(n.State), pattern) // of a writeFile that was killed
		for _, name := range litter {
			_ = os.Remove(filepath.Join(n.State, name))
		}
	}
	return s, nil
}

// busy reports whether another process has a session.
func (n Node) busy() bool {
	lock := flock.New(filepath.Join(n.State, lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

func (s *session) connect(ctx context.Context) (err error) {
	s.runtime, err = cri.Connect(ctx, s.Endpoint)
	return err
}

// sweep removes the files of the way back, unless something is left to undo.
func (s *session) sweep() {
	if stored, err := s.readJournal(); err != nil || stored.Pending != nil {
		return
	}
	if folder, err := staticpod.Read(s.Manifests); err == nil {
		folder.Sweep()
	}
	_ = os.Remove(s.spareJournalPath())
}

func (s *session) close() {
	s.sweep()
	if s.runtime != nil {
		s.runtime.Close()
	}
	_ = s.lock.Close()
}

func (s *session) save() error {
	if err := s.journal.write(s.journalPath()); err != nil {
		// Not wrapped: the advice for a full disk is about a build's folders.
		return errors.New("cannot write the journal: " + err.Error())
	}
	return nil
}

// begin records changes before any is made.
func (s *session) begin(action string, changes []Change) error {
	began := time.Now().UTC().Truncate(time.Second)
	if resumed := s.journal.Pending; resumed != nil && resumed.Action == action {
		began = resumed.Time
	}
	s.journal.Pending = &entry{action, began, changes}
	return s.save()
}

// find reads the folder afresh: minutes pass between steps, and the operator may edit a manifest meanwhile.
func (n Node) find(component string) (staticpod.Manifest, error) {
	folder, err := staticpod.Read(n.Manifests)
	if err != nil {
		return staticpod.Manifest{}, err
	}
	return folder.Find(component)
}
