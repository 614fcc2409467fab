package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"clbatch/jobs/internal/jobtest"
)

func TestTooManySnapshotsAreRefusedBeforehand(t *testing.T) {
	const save, launch = "{ write = 'b', to = '{i}-{b[0]}.npy' }", "{ kernel = 'k', global = 1, if = 'b[0]' }"
	saveIf := func(condition string) string {
		return "{ write = 'b', to = '{i}-{b[0]}.npy', if = '" + condition + "' }"
	}
	loop := func(index, stop, steps string) string {
		return fmt.Sprintf("{ for = %q, range = [0, %q], do = [%s] }", index, stop, steps)
	}
	for steps, refused := range map[string]string{
		loop("t", "1e6", save):                                                         "",
		loop("t", "1e6 + i", save):                                                     "a[i=1]",
		loop("t", "1e15", launch+", { set.n = 'b[0]' }, "+save):                        "a[i=0]",
		loop("t", "1e15", launch) + ", " + loop("t", "2e6", save):                      "a[i=0]",
		loop("t", "1500", loop("u", "t", save)):                                        "a[i=0]",
		loop("t", "2e6", saveIf("t % 2 == 0")):                                         "",
		loop("t", "3e6", saveIf("t % 2 == 0")):                                         "a[i=0]",
		loop("t", "1e15", saveIf("t == 5")):                                            "",
		loop("t", "1e15", saveIf("b[0] > 0")):                                          "",
		loop("t", "1e15", saveIf("b[0] > 0")+", "+save):                                "a[i=0]",
		loop("t", "1e15", "{ set.n = 'b[0]' }, "+saveIf("n == 0")):                     "",
		"{ set.m = 5 }, { set.n = 'm' }, " + loop("t", "n", save):                      "",
		"{ set.m = 3e6 }, { set.n = 'm' }, " + loop("t", "n", save):                    "a[i=0]",
		"{ while = 'b[0]', limit = 1e9, do = [" + save + "] }":                         "",
		"{ while = 'n < 2e6', limit = 1e9, do = [{ set.n = 'n + 1' }, " + save + "] }": "a[i=0]",
	} {
		p := jobtest.NewProject(t)
		_, err := p.TryPlan(jobtest.Job("a", jobtest.Buffer, "each.i = [0, 1]", "vars = { m = 2e6, n = 0 }", "step = ["+steps+"]"))
		if (err == nil) != (refused == "") || err != nil && !strings.Contains(err.Error(), refused+" would write more files than the limit") {
			t.Errorf("%s: got %v, want %q refused", steps, err, refused)
		}
	}
}
