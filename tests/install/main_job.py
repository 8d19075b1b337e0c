"""What a user does first with the installed package."""

from pathlib import Path

import numpy as np

import ptolab

x = np.random.default_rng(1).normal(size=(20, 1024)).astype(np.float32)
softmax = ptolab.example("softmax.pto")
run = ptolab.run(ptolab.compile(softmax, auto=True), {"x": x, "rows": 20}, outputs="y")
np.testing.assert_allclose(run.outputs["y"], np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), rtol=1e-5)
assert ptolab.check(softmax).ok
assert ptolab.tune(softmax, {"rows": 20}).candidates["time_us"].min() <= run.time_us
graph = ptolab.example("softmax.onnxtxt")
np.testing.assert_allclose(ptolab.run(graph, {"x": x}, outputs="y").outputs["y"], run.outputs["y"], rtol=1e-5)
as_cpp = ptolab.compile(softmax, emit="cpp")
np.testing.assert_array_equal(
    ptolab.run(as_cpp, {"x": x, "rows": 20}, outputs="y").outputs["y"], run.outputs["y"].ravel()
)
layer = ptolab.example("synthetic_layer")
assert ptolab.replay(layer, measured=layer).time_us > 0

# These find the program and the runtime library from the module's own place.
Path("study.toml").write_text(f'version = 1\nkernels = ["{softmax}"]\nargs.rows = [8, 16]\n')
assert ptolab.sweep("study.toml")["status"].tolist() == ["ok", "ok"]
ptolab.compile(softmax, emit="lib", output="softmax.so")
assert f"{Path(ptolab.__file__).parent}/lib/libptolab_runtime.so".encode() in Path("softmax.so").read_bytes()
assert {"py.typed", "_core.pyi"} <= {path.name for path in Path(ptolab.__file__).parent.iterdir()}
