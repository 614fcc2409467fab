package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"clbatch/devicepool/wire"
	"clbatch/internal/engine"
	"clbatch/internal/insight"
	kit "clbatch/internal/testkit"
	"clbatch/scheduler"
)

// script is a run whose report the test writes, for what depends on exact times or on the moment of a redraw.
type script struct {
	mu     sync.Mutex
	report insight.Report
}

func (s *script) Progress() *insight.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	report := s.report
	report.Jobs, report.Devices, report.Updated = slices.Clone(report.Jobs), slices.Clone(report.Devices), time.Now()
	return &report
}

func (s *script) Report(insight.Question) (*insight.Report, error) { return s.Progress(), nil }

func (s *script) change(edit func(*insight.Report)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.report)
}

// watch opens the live page of a report.
func watch(p *kit.Project, report insight.Report) (*tab, *script) {
	report.Running, report.Started = true, time.Now()
	s := &script{report: report}
	server, err := Listen(":0", s)
	p.Must(err)
	p.T.Cleanup(server.Close)
	t := openTab(p)
	t.visit(server.URL)
	return t, s
}

// failing is a job with some causes of failure, each of so many tasks.
func failing(name string, causes, tasks int) insight.Job {
	j := insight.Job{State: "failed", JobStatus: engine.JobStatus{Name: name}}
	for i := range causes {
		example := engine.Example{Task: fmt.Sprint(name, i), Error: fmt.Sprint("cause ", i, " of ", name)}
		j.Problems = append(j.Problems, engine.Problem{State: "failed", Count: tasks, Examples: []engine.Example{example}})
	}
	return j
}

func TestRedrawsKeepSelectionFocusAndClicks(t *testing.T) {
	tab, run := watch(kit.New(t), insight.Report{Jobs: []insight.Job{failing("a", 1, 1), failing("b", 1, 1)}})
	const ofB = `[...document.querySelectorAll("#failures details")].find((fold) => fold.querySelector("b").textContent === "b")`
	const selectIn = `(getSelection().selectAllChildren(%s), true)`
	tab.holds(fmt.Sprintf(`(%s.querySelector("summary").focus(), `+selectIn+`)`, ofB, ofB+`.querySelector("pre")`))
	run.change(func(r *insight.Report) {
		r.Jobs = []insight.Job{failing("new", 1, 1), failing("b", 1, 2), failing("a", 1, 1)}
	})
	tab.shows("failures", "2 tasks failed")
	tab.holds(`String(getSelection()).trim() === "cause 0 of b"`)
	tab.holds(`document.activeElement === ` + ofB + `.querySelector("summary")`)
	tab.holds(`[...document.querySelectorAll("#failures summary b")].map((b) => b.textContent).join() === "new,b,a"`)

	// Selected text that is outdated stays until it is let go.
	tab.holds(fmt.Sprintf(selectIn, ofB+`.querySelector(".badge")`))
	run.change(func(r *insight.Report) { r.Jobs = []insight.Job{failing("b", 1, 3), failing("a", 1, 4)} })
	tab.shows("failures", "4 tasks failed")
	tab.holds(`String(getSelection()) === "2 tasks failed"`)
	tab.holds(`(getSelection().empty(), true)`)
	tab.shows("failures", "3 tasks failed")

	// The heading would move from under the pointer between press and release.
	at := evaluate[[]float64](tab, `((box) => [box.left + 2, box.top + 5])(`+ofB+`.querySelector("b").getBoundingClientRect())`)
	tab.mouse(input.DispatchMouseEventTypeMousePressed, at)
	run.change(func(r *insight.Report) { r.Jobs = []insight.Job{failing("late", 3, 1), failing("b", 1, 3)} })
	tab.holds(`(performance.clearResourceTimings(), true)`)
	tab.await(`performance.getEntriesByName(location.href + "report.json").length >= 2`)
	tab.mouse(input.DispatchMouseEventTypeMouseReleased, at)
	tab.shows("failures", "cause 2 of late")
	tab.holds(`!` + ofB + `.open`)
}

func TestFinishedPartsFillTheBar(t *testing.T) {
	tab, _ := watch(kit.New(t), insight.Report{Jobs: []insight.Job{{State: "running", JobStatus: engine.JobStatus{
		Total: 1, Tasks: engine.Counts{scheduler.Running: 1}, Partial: 0.75, Stages: []engine.StageStatus{{Name: "parts", Done: 3, Total: 4}},
	}}}})
	tab.shows("jobs", "parts 3/4")
	tab.holds(`document.querySelector(".job .meter .done").style.width === "75%"`)
}

