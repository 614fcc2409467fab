package fileid

import (
	"os"
	"testing"
)

func TestTimesAreTrustedOnDiskWhileThereIsNoWriter(t *testing.T) {
	// The usual folder for temporary files may be in memory.
	for dir, onDisk := range map[string]bool{"/var/tmp": true, "/dev/shm": false} {
		writer, err := os.CreateTemp(dir, "clbatch-test-")
		if err != nil {
			t.Fatal(err)
		}
		defer os.Remove(writer.Name())
		file, id, err := Open(writer.Name())
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		during := file.Trusted(id)
		writer.Close()
		if after := file.Trusted(id); during || after != onDisk {
			t.Errorf("in %s, trusted with a writer: %v, and without: %v", dir, during, after)
		}
	}
}
