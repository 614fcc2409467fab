// Package jobs parses job files, and evaluates their expressions for a task. Package plan makes the
// tasks. Neither knows anything of OpenCL.
package jobs

import (
	"time"

	"clbatch/jobs/expr"
	"clbatch/jobs/source"
	"clbatch/storage/array"
)

// Job is one [[job]], checked as far as it can be without its inputs or a compiler. It travels to
// workers by encoding/gob, so all that they need is exported.
type Job struct {
	Name     string
	File     string // the job file, for messages
	Dir      string // where relative paths start
	Source   source.Source
	Defines  []Define
	Options  *expr.Template
	Vars     []Assignment
	Buffers  []Buffer
	Steps    []Step
	Needs    []string
	Priority int
	Timeout  time.Duration
	Retries  int
	Devices  []string

	// Only planning needs the rest.
	skipsUnmatched bool
	files          *Files
	axes           []*Axis     // each, in the order written
	references     []reference // names that can be checked only when inherited each values are known
}

// Define is one preprocessor macro.
type Define struct {
	Name  string
	Value *expr.Template
}

// Assignment gives a variable its value, in vars or in a set step.
type Assignment struct {
	Name  string
	Value *expr.Expr
}

// Buffer is one entry of a job's buffers.
type Buffer struct {
	Name       string
	Fill       *expr.Expr   // for a buffer that starts from nothing; nil means 0
	Values     []*expr.Expr // for one that starts from the job file; flat, in C order
	Image      ImageMode
	Rtol, Atol *expr.Expr // nil means 0

	// The other keys as written. A TaskBuffer has what they come to.
	Read, Member, Write, Expect *expr.Template
	Type, Cast                  array.Type
	Shape, Slice                []*expr.Expr // nil when not given
	Offset                      *expr.Expr
	Like                        string
	FromJob, FromBuffer         string
	Gather, Pad                 bool
	Table                       array.TableKeys
}

// ImageMode says how a kernel sees an integer buffer that is passed as an image.
type ImageMode string

// The values of a buffer's image key. It is empty when not given.
const (
	Normalized ImageMode = "normalized"
	Integer    ImageMode = "integer"
)

// Step is one step. Exactly one of the fields after If is set.
type Step struct {
	Place string // for messages: "step 2", or "step 2.1" inside a loop
	If    *expr.Expr

	Launch   *Launch
	Fill     *Fill
	Copy     *Copy
	Swap     *Swap
	Set      []Assignment // all are evaluated before any takes effect
	Snapshot *Snapshot
	For      *For
	While    *While
}

// Launch runs a kernel. Each of Global, Local and Offset is empty, one to three numbers, or one
// expression that gives a list; Scope.Ints flattens them.
type Launch struct {
	Kernel                string
	Named                 map[string]Arg
	Positional            []Arg
	Global, Local, Offset []*expr.Expr
	AnyLocal              bool // local = "auto": the result does not depend on the work-group size
}

// Arg is an argument as written. What it means depends on the parameter, which only a worker knows.
type Arg struct {
	Value       *expr.Expr // a number or expression; a buffer's name, also from { buffer = … }
	Reinterpret bool
	List        []Arg
	Null        bool
	Local       *expr.Expr
	Fields      map[string]Arg
	Sampler     *Sampler
}

// Sampler says how a kernel reads an image. The defaults are filled in.
type Sampler struct {
	Normalized bool
	Address    string // none, clamp_to_edge, clamp, repeat or mirrored_repeat
	Filter     string // nearest or linear
}

// Fill sets elements of a buffer. Start and Count may be nil.
type Fill struct {
	Buffer              string
	Value, Start, Count *expr.Expr
}

// Copy copies elements. Start, Count and ToStart may be nil.
type Copy struct {
	From, To              string
	Start, Count, ToStart *expr.Expr
}

// Swap exchanges what two names hold.
type Swap struct{ A, B string }

// Snapshot saves a buffer as it is at that point.
type Snapshot struct {
	Buffer string
	To     *expr.Template
}

// For is a counted loop. Step may be nil.
type For struct {
	Index             string
	Start, Stop, Step *expr.Expr
	Do                []Step
}

// While is an open loop.
type While struct {
	Cond, Limit *expr.Expr
	Do          []Step
}
