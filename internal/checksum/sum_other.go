//go:build !amd64

package checksum

func sumBulk([]byte, uint64) (sum uint64, done int) { return 0, 0 }