func TestATimelineThatHasNotComeIsNotCalledEmpty(t *testing.T) {
	tab, s := watch(kit.New(t), insight.Report{})
	tab.shows("coverage", "No task has been done")
	tab.holds(`window.fetch = ((real) => (url, options) => url === "timeline.json" ? new Promise(() => {}) : real(url, options))(fetch), true`)
	s.change(func(r *insight.Report) { r.Started = r.Started.Add(time.Second) })
	tab.await(`document.getElementById("coverage").textContent === ""`)
}

func TestCausesThatAreLeftOutAreCounted(t *testing.T) {
	tab, _ := watch(kit.New(t), insight.Report{Jobs: []insight.Job{failing("a", 20, 3), failing("b", 20, 3), failing("c", 20, 3), failing("d", 1, 3)}})
	tab.shows("failures", "cause 0 of d", "Not shown: 11 more causes, of 33 tasks")
}

func TestVariantsAreNamedInFull(t *testing.T) {
	job := insight.Job{State: "done", Each: []string{"TILE_WIDTH_AND_HEIGHT_IN_WORK_ITEMS", "ROWS_FOR_EACH_WORK_ITEM", "UNROLLING"}}
	for _, unrolling := range []string{"none", "whole"} {
		job.Kernels = append(job.Kernels, insight.Kernel{Name: "k", Values: []string{"32", "4", unrolling}, Launches: 1, Timed: 1, Seconds: 1})
	}
	tab, _ := watch(kit.New(t), insight.Report{Jobs: []insight.Job{job}})
	tab.shows("kernels", "UNROLLING=whole")
	for _, width := range []int64{1400, 360} {
		tab.do(chromedp.EmulateViewport(width, 700))
		tab.await(fmt.Sprint("innerWidth === ", width))
		tab.holds(`[...document.querySelectorAll(".label")].every((label) => label.scrollWidth <= label.clientWidth)`)
		tab.holds(`document.documentElement.scrollWidth <= innerWidth`)
	}
}

// slowKernels has tasks of one second, whose uploads and downloads take 5 µs.
func slowKernels(name string, tasks int) insight.Report {
	var s insight.Stretch
	for i := range tasks {
		task := insight.Task{Name: fmt.Sprintf("%s[i=%d]", name, i), Kernels: "k", Device: "gpu", Published: int64(i+2) * 1e9}
		start := int64(i+1) * 1030e6 // off the axis's lines
		for phase, took := range []int64{5e3, 9e8, 5e3} {
			task.Phases[wire.Upload+wire.Phase(phase)] = wire.Span{Start: start, End: start + took, Busy: time.Duration(took)}
			start += took
		}
		s.Tasks = append(s.Tasks, task)
	}
	return insight.Report{
		Running: true, Started: time.Now(), Devices: []insight.Device{{ID: "gpu", Name: "card", Done: tasks}},
		Timeline: insight.Timeline{Tasks: tasks, Stretches: []insight.Stretch{s}},
	}
}

const tipIsInView = `((tip) => tip.width > 0 && tip.left >= 0 && tip.top >= 0 && tip.right <= innerWidth && tip.bottom <= innerHeight)` +
	`(document.getElementById("tip").getBoundingClientRect())`

func TestBarsAreNamedByKeyboardAndTouch(t *testing.T) {
	name := strings.Repeat("long", 20)
	tab, _ := watch(kit.New(t), slowKernels(name, 3))
	tab.await(strength + `("kernel")[0] === 1`)
	// The window ends with the timeline, so there is no room below its last bars.
	tab.do(chromedp.EmulateViewport(360, 200, chromedp.EmulateTouch))
	tab.await("innerWidth === 360")
	tab.holds(`(document.getElementById("zoom-fit").focus(), true)`)
	tab.do(chromedp.KeyEvent(kb.Tab))
	tab.holds(`(` + canvas + `.scrollIntoView(false), document.activeElement === ` + canvas + `)`)
	for _, step := range []struct{ key, want string }{
		{kb.ArrowRight, "[i=0]\nupload: 5 µs"},
		{kb.ArrowRight, "[i=1]\nupload"},
		{kb.ArrowDown, "[i=1]\nk: 900 ms"},
		{kb.End, "[i=2]\nk: "},
		{kb.ArrowDown, "[i=2]\ndownload"},
		{"+" + kb.Home, "[i=0]\ndownload"},
	} {
		tab.do(chromedp.KeyEvent(step.key))
		tab.shows("tip", name+step.want)
		tab.holds(tipIsInView)
	}
	tab.do(chromedp.KeyEvent("-" + kb.Escape))
	tab.holds(`document.getElementById("tip").hidden`)

	at := evaluate[[]float64](tab, strength+`("kernel").slice(1)`)
	tab.do(chromedp.TapXY(at[0]+10, at[1]+10))
	tab.shows("tip", "[i=0]\nk: ")
	tab.holds(tipIsInView)
}

