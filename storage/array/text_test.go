package array

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestTablesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("µm\tb\tc\r\n1.5\t-2\t3\r\n4\t5\t600\r\n")
	check(t, err)
	for _, text := range []string{
		utf16,
		"1.5,-2,3\n4,5,600",
		"\ufeff1.5,-2,3\r\n4,5,600\r\n\x1a",
		"1.5,-2,3\r4,5,600\r",
		"a;b;c\n1,5;-2;3\n4;5;600\n",
		"1,5\t-2\t3\n4\t5\t600\n",
		"1,5 -2 3\n4 5 600\n",
		"1.5|-2|3\n4|5|600\n",
		"  1.5   -2\t 3\n\n  4.     +5  6.0D+02  \n",
		`"1,5","-2","3"` + "\n" + `"4","5","600"`,
		"sep=,\nRun 7, 2024\n2024-01-02\n\nx,1st,2nd\n,,\n1.5, −2, 3,\n,,\n4, 5, 6e2,\n\n",
		"Gr\xf6\xdfe,,,\n,a,b,c\n,1.5,-2,3\n,4,5,600\n",
		"#####\n# 1,2,3\n1.5,-2,3 # remark\n#\n4,5,600\n",
	} {
		h, data, err := load("x.csv", []byte(text), ReadOptions{Type: F32})
		if err != nil || h.String() != "f32[2, 3]" || !slices.Equal(view[float32](data), []float32{1.5, -2, 3, 4, 5, 600}) {
			t.Errorf("%q: got %s %v, %v", text, h, view[float32](data), err)
		}
	}
}

func TestSeparatorsThatCouldBePartOfANumber(t *testing.T) {
	for _, c := range []struct {
		text string
		o    ReadOptions
		want string
	}{
		{"1,5\n2,25", ReadOptions{Type: I32}, "1 5\n2 25\n"},
		{"x,y\n1,5\n2,25", ReadOptions{Type: F32}, "1.0 5.0\n2.0 25.0\n"},
		{"1,5\n2,2.5", ReadOptions{Type: F32}, "1.0 5.0\n2.0 2.5\n"},
		{"1,5\n2,25", ReadOptions{Type: F32, Shape: []int64{2, 2}}, "1.0 5.0\n2.0 25.0\n"},
		{"1,5\n2,25", ReadOptions{Type: F32, Shape: []int64{2}}, "1.5\n2.25\n"},
		{"3\n2,25", ReadOptions{Type: F32, Shape: []int64{2, 1}}, "3.0\n2.25\n"},
		{"1 200\n2 500", ReadOptions{Type: I32}, "1 200\n2 500\n"},
		{"x\n1 000\n2 500", ReadOptions{Type: I32, Shape: []int64{2, 2}}, "1 0\n2 500\n"},
		{"1,234;0,567", ReadOptions{Type: F32}, "1.234 0.567\n"},
	} {
		h, data := mustLoad(t, "x.csv", []byte(c.text), c.o)
		if got := string(save(t, "x.txt", h, data)); got != c.want {
			t.Errorf("%q with %+v: got %q", c.text, c.o, got)
		}
	}
}

func TestRefusedTables(t *testing.T) {
	for text, want := range map[string]string{
		"1,2,3\n4,,6\n":                        "line 2, column 2 is empty",
		"1,,3\n4,5,6\n":                        "line 1, column 2 is empty",
		",2,3\n4,5,6\n":                        "line 1, column 1 is empty",
		"1\t2\t3\n\t5\t6\n":                    "line 2, column 1 is empty",
		"1,2,3\n\n4,5\n":                       "line 3 has 2 values, but line 1 has 3",
		"1,NA,3\n4,5,6\n":                      `line 1 looks like data, but "NA"`,
		"a,b,c\n1,2,\n4,5,\n":                  "line 2, column 3 is empty",
		"a,b,c\n,2,3\n,5,6\n":                  "line 2, column 1 is empty",
		"1\n\"\"\n3\n":                         "line 2, column 1 is empty",
		"a\n\"\"\n3\n":                         "line 2, column 1 is empty",
		"a\nabout 0.5\n3\n":                    "line 2 looks like data",
		"a\n０．５\n3\n":                          "line 2 looks like data",
		"x\n1 200\n2 500\n":                    `line 2: the space in "1 200" may part columns or thousands`,
		"1 000,5\n2 500\n":                     "may part columns or thousands",
		"x\nmissing\n1\n":                      "line 2 looks like data",
		"NA\n4\n":                              "line 1 looks like data",
		"1.2.3\n4\n":                           "line 1 looks like data",
		"1\n#N/A\n3\n":                         `line 2, column 1: "#N/A" is not a number`,
		"1 2\n3 4\ntotal 6\n":                  "line 3, column 1",
		"title\n1,5\n2,25\n":                   "line 2: the comma in \"1,5\" may part two columns or be a decimal comma; say which with shape = [2, 2] or shape = [2]",
		"1,234\t5\n6\t7\n":                     "line 1: the comma in \"1,234\" may be a decimal comma or a thousands separator",
		"1.234,5;2\n3;4\n":                     "thousands separators",
		"1.234;2\n3,5;4\n":                     "mix commas and points",
		"1\n1e39\n":                            `"1e39" does not fit the type f32`,
		"1\n1_0\n":                             "not a number",
		"a,1,2\nb,3,4\n":                       "column of names",
		"":                                     "no line",
		"1\x002\x00":                           "UTF-8",
		strings.Repeat("a\n", maxTitleLines+1): "first 10000 lines",
	} {
		_, err := Open(strings.NewReader(text), int64(len(text)), "x.csv", ReadOptions{Type: F32})
		wantError(t, err, "x.csv", want)
	}
	for _, cell := range []string{"1.5", "-1", "nan", "18446744073709551616", "9007199254740993.5"} {
		_, _, err := load("x.csv", []byte(cell), ReadOptions{Type: U64})
		wantError(t, err, "x.csv", "does not fit the type u64")
	}
}

func TestEveryHalfSurvivesText(t *testing.T) {
	var halves []uint16
	for bits := range uint16(0x7c01) { // up to infinity
		halves = append(halves, bits, bits|0x8000)
	}
	file := save(t, "x.csv", header(F16, int64(len(halves)/2), 2), bytesOf(halves))
	if _, got := mustLoad(t, "x.csv", file, ReadOptions{Type: F16}); !bytes.Equal(got, bytesOf(halves)) {
		t.Error("the values changed")
	}
}
