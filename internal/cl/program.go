package cl

import (
	"errors"
	"runtime"
	"strings"
	"unsafe"
)

var (
	createFromSource   = declare("clCreateProgramWithSource")
	createFromBinary   = declare("clCreateProgramWithBinary")
	buildProgram       = declare("clBuildProgram")
	getProgramInfo     = declare("clGetProgramInfo")
	getBuildInfo       = declare("clGetProgramBuildInfo")
	releaseProgram     = declare("clReleaseProgram")
	createKernel       = declare("clCreateKernel")
	releaseKernel      = declare("clReleaseKernel")
	setKernelArg       = declare("clSetKernelArg")
	getKernelInfo      = declare("clGetKernelInfo")
	getKernelArgInfo   = declare("clGetKernelArgInfo")
	getKernelGroupInfo = declare("clGetKernelWorkGroupInfo")
)

// Program is a built program.
type Program uintptr

// BuildError is a failed build, with the compiler's log.
type BuildError struct {
	Err error
	Log string
}

func (e *BuildError) Error() string { return e.Err.Error() + "\n" + e.Log }
func (e *BuildError) Unwrap() error { return e.Err }

// Build compiles source.
func (c Context) Build(source, options string) (Program, error) {
	text := []unsafe.Pointer{cString(source)}
	handle, err := createFromSource.create(c.handle, 1, uintptr(first(text)), 0)
	if err != nil {
		return 0, err
	}
	return c.build(handle, options)
}

// BuildBinary makes a program from what Binary gave.
func (c Context) BuildBinary(binary []byte, options string) (Program, error) {
	sizes, binaries := []int{len(binary)}, []unsafe.Pointer{first(binary)}
	handle, err := createFromBinary.create(c.handle, 1, uintptr(unsafe.Pointer(&c.device)),
		uintptr(first(sizes)), uintptr(first(binaries)), 0)
	if err != nil {
		return 0, err
	}
	return c.build(handle, options)
}

func (c Context) build(handle uintptr, options string) (Program, error) {
	const buildLog = 0x1183
	err := buildProgram.call(handle, 1, uintptr(unsafe.Pointer(&c.device)), uintptr(cString(options)), 0, 0)
	if err != nil {
		log, _ := text(getBuildInfo, handle, uintptr(c.device), buildLog)
		Program(handle).Release()
		return 0, &BuildError{err, log}
	}
	return Program(handle), nil
}

// Release frees the program once its kernels are released too.
func (p Program) Release() { releaseProgram.release(uintptr(p)) }

// Binary is the program in the driver's own form.
func (p Program) Binary() ([]byte, error) {
	const binarySizes, binaries = 0x1165, 0x1166
	size, err := one[int](getProgramInfo, uintptr(p), binarySizes)
	if err != nil {
		return nil, err
	}
	if size == 0 {
		return nil, errors.New("the driver gives no binary")
	}
	binary := make([]byte, size)
	places := []unsafe.Pointer{first(binary)}
	err = getProgramInfo.call(uintptr(p), binaries, unsafe.Sizeof(places[0]), uintptr(first(places)), 0)
	runtime.KeepAlive(binary)
	return binary, err
}

// KernelNames lists the program's kernels.
func (p Program) KernelNames() ([]string, error) {
	names, err := text(getProgramInfo, uintptr(p), 0x1168)
	return strings.FieldsFunc(names, func(r rune) bool { return r == ';' }), err
}

// Kernel is a kernel with its arguments. One goroutine at a time may use it.
type Kernel uintptr

// NewKernel makes a kernel object.
func (p Program) NewKernel(name string) (Kernel, error) {
	handle, err := createKernel.create(uintptr(p), uintptr(cString(name)))
	return Kernel(handle), err
}

// Release frees the kernel object.
func (k Kernel) Release() { releaseKernel.release(uintptr(k)) }

// SetBytes sets an argument that is passed by value, or a handle.
func (k Kernel) SetBytes(index int, value []byte) error {
	return setKernelArg.call(uintptr(k), uintptr(index), uintptr(len(value)), uintptr(first(value)))
}

// SetMem sets a buffer or image argument. Mem 0 is a null pointer.
func (k Kernel) SetMem(index int, m Mem) error { return k.setHandle(index, uintptr(m)) }

// SetSampler sets a sampler argument.
func (k Kernel) SetSampler(index int, s Sampler) error { return k.setHandle(index, uintptr(s)) }

func (k Kernel) setHandle(index int, handle uintptr) error {
	return setKernelArg.call(uintptr(k), uintptr(index), unsafe.Sizeof(handle), uintptr(unsafe.Pointer(&handle)))
}

// SetLocal gives a local pointer its size in bytes.
func (k Kernel) SetLocal(index int, size int64) error {
	return setKernelArg.call(uintptr(k), uintptr(index), uintptr(size), 0)
}

// Space is the address space of a parameter.
type Space uint32

// The address spaces.
const (
	Global   Space = 0x119B
	Local    Space = 0x119C
	Constant Space = 0x119D
	Private  Space = 0x119E
)

// Param is a kernel's parameter, with its type as it is written.
type Param struct {
	Name, Type string
	Space      Space
	ReadOnly   bool // a pointer to const or constant, or a read_only image
}

// ParamCount is the number of parameters.
func (k Kernel) ParamCount() (int, error) {
	count, err := one[uint32](getKernelInfo, uintptr(k), 0x1191)
	return int(count), err
}

// Param describes a parameter, if the program was built from source with -cl-kernel-arg-info.
func (k Kernel) Param(index int) (Param, error) {
	const accessReadOnly, qualifierConst = 0x11A0, 1
	kernel, i := uintptr(k), uintptr(index)
	space, err1 := one[Space](getKernelArgInfo, kernel, i, 0x1196)
	access, err2 := one[uint32](getKernelArgInfo, kernel, i, 0x1197)
	typeName, err3 := text(getKernelArgInfo, kernel, i, 0x1198)
	qualifiers, err4 := one[uint64](getKernelArgInfo, kernel, i, 0x1199)
	name, err5 := text(getKernelArgInfo, kernel, i, 0x119A)
	readOnly := space == Constant || access == accessReadOnly || qualifiers&qualifierConst != 0
	return Param{name, typeName, space, readOnly}, errors.Join(err1, err2, err3, err4, err5)
}

// GroupInfo is what a kernel asks of a work-group on one device.
type GroupInfo struct {
	Max         int64    // advice only: NVIDIA runs larger groups
	Required    [3]int64 // all 0 without reqd_work_group_size
	LocalMemory int64    // of its own local variables
}

// GroupInfo queries a kernel that has no arguments set yet.
func (c Context) GroupInfo(k Kernel) (GroupInfo, error) {
	kernel, device := uintptr(k), uintptr(c.device)
	largest, err1 := one[int64](getKernelGroupInfo, kernel, device, 0x11B0)
	required, err2 := one[[3]int64](getKernelGroupInfo, kernel, device, 0x11B1)
	local, err3 := one[int64](getKernelGroupInfo, kernel, device, 0x11B2)
	return GroupInfo{largest, required, local}, errors.Join(err1, err2, err3)
}
