package configs

import (
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"clbatch/internal/strict"
)

// Memory is a share of a device's memory, or a size. One of its fields is set.
type Memory struct {
	Percent float64
	Bytes   int64
}

// Of returns how many bytes may be used on a device that has total.
func (m Memory) Of(total int64) int64 {
	if m.Bytes > 0 {
		return min(m.Bytes, total)
	}
	return int64(float64(total) * m.Percent / 100)
}

func parseMemory(t *strict.Table, key string) Memory {
	if !t.Has(key) {
		return Memory{Percent: 90}
	}
	text, _ := t.Value(key).(string)
	if number, ok := strings.CutSuffix(text, "%"); ok {
		if percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64); err == nil && percent > 0 && percent <= 100 {
			return Memory{Percent: percent}
		}
	}
	if bytes, ok := ParseSize(text); ok {
		return Memory{Bytes: bytes}
	}
	t.Mismatch(key, `a share above 0 and up to "100%", or a size with its unit such as "8GiB"`, t.Value(key))
	return Memory{}
}

// ParseSize reads a size above 0 that has its unit.
func ParseSize(text string) (int64, bool) {
	// The library takes a bare number as bytes, and "1,5GB" as 15 GB.
	hasUnit := strings.Trim(text, "0123456789. ") != ""
	bytes, err := humanize.ParseBytes(text)
	return int64(bytes), err == nil && hasUnit && !strings.Contains(text, ",") && bytes > 0 && bytes <= math.MaxInt64
}
