package jsonstring

import "testing"

func TestAnyBytesComeBack(t *testing.T) {
	for text, want := range map[string]string{
		`😀\udc80`:             `"😀\\udc80"`,
		"":                    `""`,
		"a/é <b>.npy":         `"a/é <b>.npy"`,
		`"a\b"`:               `"\"a\\b\""`,
		"a\n\u2028\u0085":     `"a\u000a\u2028\u0085"`,
		"caf\xe9\xff.npy":     `"caf\udce9\udcff.npy"`,
		"\ufffd \xed\xb2\x80": "\"\ufffd " + `\udced\udcb2\udc80"`,
	} {
		if got := string(Append(nil, text)); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
		if got := Parse([]byte(want)); got != text {
			t.Errorf("%s: parsed %q, want %q", want, got, text)
		}
	}
}