func TestShortBarsArePaleAndAZoomEndsWithItsRun(t *testing.T) {
	tab, run := watch(kit.New(t), slowKernels("first", 3))
	tab.await(strength + `("kernel")[0] === 1`)
	tab.holds(`((share) => share > 0.1 && share < 0.35)(` + strength + `("upload")[0])`)
	tab.holds(`(` + canvas + `.focus(), true)`)
	tab.do(chromedp.KeyEvent(kb.Home + strings.Repeat("+", 11) + kb.Escape))
	tab.holds(strength + `("upload")[0] === 1`)

	run.change(func(r *insight.Report) { *r = slowKernels("second", 5) })
	tab.await(`((share) => share > 0.1 && share < 0.35)(` + strength + `("download")[0])`)
	tab.holds(`(` + canvas + `.focus(), true)`)
	tab.do(chromedp.KeyEvent(kb.End))
	tab.shows("tip", "second[i=4]")
}

func TestThumbnailsShowResultsAsTheyAre(t *testing.T) {
	p := kit.New(t)
	volume := kit.Series(9*8*8, func(i int) uint8 { return uint8(100 + i/64) })
	finals := map[string]string{}
	kit.Save(p, "white.png", slices.Repeat([]uint8{255}, 64), 8, 8)
	kit.Save(p, "glass.png", slices.Repeat([]uint8{0, 255, 0, 51}, 64), 8, 8, 4)
	for _, name := range []string{"volume.tif", "volume.npy", "volume.h5", "volume.zarr"} {
		kit.Save(p, name, volume, 9, 8, 8)
	}
	var outputs []string
	for i := range 60 {
		outputs = append(outputs, fmt.Sprint("snapshot", i, ".png"))
		kit.Save(p, outputs[i], volume, 72, 8)
	}
	for _, name := range []string{"white.png", "glass.png", "volume.tif", "volume.npy", "volume.h5", "volume.zarr"} {
		finals[name] = name
		outputs = append(outputs, name)
	}
	tab, _ := watch(p, insight.Report{Jobs: []insight.Job{
		{State: "done", JobStatus: engine.JobStatus{Name: "job", Folder: p.Dir, Tasks: engine.Counts{scheduler.Done: 1}}},
	}})
	// A manifest comes a little after its tasks have been counted.
	tab.await(`performance.getEntriesByName(location.href + "pictures.json").length > 0`)
	var manifest bytes.Buffer
	p.Must(json.NewEncoder(&manifest).Encode(map[string]any{"outputs": outputs, "buffers": finals}))
	p.Write("manifest.new", manifest.String())
	p.Must(os.Rename(p.Path("manifest.new"), p.Path("manifest.jsonl")))

	tab.await(`document.images.length === 6 && [...document.images].every((image) => image.naturalWidth > 0)`)
	got := evaluate[[]string](tab, `[...document.images].map((image) => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  pen.drawImage(image, 0, 0);
  return image.parentNode.nextSibling.innerText.replaceAll("\n", "; ") + "; " + pen.getImageData(0, 0, 1, 1).data;
})`)
	for i, want := range []string{
		"white.png; 8 × 8; all 255; 255,255,255,255", "glass.png; 8 × 8 × 4; 0 to 255; 0,255,0,51",
		"volume.tif; 9 × 8 × 8, slice 4; all 104; 104,104,104,255", "volume.npy; 9 × 8 × 8, slice 4; all 104",
		"volume.h5; 9 × 8 × 8, slice 4; all 104", "volume.zarr; 9 × 8 × 8, slice 4; all 104",
	} {
		if !strings.HasPrefix(got[i], want) {
			t.Errorf("got %q, want %q", got[i], want)
		}
	}
}

func TestManyTabsLeaveRoomForRequests(t *testing.T) {
	server, err := Listen(":0", new(script))
	if err != nil {
		t.Fatal(err)
	}
	var streams []io.Reader
	for range pagesPerAddress + 1 {
		response, err := http.Get(server.URL + "end")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		streams = append(streams, response.Body)
	}
	if oldest, err := io.ReadAll(streams[0]); len(oldest) > 0 || err != nil {
		t.Errorf("the oldest page got %q, %v", oldest, err)
	}
	server.Close()
	for _, stream := range streams[1:] {
		if sent, _ := io.ReadAll(stream); !bytes.Contains(sent, []byte(`"running":false`)) {
			t.Errorf("a page got %q", sent)
		}
	}
}
