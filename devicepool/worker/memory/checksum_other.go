//go:build !amd64

package memory

func sumBulk([]byte, uint64) (sum uint64, done int) { return 0, 0 }
