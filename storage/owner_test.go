package storage

import (
	"os"
	"path/filepath"
	"testing"
)

func (p *project) config(name string) string {
	path := filepath.Join(p.root, name)
	p.must(os.WriteFile(path, nil, 0o666))
	return path
}

func TestRunningConfigKeepsItsFolder(t *testing.T) {
	p := newProject(t)
	first, second := p.config("first.toml"), p.config("second.toml")
	dirs := []string{p.path("../other"), p.path("")}
	other := func() *Store {
		s, err := Open(p.root+"/other state", nil)
		p.must(err)
		return s
	}
	s := other()
	_, err := s.Folder(p.path(""), firstForm) // so that its journal knows of the folder
	p.must(err)
	p.must(s.Close())

	p.start(FolderOptions{})
	p.must(p.store.Own(first, dirs[1:], false))
	staged := p.result("a", 1, "a")
	s = other()
	defer s.Close()
	p.wantError(s.Own(second, dirs, true), "in use by a run of "+first)
	_, err = s.Clean(p.path(""), Cleaning{Config: first})
	p.wantError(err, "in use")
	p.mustPublish(staged)

	p.must(p.store.Own(first, dirs[:1], false)) // a reload, with a folder that the refused run has left free
	p.wantError(s.Own(second, dirs[1:], false), "another config, "+first)
	p.must(s.Own(second, dirs[1:], true))

	p.must(os.RemoveAll(dirs[0]))
	p.must(p.store.Own(first, dirs[:1], false))
	p.wantError(s.Own(second, dirs[:1], true), "in use by a run of "+first)
}

func TestOwnerIsKnownThroughLinks(t *testing.T) {
	p := newProject(t)
	config, elsewhere, dirs := p.config("config.toml"), t.TempDir(), []string{p.path("")}
	p.must(os.Symlink(t.TempDir(), p.root+"/results"))
	p.must(os.Symlink(p.root, elsewhere+"/project"))
	p.must(os.Symlink(config, elsewhere+"/config.toml"))
	p.open()
	p.must(p.store.Own(config, dirs, false))
	p.must(p.store.Own(elsewhere+"/project/config.toml", dirs, false))
	p.wantError(p.store.Own(elsewhere+"/config.toml", dirs, false), config)
}

func TestProjectCanBeCopiedAndMovedWithItsOwners(t *testing.T) {
	p := newProject(t)
	p.open()
	p.must(p.store.Own(p.config("config.toml"), []string{p.path("")}, false))
	p.must(p.store.Close())
	copied := t.TempDir()
	p.must(os.CopyFS(copied, os.DirFS(p.root)))
	p.root = copied
	p.open()
	p.wantError(p.store.Own(p.config("other.toml"), []string{p.path("")}, false), copied+"/config.toml")
	p.must(p.store.Own(copied+"/config.toml", []string{p.path("")}, false))
}
