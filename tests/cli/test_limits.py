"""Each stated limit under a cap on memory and time, and each output under a full disk and a kill."""

import resource
import signal

import numpy as np
import pytest
from conftest import PROGRAM

# AddressSanitizer reserves terabytes of addresses, and is several times slower.
SANITIZED = b"__asan_init" in PROGRAM.read_bytes()


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (60 if SANITIZED else 10,) * 2)
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30,) * 2)


def kernel(ptolab, body):
    constants = "%0 = arith.constant 0 : index\n%1 = arith.constant 1 : index\n"
    tile = "!pto.tile_buf<vec, 1x8xf32>"
    work = f"%f = arith.constant 1.0 : f32\n%t = pto.alloc_tile : {tile}\n"
    work += f"pto.texpands ins(%f : f32) outs(%t : {tile})\n"
    return ptolab.write("k.pto", f"func.func @k(%n: index) {{\n{constants}{work}{body}\nreturn\n}}\n")


def nest(ptolab, depth, bound="%1"):
    loops = "".join(f"scf.for %i{i} = %0 to {bound} step %1 {{\n" for i in range(depth))
    return kernel(ptolab, loops + "}\n" * depth)


def refusal(ptolab, *words):
    return ptolab(*words, status=2, preexec_fn=capped).stderr


@pytest.mark.parametrize("name", ["large.pto", "large.onnxtxt"])
def test_text(ptolab, name):
    with open(ptolab.folder / name, "wb") as sparse:
        sparse.truncate((64 << 20) + 1)
    assert "--max-text-bytes" in refusal(ptolab, "run", name)


def test_text_without_end_and_text_that_inlining_would_blow_up(ptolab):
    assert "--max-text-bytes" in refusal(ptolab, "run", "/dev/zero")
    calls = ["%0 = arith.constant 0 : index\n"] + [f"func.call @f{i}() : () -> ()\n" * 2 for i in range(60)]
    helpers = "".join(f"func.func private @f{i}() {{\n{body}return\n}}\n" for i, body in enumerate(calls))
    ptolab.write("k.pto", helpers + "func.func @k() {\nfunc.call @f60() : () -> ()\nreturn\n}")
    assert "--max-text-bytes" in refusal(ptolab, "run", "k.pto", "--max-text-bytes", 1 << 20)


def test_nesting(ptolab):
    ptolab("run", nest(ptolab, 255), preexec_fn=capped)
    for depth in (100_000, 300):
        assert "--max-nesting" in refusal(ptolab, "run", nest(ptolab, depth))
    ptolab("run", "k.pto", "--max-nesting", 400, preexec_fn=capped)


@pytest.mark.parametrize(("depth", "trips"), [(1, 10**15), (3, 10**5), (250, 2)])
def test_steps_are_refused_before_they_are_spent(ptolab, depth, trips):
    words = ("run", nest(ptolab, depth, "%n"), "--arg", f"n={trips}", "--max-steps", 10**13)
    assert "--max-steps" in refusal(ptolab, *words)


def test_a_gemm_with_a_mistyped_size_is_refused_at_once(ptolab):
    sizes = [f"--arg={side}={2**20}" for side in "mnk"]
    assert "--max-steps" in refusal(ptolab, "run", ptolab.example("gemm"), *sizes)


def test_an_inner_loop_that_shrinks_is_not_taken_to_stay_long(ptolab):
    body = """scf.for %i = %0 to %n step %1 {
      %far = arith.muli %i, %n : index
      scf.for %j = %far to %n step %1 {
      }
    }"""
    ptolab("run", kernel(ptolab, body), "--arg", "n=10000", "--max-steps", 100_000, preexec_fn=capped)


def test_tensor_data(ptolab):
    add = ("run", ptolab.example("add"), "--max-steps", 10**15)
    assert "--max-tensor-bytes" in refusal(
        ptolab, *add, "--arg", f"n={10**14}", "--seed", 1, "--save", "z=z.npy"
    )
    np.lib.format.open_memmap(ptolab.folder / "x.npy", "w+", np.float16, (1 << 30,))
    assert "--max-tensor-bytes" in refusal(ptolab, *add, "--arg", "x=x.npy", "--max-tensor-bytes", 1 << 30)
    # Timing touches no data: these three tensors would be 1.5 GiB.
    ptolab(*add, "--arg", f"n={1 << 28}", "--blocks", 48, preexec_fn=capped)


def test_tasks(ptolab):
    tasks = ",".join(f'{{"task_id":{i},"kernel_ids":[-1,1,-1]}}' for i in range(10**6 + 1))
    ptolab.write("deps.json", f'{{"tasks":[{tasks}],"tensors":[],"edges":[]}}')
    assert "--max-tasks" in refusal(ptolab, "replay", "deps.json")


def test_blocks(ptolab):
    assert "--max-blocks" in refusal(
        ptolab, "run", ptolab.example("add"), "--arg", "n=9", "--blocks", 10**6 + 1
    )


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize(
    "command",
    [
        "compile add.pto -o out",
        "run add.pto --arg n=999 --seed 1 --save z=out",
        "run add.pto --arg n=999 --trace out",
        "run add.pto --arg n=999 --baseline out --update-baseline",
        "check add.pto --junit out",
        "check add.pto --sarif out",
        "tune add.pto --arg n=999 -o out",
        "sweep e.toml -o out",
    ],
)
def test_a_full_disk_or_a_kill_leaves_the_old_output_and_no_litter(ptolab, command, killed):
    def small_disk():
        # Unless it is ignored, this signal kills the writer in the middle of its write.
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def files():
        return {path.name: path.read_bytes() for path in ptolab.folder.iterdir() if path.is_file()}

    ptolab.write("add.pto", ptolab.example("add").read_text())
    ptolab.write("e.toml", 'kernels = "add.pto"\narg.n = [1, 2]')
    ptolab(*command.split())
    before = files()
    done = ptolab(*command.split(), status=-signal.SIGXFSZ if killed else 2, preexec_fn=small_disk)
    assert killed or "cannot write out" in done.stderr
    assert files() == before


def test_a_sweep_that_fills_the_disk_keeps_its_finished_points(ptolab):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))

    ptolab.write("e.toml", f'kernels = "{ptolab.example("add")}"\narg.n = {list(range(1, 11))}')
    assert "cannot write e.csv.journal" in ptolab("sweep", "e.toml", status=2, preexec_fn=small_disk).stderr
    whole_lines = (ptolab.folder / "e.csv.journal").read_text().count("\n") - 1
    report = ptolab.json("sweep", "e.toml")
    assert (report["resumed"], report["ok"]) == (whole_lines, 10) and whole_lines > 0
