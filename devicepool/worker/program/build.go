package program

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"clbatch/devicepool/worker/device"
	"clbatch/internal/cl"
)

// cacheFormat changes with the layout of cacheEntry, or with how signatures are worked out.
const cacheFormat = 4

const maxCacheBytes = 1 << 30

// recipe is all that goes into a build. Includes are already part of the text.
type recipe struct{ text, options string }

type built struct {
	handle     cl.Program
	signatures map[string]*signature
	variables  presence // at program scope
	binary     []byte   // kept if it may have any
}

// cacheEntry keeps signatures beside the binary, as drivers give them only for builds from source.
type cacheEntry struct {
	Binary     []byte
	Signatures map[string]*signature
	Variables  presence
}

func (e cacheEntry) built(handle cl.Program) built {
	b := built{handle: handle, signatures: e.Signatures, variables: e.Variables}
	if e.Variables != absent {
		b.binary = e.Binary
	}
	return b
}

// Build builds one of the worker's own programs, which the caller releases.
func (c *Cache) Build(text, options string) (cl.Program, error) {
	b, err := c.build(recipe{text, options})
	return b.handle, err
}

// build takes a program from the cache, or from its source if the driver refuses what is there.
func (c *Cache) build(r recipe) (built, error) {
	d := c.device
	key := sha256.Sum256(fmt.Appendf(nil, "%d %q", cacheFormat,
		[]string{d.PlatformName, d.Info.Name, d.Info.Driver, d.Info.Version, r.options, r.text}))
	path := filepath.Join(c.folder, hex.EncodeToString(key[:16]))
	if b, ok := c.load(path, r); ok {
		return b, nil
	}
	defer c.claim(path)()
	if b, ok := c.load(path, r); ok {
		return b, nil
	}
	b, err := compile(d, r)
	if err != nil {
		return built{}, err
	}
	entry := cacheEntry{Signatures: b.signatures}
	c.AroundBinary(func() { entry.Binary, err = b.handle.Binary() })
	if d.IsPoCLBefore(7) {
		for _, s := range b.signatures {
			s.Group.LocalMemory = max(s.Group.LocalMemory, localMemoryIn(entry.Binary, s))
		}
	}
	entry.Variables = findVariables(d, r, entry.Binary)
	// A cache that cannot be written only costs time.
	if err == nil && writeEntry(path, entry) == nil {
		trimCache(c.folder)
	}
	return entry.built(b.handle), nil
}

func (c *Cache) load(path string, r recipe) (built, bool) {
	entry, ok := readEntry(path)
	if !ok {
		return built{}, false
	}
	handle, err := c.device.Context.BuildBinary(entry.Binary, r.options)
	return entry.built(handle), err == nil
}

func compile(d *device.Device, r recipe) (built, error) {
	const describeArgs = " -cl-kernel-arg-info"
	if err := refuseVariables(d, r); err != nil {
		return built{}, err
	}
	handle, err := d.Context.Build(r.text, r.options+describeArgs)
	described := handle
	var bare []string
	if err != nil && d.StickyErrors {
		// With that option NVIDIA cannot build a kernel that has no parameters. So the program that
		// runs is built without it, and the one that describes it gives such kernels a parameter.
		handle, err = d.Context.Build(r.text, r.options)
		if err != nil {
			return built{}, err
		}
		var macros string
		bare = kernelsWithoutParams(handle)
		for _, name := range bare {
			macros += fmt.Sprintf("#define %s(nothing) %[1]s(int clbatch_unused)\n", name)
		}
		described, err = d.Context.Build(macros+r.text, r.options+describeArgs)
		if err != nil {
			handle.Release()
		}
		defer described.Release()
	}
	if err != nil {
		return built{}, err
	}
	signatures, err := describeKernels(d, described, r, bare)
	if err != nil {
		handle.Release()
		return built{}, fmt.Errorf("cannot read the kernels' parameters: %w", err)
	}
	return built{handle: handle, signatures: signatures}, nil
}

func kernelsWithoutParams(p cl.Program) []string {
	names, _ := p.KernelNames()
	return slices.DeleteFunc(names, func(name string) bool {
		k, err := p.NewKernel(name)
		defer k.Release()
		count, err2 := k.ParamCount()
		return errors.Join(err, err2) != nil || count > 0
	})
}

// An entry starts with its hash, since some drivers crash on a damaged binary instead of refusing it.
func readEntry(path string) (entry cacheEntry, ok bool) {
	data, err := os.ReadFile(path)
	if err != nil || len(data) < sha256.Size || sha256.Sum256(data[sha256.Size:]) != [sha256.Size]byte(data) {
		return entry, false
	}
	_ = os.Chtimes(path, time.Time{}, time.Now())
	return entry, gob.NewDecoder(bytes.NewReader(data[sha256.Size:])).Decode(&entry) == nil
}

func writeEntry(path string, entry cacheEntry) error {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(entry); err != nil {
		return err
	}
	sum := sha256.Sum256(body.Bytes())
	return os.WriteFile(path, append(sum[:], body.Bytes()...), 0o666)
}

// trimCache removes the entries that were used longest ago.
func trimCache(folder string) {
	entries, _ := os.ReadDir(folder)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return cmp.Compare(b.ModTime().UnixNano(), a.ModTime().UnixNano()) })
	var total int64
	for _, file := range files {
		total += max(file.Size(), maxCacheBytes/10_000)
		if total > maxCacheBytes {
			os.Remove(filepath.Join(folder, file.Name()))
		}
	}
}

// SelfTest tells a broken device from a broken kernel.
func (c *Cache) SelfTest() error {
	const items = 256
	built, err := c.build(recipe{
		text: "kernel void test(global ulong *out) { size_t i = get_global_id(0); out[i] = i * i + 7; }",
	})
	if err != nil {
		return err
	}
	defer built.handle.Release()
	answers, err := c.device.Ask(built.handle, "test", items, items)
	for i, got := range answers {
		if want := uint64(i*i + 7); got != want {
			return fmt.Errorf("it gave %d instead of %d", got, want)
		}
	}
	return err
}
