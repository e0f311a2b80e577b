package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// What a sandbox keeps in its directory, beside the logs.
const (
	kubeconfigFile = "kubeconfig"
	stateDir       = "sandbox-state"
	lockFile       = "sandbox.lock"
)

// claimDir locks dir for one sandbox, and clears what an earlier one left.
func claimDir(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// The lock file is never deleted, so it also marks the directory as ours.
	if !exists(filepath.Join(dir, lockFile)) {
		for _, name := range []string{kubeconfigFile, stateDir} {
			if path := filepath.Join(dir, name); exists(path) {
				return nil, fmt.Errorf("%s was not written by a sandbox and would be overwritten: choose another directory", path)
			}
		}
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if ok, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !ok {
		return nil, fmt.Errorf("another sandbox is running in %s", dir)
	}
	if err := errors.Join(clearDir(dir), os.Mkdir(filepath.Join(dir, stateDir), 0o700)); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func clearDir(dir string) error {
	return errors.Join(os.RemoveAll(filepath.Join(dir, stateDir)), os.RemoveAll(filepath.Join(dir, kubeconfigFile)))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (c *Cluster) statePath(name string) string {
	return filepath.Join(c.Dir, stateDir, name)
}

func (c *Cluster) writeState(name string, data []byte) (path string, err error) {
	path = c.statePath(name)
	return path, os.WriteFile(path, data, 0o600)
}
