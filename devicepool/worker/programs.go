package worker

import (
	"crypto/sha256"
	"errors"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"clbatch/devicepool/wire"
	"clbatch/internal/cl"
	"clbatch/internal/wait"
)

const maxIdlePrograms = 64

// programs builds each program once, in the background, and keeps those in recent use.
type programs struct {
	device   *device
	cache    string
	builders chan struct{}

	// Guarded by the backlog's lock.
	all  map[programKey]*program
	idle []*program // least recently used first
}

type programKey struct {
	source           [32]byte
	defines, options string
}

// program is one build, finished or not.
type program struct {
	key    programKey
	recipe recipe
	users  int
	prints bool
	done   chan struct{}
	built
	err error

	kernels  [wire.Lanes]*kernelSet
	mu       sync.Mutex
	bindings map[*job]*binding
}

func hashText(text string) [32]byte { return sha256.Sum256([]byte(text)) }

func newPrograms(d *device, cache string) *programs {
	return &programs{device: d, cache: cache, builders: make(chan struct{}, max(runtime.NumCPU()/2, 2)), all: map[programKey]*program{}}
}

// get gives the task's program, starting its build if need be. Each get is matched by a put.
func (ps *programs) get(t *task) *program {
	key := programKey{t.job.source, t.Defines, t.Options}
	p := ps.all[key]
	switch {
	case p == nil:
		r := recipe{text: t.Defines + t.job.Source.Text, options: t.Options}
		p = &program{key: key, recipe: r, done: make(chan struct{}), prints: strings.Contains(r.text, "printf"), bindings: map[*job]*binding{}}
		ps.all[key] = p
		go func() {
			defer close(p.done)
			p.built, p.err = ps.build(r)
		}()
	case p.users == 0:
		i := slices.Index(ps.idle, p)
		ps.idle = slices.Delete(ps.idle, i, i+1)
	}
	p.users++
	return p
}

func (ps *programs) put(p *program) {
	if p.users--; p.users > 0 {
		return
	}
	// Only the compiler's verdict on the source is worth remembering; other failures may pass.
	if p.isBuilt() && p.err != nil && !errors.As(p.err, new(*cl.BuildError)) {
		delete(ps.all, p.key)
		return
	}
	if ps.idle = append(ps.idle, p); len(ps.idle) > maxIdlePrograms {
		oldest := ps.idle[0]
		ps.idle = slices.Delete(ps.idle, 0, 1)
		delete(ps.all, oldest.key)
		go oldest.release()
	}
}

func (p *program) isBuilt() bool { return wait.Closed(p.done) }

func (p *program) release() {
	<-p.done
	for _, kernels := range p.kernels {
		if kernels != nil {
			kernels.release()
		}
	}
	p.handle.Release()
}

func (p *program) bind(j *job) *binding {
	const maxBindings = 16 // a service runs one program for any number of jobs
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bindings[j] == nil {
		if len(p.bindings) == maxBindings {
			clear(p.bindings)
		}
		p.bindings[j] = newBinding(j.Job, p.signatures)
	}
	return p.bindings[j]
}

// kernelSet is kernel objects for one lane, as setting arguments is not thread-safe.
type kernelSet struct {
	program cl.Program
	made    map[*signature]*kernel
}

// kernelsFor gives a lane's kernels. Those of a program with variables are new, and the caller's to release.
func (p *program) kernelsFor(d *device, lane int) (*kernelSet, error) {
	if p.variables != absent {
		instance, err := d.instance(p.recipe, p.binary)
		return &kernelSet{instance, map[*signature]*kernel{}}, err
	}
	if p.kernels[lane] == nil {
		p.kernels[lane] = &kernelSet{p.handle, map[*signature]*kernel{}}
	}
	return p.kernels[lane], nil
}

func (set *kernelSet) kernel(s *signature) (*kernel, error) {
	if set.made[s] == nil {
		handle, err := set.program.NewKernel(s.Symbol)
		if err != nil {
			return nil, err
		}
		set.made[s] = &kernel{handle: handle}
	}
	return set.made[s], nil
}

func (set *kernelSet) release() {
	for _, k := range set.made {
		k.handle.Release()
	}
}

// explain words a failed build for one task.
func (p *program) explain(t *task) error {
	var failed *cl.BuildError
	if !errors.As(p.err, &failed) {
		return p.err
	}
	defines := strings.Count(t.Defines, "\n")
	log := mapLines(failed.Log, func(line int) string {
		if line <= defines {
			return "defines"
		}
		file, line := t.job.Source.Locate(line - defines)
		return file + ":" + strconv.Itoa(line)
	})
	const maxLog = 16 << 10
	if len(log) > maxLog {
		log = strings.ToValidUTF8(log[:maxLog], "") + "\n…"
	}
	return &refusal{error: errors.New("the program does not build (" + failed.Err.Error() + ")"), wholeProgram: true, log: log}
}

// Each driver has a name of its own for the text that it was given, but all add line and column.
var logPlace = regexp.MustCompile(`(<[a-z -]+>|[^\s:=<>]*):(\d+)(:\d+)`)

// mapLines replaces the places in a build log that lie in our text.
func mapLines(log string, place func(line int) string) string {
	return logPlace.ReplaceAllStringFunc(log, func(match string) string {
		parts := logPlace.FindStringSubmatch(match)
		file := parts[1]
		if strings.HasSuffix(file, ".h") || file == "<built-in>" || file == "<scratch space>" || file == "<command line>" {
			return match
		}
		line, _ := strconv.Atoi(parts[2])
		return place(line) + parts[3]
	})
}
