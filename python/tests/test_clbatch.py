"""These run the program on the PATH, with real kernels. tests/python_test.go starts them."""

import contextlib
import io
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

import clbatch

SCALE = """
kernel void scale(global const float *in, global float *out, float gain) {
    out[get_global_id(0)] = gain * in[get_global_id(0)];
}"""
DATA = np.arange(48, dtype="f4").reshape(6, 8)


def scale(data=DATA, write="out.npy", **keys):
    return {"job": [{
        "name": "scale", "code": SCALE, "vars": {"gain": 2},
        "buffers": {"in": {"read": data}, "out": {"like": "in", "write": write}},
        "step": [{"kernel": "scale", "global": "in.size"}], **keys,
    }]}


class InFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="a {b} ")))
        self.enterContext(contextlib.chdir(self.folder))


class Running(InFolder):
    def test_a_file_runs_with_variables_and_its_results_come_in_task_order(self):
        Path("project").mkdir()
        np.save("project/in.npy", DATA)
        Path("project/config.toml").write_text(f"""
            [[job]]
            name = "scale"
            code = '''{SCALE}'''
            each.n = [3, 1, 2]
            vars = {{ base = 1, weights = [1, 1] }}
            buffers.in = {{ read = "in.npy" }}
            buffers.out = {{ like = "in", write = "{{n}}.npy" }}
            step = [{{ kernel = "scale", args = {{ gain = "base * n * weights[1]" }}, global = "in.size" }}]""")
        run = clbatch.run("project/config.toml", set={"base": np.float32(0.5), "weights": np.array([0, 4])})
        self.assertEqual(list(run), ["scale"])
        self.assertEqual([result.each for result in run["scale"]], [{"n": 3}, {"n": 1}, {"n": 2}])
        for result in run["scale"]:
            self.assertEqual(result.outputs, [self.folder / f"project/results/scale/{result.each['n']}.npy"])
            assert_array_equal(result.load("out"), 2 * result.each["n"] * DATA)

    def test_an_array_stays_cached_until_it_changes(self):
        data = DATA.copy()
        data[0, 1] = np.nan
        self.assertEqual(clbatch.run(scale(data)).summary["done"], 1)
        again = clbatch.run(scale(np.asfortranarray(data)))
        self.assertEqual(again.summary["cached"], 1)
        assert_array_equal(again["scale"][0].load("out"), 2 * data)
        data[0, 0] = -0.0
        self.assertTrue(np.signbit(clbatch.run(scale(data))["scale"][0].load("out")[0, 0]))
        self.assertEqual(len(list(Path(".clbatch/arrays").glob("*.npy"))), 1)
        self.assertEqual(clbatch.run(scale(data), force=True).summary["done"], 1)

    def test_arrays_of_any_layout_give_the_same_result(self):
        for data in DATA.T, DATA[::2, ::-1], DATA.astype(">f4"), np.broadcast_to(DATA[0], (3, 8)):
            assert_array_equal(clbatch.run(scale(data), folder="other")["scale"][0].load("out"), 2 * data)

    def test_arrays_in_the_tables_of_a_list_are_kept_apart(self):
        cases = [{"name": "a", "read": DATA}, {"name": "b", "read": DATA + 1}]
        first, second = clbatch.run(scale("{case.read}", "{case.name}.npy", each={"case": cases}))["scale"]
        assert_array_equal(first.load("out"), 2 * DATA)
        assert_array_equal(second.load("out"), 2 * (DATA + 1))

    def test_set_takes_the_numbers_that_vars_do(self):
        config = scale(DATA + 1, vars={"gain": 2, "unused": [0]})
        run = clbatch.run(config, set={"gain": -np.inf, "unused": range(3)})
        self.assertTrue(np.isneginf(run["scale"][0].load("out")).all())

    def test_a_masked_array_is_refused(self):
        with self.assertRaisesRegex(clbatch.Error, "job.scale.buffers.in.read: .* mask"):
            clbatch.run(scale(np.ma.masked_less(DATA, 3)))

    def test_devices(self):
        self.assertGreater(clbatch.devices()[0]["memory"], 0)


