// Package machine tells how much memory this process may use, and the names of the machine's users.
package machine

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// AvailableMemory is how many bytes can be taken without swapping, within the limits of the process's
// cgroup and those above it. It is 0 if Linux does not tell.
func AvailableMemory() int64 {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0
	}
	info, err := proc.Meminfo()
	if err != nil || info.MemAvailableBytes == nil {
		return 0
	}
	return min(int64(*info.MemAvailableBytes), cgroupLimit(proc))
}

// Memory is how many bytes the machine has, and how many of them the cgroups allow.
func Memory() (total, limit int64) {
	var info unix.Sysinfo_t // as drivers ask; a container may have a /proc/meminfo of its own
	_ = unix.Sysinfo(&info)
	total = int64(info.Totalram) * int64(info.Unit)
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return total, total
	}
	return total, min(total, cgroupLimit(proc))
}

func cgroupLimit(proc procfs.FS) int64 {
	limit := int64(math.MaxInt64)
	self, err := proc.Self()
	if err != nil {
		return limit
	}
	groups, _ := self.Cgroups()
	for _, group := range groups {
		root, name := "/sys/fs/cgroup", "memory.max"
		if group.HierarchyID != 0 {
			root, name = "/sys/fs/cgroup/"+strings.Join(group.Controllers, ","), "memory.limit_in_bytes"
		}
		for dir := filepath.Join(root, group.Path); strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
			text, _ := os.ReadFile(filepath.Join(dir, name))
			if bytes, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
				limit = min(limit, bytes)
			}
		}
	}
	return limit
}
