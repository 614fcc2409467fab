package plan

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"clbatch/jobs"
	"clbatch/jobs/expr"
)

// hashSet is a sorted list of hashes: 8 bytes a path, where a set of the paths would take ten times that.
type hashSet []uint64

var seed = maphash.MakeSeed()

func (h hashSet) has(hash uint64) bool {
	_, ok := slices.BinarySearch(h, hash)
	return ok
}

// repeats sorts h, and returns the hashes that it holds more than once.
func (h hashSet) repeats() (repeated hashSet) {
	sortInParallel(h, cmp.Compare[uint64])
	for i := 1; i < len(h); i++ {
		if h[i] == h[i-1] && (i == 1 || h[i] != h[i-2]) {
			repeated = append(repeated, h[i])
		}
	}
	return repeated
}

// destination is what one sweep writes.
type destination struct {
	sweep  *Sweep
	folder string // real path
	names  hashSet
	late   *regexp.Regexp
}

// checkPaths refuses outputs that fall on one another or on inputs, and finds the shared reads.
func (p *Plan) checkPaths() error {
	var all []*destination
	for _, s := range p.Sweeps {
		d, err := s.destination()
		if err != nil {
			return err
		}
		if len(d.names) > 0 || d.late != nil {
			all = append(all, d)
		}
	}
	var reads hashSet
	for _, s := range p.Sweeps {
		hashes, err := inParallel(s.Len, func(from, to int) ([]uint64, error) { return s.checkInputs(from, to, all) })
		if err == nil {
			err = s.checkGlobs(all)
		}
		if err != nil {
			return err
		}
		reads = append(reads, hashes...)
	}
	p.shared = reads.repeats()
	return nil
}

func (s *Sweep) destination() (*destination, error) {
	names, err := inParallel(s.Len, func(from, to int) (hashes []uint64, err error) {
		err = s.eachOutput(from, to, func(o output) error {
			hashes = append(hashes, maphash.String(seed, o.name))
			return nil
		})
		return hashes, err
	})
	if err != nil {
		return nil, err
	}
	if repeated := hashSet(names).repeats(); repeated != nil {
		seen := map[string]output{}
		err = s.eachOutput(0, s.Len, func(o output) error {
			if first, ok := seen[o.name]; ok {
				return s.collision(first, o)
			}
			if repeated.has(maphash.String(seed, o.name)) {
				seen[o.name] = o
			}
			return nil
		})
	}
	return &destination{s, jobs.RealPath(s.Folder), names, s.latePattern()}, err
}

func (s *Sweep) collision(a, b output) error {
	mend := "give them different names"
	for _, c := range s.columns {
		if c.position(a.task) != c.position(b.task) {
			mend = fmt.Sprintf("put what tells them apart in the name, such as {%s}", c.axis.Name)
			if c.axis.glob != nil {
				mend = fmt.Sprintf("put what tells them apart in the name, such as {%s.dir}/{%[1]s.stem}", c.axis.Name)
			}
		}
	}
	return s.Job.Errorf("%s and %s both write %q; %s", s.describe(a), s.describe(b), a.name, mend)
}

// checkRead refuses a real path that the destination's job writes.
func (d *destination) checkRead(reader *Sweep, path string) error {
	name, ok := jobs.Below(d.folder, path)
	if ok && (d.names.has(maphash.String(seed, name)) || d.late != nil && d.late.MatchString(name)) {
		return d.refuse(reader, path)
	}
	return nil
}

func (d *destination) refuse(reader *Sweep, path string) error {
	if d.sweep == reader {
		return fmt.Errorf("%s is both an input and an output of this job; write under another name, or keep inputs apart from results", path)
	}
	name := d.sweep.Job.Name
	return fmt.Errorf(`%s is written by job %q of this run; take it with from = "%[2]s.BUFFER", so that it is read when it is ready`, path, name)
}

// inputChecker checks the files that one template names, asking the file system only about new folders.
type inputChecker struct {
	sweep    *Sweep
	buffer   int
	key      string
	template *expr.Template
	varies   bool
	all      []*destination

	last, dir, realDir string
	near               []*destination // those whose folder holds dir
	recent             [2]uint64      // the last hashes: two alike are enough to show a shared read
}

