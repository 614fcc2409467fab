package testkit

import (
	"bytes"
	"os"

	"golang.org/x/sys/unix"
)

// InMemory makes name a link to a new folder on tmpfs.
func (p *Project) InMemory(name string) {
	p.T.Helper()
	dir, err := os.MkdirTemp("/dev/shm", "clbatch-test-")
	p.Must(err)
	p.T.Cleanup(func() { os.RemoveAll(dir) })
	p.Must(os.Symlink(dir, p.Path(name)))
}

// Mapping is a file that is mapped for writing, with no descriptor open.
type Mapping struct {
	project *Project
	data    []byte
}

// Map maps a file until Close, or the end of the test.
func (p *Project) Map(name string) *Mapping {
	p.T.Helper()
	size := len(p.Read(name))
	file, err := os.OpenFile(p.Path(name), os.O_RDWR, 0)
	p.Must(err)
	defer file.Close()
	data, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	p.Must(err)
	m := &Mapping{p, data}
	p.T.Cleanup(m.Close)
	return m
}

// EditMapped is Map, Replace and Close.
func (p *Project) EditMapped(name, old, with string) {
	p.T.Helper()
	m := p.Map(name)
	m.Replace(old, with)
	m.Close()
}

// Replace overwrites the last place that holds old. As it reads first, on tmpfs the file's times stay.
func (m *Mapping) Replace(old, with string) {
	m.project.T.Helper()
	at := bytes.LastIndex(m.data, []byte(old))
	if at < 0 {
		m.project.T.Fatalf("the mapping does not hold %q", old)
	}
	copy(m.data[at:], with)
}

// Close removes the mapping.
func (m *Mapping) Close() {
	if m.data != nil {
		m.project.Must(unix.Munmap(m.data))
		m.data = nil
	}
}
