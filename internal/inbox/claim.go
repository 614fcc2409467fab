package inbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxStem leaves room in a file's name for a number and a suffix.
const maxStem = 200

// Drop is a job file that has settled.
type Drop struct {
	File  string
	stamp stamp
}

func isJobName(file string) bool { return strings.HasSuffix(file, jobSuffix) && file[0] != '.' }

func isJobFile(entry fs.DirEntry) bool { return isJobName(entry.Name()) && !entry.IsDir() }

// Takes reports whether the file at path counts as dropped.
func (in *Inbox) Takes(path string) bool {
	folder, _ := os.Stat(filepath.Dir(path))
	self, _ := os.Stat(in.Dir)
	return os.SameFile(folder, self) && isJobName(filepath.Base(path))
}

// Scan returns the job files that can be taken, oldest first, and the names of those that cannot yet.
func (in *Inbox) Scan(s *Settler) (ready []Drop, unsettled []string, err error) {
	s.Watch(in.Dir)
	entries, err := in.list(Dropped)
	for _, entry := range entries {
		if !isJobFile(entry) {
			continue
		}
		switch seen, err := s.check(in.path(Dropped, entry.Name()), unix.Lstat); {
		case err == nil:
			ready = append(ready, Drop{entry.Name(), seen})
		case errors.Is(err, ErrUnsettled):
			unsettled = append(unsettled, entry.Name())
		}
	}
	slices.SortFunc(ready, func(a, b Drop) int {
		return cmp.Or(cmp.Compare(a.stamp.ctime, b.stamp.ctime), cmp.Compare(a.File, b.File))
	})
	return ready, unsettled, err
}

// Claim takes drops, each under a name that no submission has and for which reserved is false.
// It returns the names, and the errors by file. A drop that has changed since the scan is left.
func (in *Inbox) Claim(drops []Drop, reserved func(name string) bool) (names []string, problems map[string]error) {
	problems = map[string]error{}
	for _, drop := range drops {
		var st unix.Stat_t
		if unix.Lstat(in.path(Dropped, drop.File), &st) != nil || stampOf(&st) != drop.stamp {
			continue
		}
		if name, err := in.claim(Dropped, drop.File, stem(drop.File), reserved); err == nil {
			names = append(names, name)
		} else if !errors.Is(err, fs.ErrNotExist) {
			problems[drop.File] = err
		}
	}
	if len(names) > 0 {
		if err := in.sync(); err != nil {
			problems[string(Running)] = err
		}
	}
	return names, problems
}

func (in *Inbox) claim(from Place, file, stem string, reserved func(string) bool) (string, error) {
	in.naming.Lock()
	defer in.naming.Unlock()
	name := freeName(stem, func(name string) bool {
		_, used := in.Find(name)
		return used || reserved(name)
	})
	return name, in.move(from, file, Running, name+jobSuffix)
}

// stem is the name that a job file asks for.
func stem(file string) string {
	name := strings.TrimLeft(strings.TrimSuffix(file, jobSuffix), ".")
	return cmp.Or(strings.ToValidUTF8(name[:min(len(name), maxStem)], "_"), "job")
}

// freeName finds the end of the series stem, stem.2, stem.3… by bisection, since an instrument may
// use one name for years.
func freeName(stem string, taken func(string) bool) string {
	if !taken(stem) {
		return stem
	}
	nth := func(n int) string { return stem + "." + strconv.Itoa(n) }
	used, free := 1, 2
	for taken(nth(free)) {
		used, free = free, 2*free
	}
	return nth(used + 1 + sort.Search(free-used-1, func(i int) bool { return !taken(nth(used + 1 + i)) }))
}

// Resume returns the submissions that an earlier process claimed and did not end, oldest first.
func (in *Inbox) Resume() (names []string, err error) {
	entries, err := in.list(Running)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !isJobFile(entry) {
			if err := in.recover(entry.Name()); err != nil {
				return nil, err
			}
		}
	}
	claimed := map[string]int64{}
	for _, entry := range slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !isJobFile(e) }) {
		var st unix.Stat_t
		if unix.Lstat(in.path(Running, entry.Name()), &st) == nil {
			name := strings.TrimSuffix(entry.Name(), jobSuffix)
			_ = in.remove(Failed, name+receiptSuffix) // a Requeue may have been cut short
			names, claimed[name] = append(names, name), st.Ctim.Nano()
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(claimed[a], claimed[b]), cmp.Compare(a, b)) })
	return names, nil
}

// Requeue takes a failed submission back, under its own name. It will read its sources anew.
func (in *Inbox) Requeue(name string) error {
	in.naming.Lock()
	defer in.naming.Unlock()
	if err := in.move(Failed, name+jobSuffix, Running, name+jobSuffix); err != nil {
		return err
	}
	if err := in.remove(Failed, name+receiptSuffix); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return errors.Join(in.DropSnapshot(name), in.sync())
}
