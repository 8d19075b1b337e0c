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
assert {"py.typed", "_core.pyi"} <= {path.name for path in Path(ptolab.__file__).parent.iterdir()}