// check returns the file's absolute path, or "" if that is not known yet.
func (c *inputChecker) check(scope *jobs.Scope) (string, error) {
	if !c.varies && c.last != "" {
		return c.last, nil
	}
	name, failed := scope.Text(c.template)
	if failed != nil {
		return "", nil // it needs a shape, or else fails its own task
	}
	files := c.sweep.Job.Files()
	path := files.Abs(name)
	if path == c.last {
		return path, nil
	}
	if err := files.Allow(path); err != nil {
		return "", err
	}
	c.last = path
	if !c.varies {
		path = jobs.RealPath(path)
	}
	dir, base := filepath.Split(path)
	if dir != c.dir {
		c.dir, c.realDir = dir, jobs.RealPath(dir)
		c.near = slices.DeleteFunc(slices.Clone(c.all), func(d *destination) bool {
			_, ok := jobs.Below(d.folder, c.realDir)
			return !ok
		})
	}
	for _, d := range c.near {
		if err := d.checkRead(c.sweep, filepath.Join(c.realDir, base)); err != nil {
			return "", err
		}
	}
	return c.last, nil
}

// checkInputs checks what a range of tasks read, and returns the readHash of each read.
func (s *Sweep) checkInputs(from, to int, all []*destination) (hashes []uint64, err error) {
	j := s.Job
	var checkers []*inputChecker
	for i := range j.Buffers {
		add := func(key string, template *expr.Template) {
			checkers = append(checkers, &inputChecker{sweep: s, buffer: i, key: key, template: template,
				varies: j.FirstUnfixed(template.Uses()) != "", all: all})
		}
		if b := &j.Buffers[i]; b.Read != nil || b.FromJob != "" {
			add("read", b.Read)
		}
		if expect := j.Buffers[i].Expect; expect != nil {
			add("expect", expect)
		}
	}
	if checkers == nil {
		return nil, nil
	}
	err = s.eachTask(from, to, func(task int, scope *jobs.Scope) (err error) {
		for _, c := range checkers {
			var path string
			if c.template != nil {
				path, err = c.check(scope)
				if err != nil {
					return j.Errorf("buffer %q: %s: %w", j.Buffers[c.buffer].Name, c.key, err)
				}
			}
			if c.key != "read" {
				continue
			}
			if hash := s.readHash(task, c.buffer, path); c.recent != [2]uint64{hash, hash} {
				hashes, c.recent = append(hashes, hash), [2]uint64{c.recent[1], hash}
			}
		}
		return nil
	})
	return hashes, err
}

// checkGlobs refuses a glob that matches an output of the plan, or will once that is written.
func (s *Sweep) checkGlobs(all []*destination) error {
	for _, a := range s.axes {
		if a.glob == nil {
			continue
		}
		dir := jobs.RealPath(a.glob.dir)
		for _, d := range all {
			if err := d.checkGlob(s, a, dir); err != nil {
				return s.Job.Errorf("each: %s: the glob %q: %w", a.Name, a.glob.text, err)
			}
		}
	}
	for _, link := range s.links {
		target := jobs.RealPath(s.Job.Files().Abs(link))
		for _, d := range all {
			if err := d.checkRead(s, target); err != nil {
				return s.Job.Errorf("each: the link %s: %w", link, err)
			}
		}
	}
	return nil
}

func (d *destination) checkGlob(reader *Sweep, a *axis, dir string) error {
	_, inside := jobs.Below(d.folder, dir)
	if _, around := jobs.Below(dir, d.folder); !inside && !around {
		return nil
	}
	_, err := inParallel(d.sweep.Len, func(from, to int) ([]struct{}, error) {
		return nil, d.sweep.eachOutput(from, to, func(o output) error {
			path := filepath.Join(d.folder, o.name)
			if rest, ok := jobs.Below(dir, path); ok && doublestar.MatchUnvalidated(a.glob.pattern, rest) {
				return d.refuse(reader, path)
			}
			return nil
		})
	})
	for i := 0; i < len(a.paths) && d.late != nil && err == nil; i++ {
		err = d.checkRead(reader, filepath.Join(dir, a.paths[i][len(a.glob.start):]))
	}
	return err
}
