package tests

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	kit "clbatch/internal/testkit"
)

const (
	watching = `watch = { dir = "inbox", settle = "50ms", input_wait = "1h", read_roots = ["mine"] }`

	factorKernel = "#include \"factor.h\"\nkernel void k(global const float *in, global float *out) { out[0] = in[0] * FACTOR + %d; }\n"
	factorJob    = `
[[job]]
name = "j"
source = "k.cl"
include = ["lib"]
buffers = { in = { read = "x.npy" }, out = { like = "in", write = "y.npy" } }
step = [{ kernel = "k", global = 1 }]
`
)

// submitter is a user with a job in the folder mine, which gives 100 * factor + offset.
type submitter struct{ *kit.Project }

func newSubmitter(t *testing.T) submitter {
	u := submitter{kit.New(t)}
	u.Write("config.toml", watching)
	u.Write("mine/job.toml", factorJob)
	kit.Save(u.Project, "mine/x.npy", []float32{100})
	return u
}

func (u submitter) edit(factor any, offset int) {
	u.Write("mine/lib/factor.h", fmt.Sprintln("// é \xff \\ \"\n#define FACTOR", factor))
	u.Write("mine/k.cl", fmt.Sprintf(factorKernel, offset))
}

func (u submitter) submit(flags ...string) *kit.Process {
	return u.Command(append([]string{"submit", u.Path("mine/job.toml")}, flags...)...)
}

func (u submitter) serve() *kit.Process {
	service := u.Start("")
	service.Await("ready")
	return service
}

func (u submitter) gives(name string, want float32) {
	u.T.Helper()
	u.Until("the receipt of "+name, func() bool { return u.Has("inbox/done/"+name+".json") || u.Has("inbox/failed/"+name+".json") })
	if !u.Has("inbox/done/" + name + ".json") {
		u.T.Fatal(u.Read("inbox/failed/" + name + ".json"))
	}
	kit.Holds(u.Project, "results/"+name+"/j/y.npy", want)
}

func TestSubmitTakesTheSourcesAsTheyAre(t *testing.T) {
	u := newSubmitter(t)
	u.Must(os.Rename(u.Path("mine/x.npy"), u.Path("x.npy"))) // so that all wait
	u.edit(2, 1)
	u.submit().Exits(0).Says("when it starts")
	service := u.serve()
	service.Await("submission_waiting")
	u.edit(3, 2)
	u.submit().Exits(0).Says("job.2")
	u.Write("mine/factor.h", "#define FACTOR 4\n") // comes before the one in lib
	u.submit().Exits(0).Says("job.3")
	service.Stop(syscall.SIGKILL)

	u.Must(os.RemoveAll(u.Path("mine/lib")))
	u.Must(os.Remove(u.Path("mine/k.cl")))
	u.Must(os.Rename(u.Path("x.npy"), u.Path("mine/x.npy")))
	u.serve()
	u.gives("job", 201)
	u.gives("job.2", 302)
	u.gives("job.3", 402)
	if filed := u.Read("inbox/done/job.toml"); strings.Contains(filed, "FACTOR") {
		t.Errorf("the filed job would run old sources if it were dropped again:\n%s", filed)
	}
}

func TestSubmitWaitsOnlyForTheSourcesThatAreMissing(t *testing.T) {
	u := newSubmitter(t)
	u.Write("mine/job.toml", strings.Replace(factorJob, `"k.cl"`, `["late.cl", "k.cl"]`, 1))
	u.Write("mine/k.cl", fmt.Sprintf(factorKernel, 1))
	u.submit().Exits(0).Says("it will wait")
	u.edit("LATE", 2)
	u.Write("mine/late.cl", "#define LATE 5\n")
	u.serve()
	u.gives("job", 501)
}

func TestSubmitTakesNoSourceOutsideTheReadRoots(t *testing.T) {
	u := newSubmitter(t)
	u.edit(2, 1)
	u.Write("outside.h", "#define FACTOR 7\n")
	u.Must(os.Symlink("../outside.h", u.Path("mine/factor.h")))
	u.submit().Exits(2).Says("factor.h", "read_roots")

	// The service goes by its own roots, and not by those of the moment.
	u.Must(os.Remove(u.Path("mine/factor.h")))
	u.submit().Exits(0)
	u.Run(strings.Replace(watching, `["mine"]`, "[]", 1), "--once").Says("lib leads outside")
}

func TestRetryOfASubmissionTakesTheFixedKernel(t *testing.T) {
	u := newSubmitter(t)
	u.edit(2, 1)
	u.Write("mine/lib/factor.h", "\n\nnot C;\n")
	u.serve()
	u.submit("--wait").Exits(1).Says("mine/lib/factor.h:3")
	u.edit(3, 2)
	u.Command("retry", "job").Exits(0)
	u.gives("job", 302)
}

func TestRetryOfARunningSubmissionTakesTheFixedKernel(t *testing.T) {
	u := newSubmitter(t)
	u.Must(os.Rename(u.Path("mine/x.npy"), u.Path("x.npy"))) // so that it waits
	u.edit("not C", 1)
	u.serve()
	u.submit().Exits(0)
	u.edit(3, 2)
	u.Command("retry", "job").Exits(0)
	u.Must(os.Rename(u.Path("x.npy"), u.Path("mine/x.npy")))
	u.gives("job", 302)
}