class Loading(InFolder):
    def test_every_format_loads(self):
        raw = {"type": "f32", "shape": DATA.shape}
        for suffix, keys in {"tif": {}, "h5": {}, "zarr": {}, "csv": {"type": "f32"}, "raw": raw}.items():
            result = clbatch.run(scale(write=f"out.{suffix}"))["scale"][0]
            assert_array_equal(result.load("out", **keys), 2 * DATA)
        with self.assertRaisesRegex(clbatch.Error, "type"):
            result.load("out")

    def test_a_region_or_a_mapping_is_all_that_is_read(self):
        result = clbatch.run(scale())["scale"][0]
        assert_array_equal(result.load("out", slice=[[1, 3]]), 2 * DATA[1:3])
        self.assertIsInstance(result.load("out", mmap=True), np.memmap)
        with self.assertRaisesRegex(clbatch.Error, r"^[^:]*out.npy: slice = \[0, 99\]"):
            result.load("out", slice=[0, 99])
        with self.assertRaisesRegex(KeyError, "only out"):
            result.load("in")

    def test_a_result_never_gives_a_later_runs_data(self):
        first = clbatch.run(scale())["scale"][0]
        second = clbatch.run(scale(), set={"gain": 3})["scale"][0]
        assert_array_equal(second.load("out"), 3 * DATA)
        with self.assertRaisesRegex(clbatch.Error, "replaced"):
            first.load("out")


class Failing(InFolder):
    def test_a_bad_key_is_named_by_the_program(self):
        with self.assertRaisesRegex(clbatch.Error, "prioirty") as caught:
            clbatch.run(scale(prioirty=1))
        self.assertEqual(caught.exception.exit_code, 2)
        self.assertEqual(pickle.loads(pickle.dumps(caught.exception)).messages, caught.exception.messages)

    def test_a_build_log_is_given_once(self):
        with self.assertRaisesRegex(clbatch.Error, r"(?s)misspelt.*3 tasks") as caught:
            clbatch.run(scale(code=SCALE.replace("gain *", "misspelt *"), write="{n}.npy", each={"n": range(3)}))
        self.assertEqual(len(caught.exception.messages), 1)

    def test_the_other_tasks_results_are_kept(self):
        config = scale(write="{gain}.npy", each={"gain": [2, 3]}, vars=None)
        config["job"][0]["buffers"]["out"]["expect"] = 3 * DATA
        with self.assertRaisesRegex(clbatch.Error, r"scale\[gain=2\]") as caught:
            clbatch.run(config)
        self.assertEqual([result.each for result in caught.exception.run["scale"]], [{"gain": 3}])


# A task says that it has begun, and ends when it is let.
HELD = {"limits": {"commands": 1}, "job": [{
    "name": "held", "each": {"n": [0, 1, 2]}, "buffers": {"out": {"write": "{n}.txt"}},
    "command": ["timeout", "60", "sh", "-c", 'touch begun; until [ -e go ]; do sleep 0.05; done; echo > "$0"', "{out}"],
}]}


class Watching(InFolder):
    def start(self):
        """Gives a Python whose first task has begun."""
        # If a script runs the tests in the background, they inherit that interrupts are ignored.
        heed = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
        script = f"{heed}; import sys; sys.path[:] = {sys.path}; import clbatch; clbatch.run({HELD})"
        command = [sys.executable, "-Bc", script]
        python = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
        self.enterContext(python)
        self.addCleanup(Path("go").touch)
        while not Path("begun").exists():
            self.assertIsNone(python.poll())
            time.sleep(0.02)
        return python

    def read_until(self, python, text):
        said = ""
        while text not in said:
            letter = python.stderr.read(1)
            self.assertTrue(letter, said)
            said += letter
        return said

    def test_there_is_one_bar_and_no_line_for_a_task(self):
        python = self.start()
        said = self.read_until(python, "0/3 tasks")
        with self.assertRaisesRegex(clbatch.Error, "another run"):
            clbatch.run(scale())
        Path("go").touch()
        said += python.stderr.read()
        self.assertEqual(python.wait(), 0)
        self.assertIn("3/3 tasks", said)
        self.assertEqual({line[:8] for line in said.splitlines() if line}, {"clbatch:"})

    def test_an_interrupt_lets_the_running_task_finish(self):
        python = self.start()
        os.killpg(python.pid, signal.SIGINT)  # as a terminal or a notebook sends it
        self.read_until(python, "a second signal")
        Path("go").touch()
        self.assertIn("KeyboardInterrupt", python.stderr.read())
        summary = clbatch.run(HELD, progress=False).summary
        self.assertEqual((summary["cached"], summary["done"]), (1, 2))

    def test_what_a_kernel_prints_is_shown(self):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            clbatch.run(scale(DATA[:1, :1], code=SCALE.replace("{", '{ printf("gain %d\\n", (int)gain);')))
        self.assertIn("gain 2", printed.getvalue())
