package checksum

import "testing"

func TestSumSeesChangesThatAPlainSumWouldNot(t *testing.T) {
	for name, change := range map[string]func([]byte){
		"two signs":     func(b []byte) { b[7], b[39] = b[7]^0x80, b[39]^0x80 },
		"two words":     func(b []byte) { b[0], b[16] = b[16], b[0] },
		"a second diff": func(b []byte) { b[0], b[16], b[32] = b[0]+1, b[16]-2, b[32]+1 },
	} {
		data := make([]byte, 64)
		data[16] = 9
		before := sumWords(data, 0)
		change(data)
		if sumWords(data, 0) == before {
			t.Errorf("%s went unseen", name)
		}
	}
}

func BenchmarkSum(b *testing.B) {
	part := make([]byte, 256<<10)
	b.SetBytes(int64(len(part)))
	for b.Loop() {
		sumWords(part, 0)
	}
}
