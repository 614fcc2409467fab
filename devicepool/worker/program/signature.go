package program

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"clbatch/devicepool/worker/device"
	"clbatch/internal/cl"
	"clbatch/storage/array"
)

// signature is what a kernel takes, with typedefs resolved.
type signature struct {
	Symbol string // the driver's name for it
	Params []param
	Group  cl.GroupInfo
}

func (s *signature) usesLocalMemory() bool {
	return s.Group.LocalMemory > 0 || slices.ContainsFunc(s.Params, func(p param) bool { return p.Kind == localPointer })
}

type param struct {
	cl.Param
	Kind  paramKind
	Of    ctype // its type, or what it points to
	Image cl.ImageKind
}

type paramKind uint8

const (
	unsupported paramKind = iota
	byValue
	pointer
	localPointer
	image
	sampler
)

// ctype is the layout of a C type on one device. With no Size it is void or unknown.
type ctype struct {
	Size    int
	Void    bool
	Scalar  array.Type // of a number or a vector
	Width   int        // 1 for a number
	Element *ctype     // of an array
	Members []member   // of a struct or a union
}

type member struct {
	Name   string
	Offset int
	Of     ctype
}

func (p *param) blame(err error) error {
	return fmt.Errorf("parameter %q (%s): %w", p.Name, p.Type, err)
}

// numberType is a built-in type, and the macro that says whether a device has it.
type numberType struct {
	name, needs string
	ctype
}

var numberTypes = func() (all []numberType) {
	add := func(name, needs string, scalar array.Type, width int) {
		room := width
		if width == 3 {
			room = 4
		}
		all = append(all, numberType{name, needs, ctype{Size: scalar.Size() * room, Scalar: scalar, Width: width}})
	}
	for i, name := range []string{"char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"} {
		scalar := array.I8 + array.Type(i)
		needs := map[array.Type]string{array.F16: "cl_khr_fp16", array.F64: "cl_khr_fp64"}[scalar]
		for _, width := range []int{2, 3, 4, 8, 16} {
			add(fmt.Sprint(name, width), needs, scalar, width)
		}
		if scalar == array.F16 {
			needs = "" // any device can point to halves
		}
		add(name, needs, scalar, 1)
	}
	add("signed char", "", array.I8, 1)
	add("bool", "", array.U8, 1)
	return all
}()

var imageKinds = map[string]cl.ImageKind{
	"image1d_t": cl.Image1D, "image1d_array_t": cl.Image1DArray,
	"image2d_t": cl.Image2D, "image2d_array_t": cl.Image2DArray, "image3d_t": cl.Image3D,
}

// describeKernels reads the signatures of a program built from r. Those named bare take nothing.
func describeKernels(d *device.Device, p cl.Program, r recipe, bare []string) (map[string]*signature, error) {
	names, err := p.KernelNames()
	if err != nil {
		return nil, err
	}
	declared := scanDeclarations(r.text)
	signatures := map[string]*signature{}
	unknown := map[string][]*ctype{}
	for _, name := range names {
		s, err := describeKernel(d, p, name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		signatures[asWritten(name, r.text)] = s
		if slices.Contains(bare, name) {
			s.Params = nil
		}
		for i := range s.Params {
			s.Params[i].Name = asWritten(s.Params[i].Name, r.text)
			if spelling := s.Params[i].classify(declared); spelling != "" {
				unknown[spelling] = append(unknown[spelling], &s.Params[i].Of)
			}
		}
	}
	return signatures, probeTypes(d, r, declared, unknown)
}

// asWritten undoes PoCL's renaming of what is called like a built-in function, such as step or length.
func asWritten(name, source string) string {
	if plain, renamed := strings.CutPrefix(name, "_cl_"); renamed && !regexp.MustCompile(`\b`+regexp.QuoteMeta(name)+`\b`).MatchString(source) {
		return plain
	}
	return name
}

func describeKernel(d *device.Device, p cl.Program, name string) (*signature, error) {
	k, err := p.NewKernel(name)
	if err != nil {
		return nil, err
	}
	defer k.Release()
	count, err := k.ParamCount()
	if err != nil {
		return nil, err
	}
	s := &signature{Symbol: name, Params: make([]param, count)}
	for i := range s.Params {
		s.Params[i].Param, err = k.Param(i)
		if err != nil {
			return nil, err
		}
	}
	s.Group, err = d.Context.GroupInfo(k)
	if d.IsNVIDIA() && s.Group.LocalMemory == 1 { // its answer for none
		s.Group.LocalMemory = 0
	}
	return s, err
}

// classify works out what it can from a parameter's spelling, and returns the type, if any, that
// the compiler must be asked about.
func (p *param) classify(declared declarations) string {
	spelling, isPointer := strings.CutSuffix(p.Type, "*")
	spelling = strings.TrimSpace(spelling)
	if !isPointer {
		words := strings.Fields(spelling) // some drivers keep the access qualifier
		switch opaque := declared.opaque(words[len(words)-1]); {
		case opaque == "sampler_t":
			p.Kind = sampler
			return ""
		case opaque != "":
			p.Image = imageKinds[opaque]
			if p.Image != 0 {
				p.Kind = image
			}
			return ""
		}
	}
	switch p.Space {
	case cl.Private:
		p.Kind = byValue
	case cl.Local:
		p.Kind = localPointer
	default:
		p.Kind = pointer
	}
	if p.Kind != byValue && !isPointer {
		return "__typeof__(*(" + spelling + ")0)" // a typedef of a pointer
	}
	p.Of.Void = spelling == "void"
	if p.Of.Void {
		return ""
	}
	name := strings.TrimPrefix(spelling, "atomic_")
	if i := slices.IndexFunc(numberTypes, func(n numberType) bool { return n.name == name }); i >= 0 {
		p.Of = numberTypes[i].ctype
		return ""
	}
	return spelling
}
