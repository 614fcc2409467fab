//go:build root

package cluster

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	kit "clbatch/internal/testkit"
)

// network is a head and its agents' machines, each a network namespace, on a bridge inside the
// head's. It needs root, and leaves the host's own network as it is.
type network struct {
	*rig
	prefix   string
	machines int
}

const headAddress = "192.0.2.1"

func newNetwork(t *testing.T) *network {
	n := &network{rig: parallelRig(t), prefix: fmt.Sprintf("clbatch-%d-%s-", os.Getpid(), t.Name())}
	n.address = headAddress + ":4222"
	n.addNamespace("head")
	n.ip("head", "link add switch up type bridge")
	n.ip("head", "address add "+headAddress+"/24 dev switch")
	return n
}

func (n *network) do(args ...string) {
	if out, err := exec.Command("ip", args...).CombinedOutput(); err != nil {
		n.T.Fatalf("ip %s: %v: %s", args, err, out)
	}
}

func (n *network) ip(machine, command string) {
	n.do(append([]string{"-n", n.prefix + machine}, strings.Fields(command)...)...)
}

func (n *network) addNamespace(machine string) {
	n.do("netns", "add", n.prefix+machine)
	n.T.Cleanup(func() { n.do("netns", "delete", n.prefix+machine) })
	n.ip(machine, "link set lo up")
}

// on also gives the command a mount namespace of its own.
func (n *network) on(machine string, command ...string) *kit.Process {
	return n.SpawnCmd(exec.Command("ip", append([]string{"netns", "exec", n.prefix + machine}, command...)...))
}

func (n *network) coordinate(config string) *kit.Process {
	n.Write("config.toml", config)
	return n.on("head", kit.Binary, "run", n.Path("config.toml"), "--json")
}

// agent starts one on a new machine, which has a copy of the token and sees nothing of the project.
func (n *network) agent(name, scheme string) *kit.Process {
	n.machines++
	n.addNamespace(name)
	n.ip("head", "link add name "+name+" master switch up type veth peer name eth0 netns "+n.prefix+name)
	n.ip(name, fmt.Sprintf("address add 192.0.2.%d/24 dev eth0", 1+n.machines))
	n.ip(name, "link set eth0 up")
	copied := filepath.Join(n.states, name+".token")
	n.Must(os.WriteFile(copied, []byte(n.token), 0o600))
	agent := n.on(name, append([]string{"sh", "-c", `mount -t tmpfs hidden "$0" && exec "$@"`, n.Dir, kit.Binary},
		n.agentArgs(name, "--url", scheme+"://"+n.address, "--token-file", copied)...)...)
	agent.Await("ready")
	if seen, _ := os.ReadDir(fmt.Sprintf("/proc/%d/root%s", agent.Process.Pid, n.Dir)); len(seen) > 0 {
		n.T.Fatalf("agent %s sees %v", name, seen)
	}
	return agent
}

func (n *network) awaitWork(run *kit.Process, agent string) {
	before := doneBy(run, agent)
	n.Until("work from "+agent, func() bool { return run.Exited() || doneBy(run, agent) >= before+4 })
}

// outputs gives the contents of a results folder, by name.
func (n *network) outputs(folder string) map[string]string {
	contents := map[string]string{}
	n.Must(fs.WalkDir(os.DirFS(n.Path(folder)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != "manifest.jsonl" && entry.Name() != ".owner" {
			contents[name] = n.Read(filepath.Join(folder, name))
		}
		return err
	}))
	return contents
}

const waves = `
[[job]]
name = "scale"
source = ["nap.cl", "wave.cl"]
each.f = { glob = "in/*.npy" }
buffers = { in = { read = "{f}" }, out = { like = "in", write = "{f.name}" }, slept = { type = "i32", shape = [1] } }
step = [
  { kernel = "nap", args = { out = "slept", ms = 100 }, global = 1 },
  { for = "t", range = [0, 2], do = [{ kernel = "wave", global = "in.size" }, { write = "out", to = "steps/{f.stem}-{t}.npy" }] },
]
`

func TestNamespacesSurviveFaults(t *testing.T) {
	n := newNetwork(t)
	const frames = 120
	n.saveInputs(slices.Repeat([]int{100_000}, frames)...)
	n.Write("wave.h", "#define WAVE(x) sin(x)\n")
	n.Write("wave.cl", `#include "wave.h"
kernel void wave(global const float *in, global float *out) { size_t i = get_global_id(0); out[i] += WAVE(in[i] + out[i]); }`)
	jobs := waves + chain + stack
	n.Run("results = 'single'\nstate = 'single-state'" + jobs).Ends(kit.Counts{Done: 2*frames + 1})

	first, cutOff := n.coordinate(n.config(jobs)), n.agent("one", "nats")
	n.awaitWork(first, "one")
	said := len(first.Stop(syscall.SIGKILL).Events("task_done"))
	run := n.coordinate(n.config(jobs))
	n.awaitWork(run, "one")

	n.ip("head", "link set one nomaster") // packets vanish, and neither end is told
	run.Await("agent_lost")
	n.awaitEvents(cutOff, "agent_left", 2)
	doomed := n.agent("two", "nats")
	n.ip("head", "link set one master switch")
	n.awaitWork(run, "one")

	n.awaitWork(run, "two")
	doomed.Stop(syscall.SIGKILL)
	got := run.Wait().Exits(0).Summary()
	if got.Cached < said || got.Done+got.Cached != 2*frames+1 || len(run.Events("task_done")) != got.Done || len(run.Events("agent_lost")) != 2 {
		t.Errorf("after %d were done, the next run gives %+v, and loses %v", said, got.Counts, run.Events("agent_lost"))
	}
	single, cluster := n.outputs("single"), n.outputs("results")
	if len(single) != 4*frames+1 || len(cluster) != len(single) {
		t.Errorf("one machine wrote %d files, and the cluster %d", len(single), len(cluster))
	}
	for name, want := range single {
		if cluster[name] != want {
			t.Errorf("%s differs", name)
		}
	}
}

func TestNamespacesWithAFolderThatIsNotReallyShared(t *testing.T) {
	n := newNetwork(t)
	n.saveInputs(10)
	n.agent("one", "nats")
	for _, folder := range []string{"in", "results"} {
		n.coordinate(n.config("cluster.shared = ['"+folder+"']"+sweep)).Wait().Ends(kit.Counts{Failed: 1}).Says("agent one", "cluster.shared")
	}
}

func TestNamespacesSendNoTokenInTheClearUnlessTold(t *testing.T) {
	n := newNetwork(t)
	binary, err := buildServer()
	n.Must(err)
	server := n.on("head", binary, "--jetstream", "--auth", string(n.token), "--addr", headAddress, "--store_dir", t.TempDir())
	n.Until("the server", func() bool { return n.learnAddress(server.Log()) })
	config := func(scheme string) string {
		return fmt.Sprintf("devices.use = 'none'\ncluster = { token_file = 'token', url = '%s://%s' }%s", scheme, n.address, oneNap)
	}
	n.coordinate(config("nats")).Wait().Exits(2).Says("offers no TLS")
	n.agent("wary", "nats").Wait().Exits(2).Says("offers no TLS")
	n.agent("told", plaintext)
	n.endsOnce(n.coordinate(config(plaintext)), 1)
}
