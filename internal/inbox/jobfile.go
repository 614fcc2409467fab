package inbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Text reads a claimed job file.
func (in *Inbox) Text(name string) ([]byte, error) {
	return in.read(Running, name+jobSuffix, maxJobFile)
}

func temporaryName() string { return ".submit-" + rand.Text() }

// Accept writes a job file and claims it at once. It returns the submission's name.
func (in *Inbox) Accept(file string, text []byte, reserved func(string) bool) (string, error) {
	temporary := temporaryName()
	if err := in.write(Running, temporary, text); err != nil {
		return "", err
	}
	name, err := in.claim(Running, temporary, stem(filepath.Base(file)), reserved)
	if err != nil {
		return "", errors.Join(err, in.remove(Running, temporary))
	}
	return name, in.sync()
}

// Leave drops a job file for a service to find, and returns its path. It replaces no other drop.
func (in *Inbox) Leave(file string, text []byte) (string, error) {
	if err := os.MkdirAll(in.Dir, 0o777); err != nil {
		return "", err
	}
	temporary := temporaryName()
	if err := in.write(Dropped, temporary, text); err != nil {
		return "", err
	}
	source := in.path(Dropped, temporary)
	defer os.Remove(source)
	_ = os.Chmod(source, 0o644) // the service may be another user; not every file system has modes
	for {
		name := freeName(stem(filepath.Base(file)), func(name string) bool { return exists(in.JobFile(Dropped, name)) })
		target := in.JobFile(Dropped, name)
		err := unix.Renameat2(unix.AT_FDCWD, source, unix.AT_FDCWD, target, unix.RENAME_NOREPLACE)
		if errors.Is(err, unix.EINVAL) { // NFS
			err = unix.Link(source, target)
		}
		if err == nil {
			_ = in.within(Dropped, "sync", "", unix.Fsync) // it is dropped, whatever this says
			return target, nil
		} else if !errors.Is(err, unix.EEXIST) {
			return "", fmt.Errorf("cannot make %s: %w", target, err)
		}
	}
}
