"""--device ascend, through the stand-ins for ACL and bisheng."""

import shutil
import sys
from collections import Counter

import numpy as np
import pytest
from conftest import ROOT
from small_kernels import product
from stand_in import CANN, launches

RELEASES = ("aclrtFree", "aclrtDestroyEvent", "aclrtDestroyStream", "aclrtResetDevice", "aclFinalize")


@pytest.fixture
def add(ptolab, card):
    def run(*options, device="ascend", status=0, json=False):
        words = ["run", ptolab.example("add"), "--arg", "n=1000", "--seed", 1, "--device", device, *options]
        return (ptolab.json if json else ptolab)(*words, status=status)

    return run


def test_a_run_copies_launches_times_and_releases(ptolab, card, rng):
    x, y = rng.normal(size=(2, 20000)).astype(np.float16)
    z = ptolab.values(ptolab.example("add"), "z", "--device", "ascend:1", "--blocks", 2, x=x, y=y, n=20000)
    assert np.array_equal(z, x + y)
    calls = [call for call in card.take_calls() if not call.startswith("bisheng")]
    assert calls[0] == "aclInit" and "CARD 1" in calls
    assert calls[-3:] == ["aclrtDestroyStream", "aclrtResetDevice", "aclFinalize"]
    assert len(launches(calls)) == 1 + 3 + 20
    assert all("blocks=2" in call for call in calls if call.startswith("launch"))


def test_the_median_leaves_out_loading_flushing_and_outliers(add):
    cold = add(json=True)
    assert cold["time_us"] == pytest.approx(20)
    assert (cold["spread"]["samples"], round(cold["spread"]["max_us"])) == (20, 120)
    warm = add("--l2", "warm", "--repeats", 3, "--warmups", 0, json=True)
    assert (warm["time_us"], warm["spread"]["samples"]) == (pytest.approx(10), 3)


def test_a_stand_in_is_never_called_measured(add):
    result = add(json=True)
    assert (result["source"], result["card"]) == ("stand-in", "Ascend910B2")
    assert "cores" not in result and result["simulated_us"] == add(device="sim", json=True)["time_us"]
    text = add().stdout
    assert "us stand-in" in text and "measured" not in text


@pytest.mark.parametrize(
    "behaviour, kind, message",
    [
        ("wrong", "wrong", "in z, 1 of 1000 values differ"),
        ("idle", "wrong", "values differ"),
        ("fault", "crashed", "507015 (AI core exception): said by the stand-in"),
        ("tire", "crashed", "507015"),
        ("hang", "hung", "no end within 0.5 s"),
    ],
)
def test_a_failing_kernel_has_no_time_and_the_card_is_released(add, card, tmp_path, behaviour, kind, message):
    card.set(kernels=f"add:{behaviour}")
    result = add("--kernel-timeout", 0.5, "--save", "z=z.npy", status=1, json=True)
    [finding] = result["findings"]
    assert finding["kind"] == kind and message in finding["message"]
    assert "time_us" not in result and not (tmp_path / "z.npy").exists()
    assert card.take_calls()[-1] == "aclFinalize"


def test_the_tolerance_can_be_raised(add, card):
    card.set(kernels="add:wrong")
    add("--tolerance", 2)
    add("--no-check")


def test_only_stale_elements_may_be_anything(ptolab, card, tmp_path):
    def compute(good_rows):
        script = tmp_path / "compute"
        script.write_text(f"""#!{sys.executable}
import sys
import numpy as np
a, b, c = (np.fromfile(path, type).astype("f4") for path, type in zip(sys.argv[3:], ["f2", "f2", "f4"]))
c[:256] = (a[:1024].reshape(16, 64) @ b[:1024].reshape(64, 16)).ravel()
c[{good_rows} * 16 : 256] = 12345
c.tofile(sys.argv[5])
""")
        script.chmod(0o755)
        card.set(compute=str(script))

    kernel = ptolab.write("product.pto", product(32, loaded=8))
    ptolab("tune", kernel, "--shortlist", 1, "--repeats", 1, "--export", "search")
    for words in (["run", kernel, "--device", "ascend", "--repeats", 1], ["measure", "search"]):
        compute(good_rows=8)
        ptolab(*words)
        compute(good_rows=7)
        assert "in c, 16 of 256" in ptolab(*words, status=1).stderr


def test_a_kernel_that_uses_up_its_work_gets_it_back_for_each_time(ptolab, card):
    text = ptolab.example("add").read_text().replace("%n: index", "%work: !pto.ptr<i32>")
    counting_down = """%c0 = arith.constant 0 : index
    %none = arith.constant 0 : i32
    %left_i32 = pto.load_scalar %work[%c0] : !pto.ptr<i32> -> i32
    %n = arith.index_cast %left_i32 : i32 to index
    pto.store_scalar %none, %work[%c0] : !pto.ptr<i32>, i32
    %width ="""
    kernel = ptolab.write("k.pto", text.replace("@add", "@drain").replace("%width =", counting_down))
    np.save(ptolab.folder / "work.npy", np.array([64], np.int32))
    for l2 in ("cold", "warm"):
        ptolab("run", kernel, "--arg", "work=work.npy", "--device", "ascend", "--no-check", "--l2", l2)
        calls = [call.split()[0] for call in card.take_calls()]
        order = "".join(call[-3:] for call in calls if call in ("launch", "aclrtMemcpy"))
        assert order.count("nch") > 20 and "nchnch" not in order


def test_a_kernel_that_computes_nothing_is_caught_without_a_seed(ptolab, card):
    card.set(kernels="add:idle")
    ptolab("run", ptolab.example("add"), "--arg", "n=1000", "--device", "ascend", status=1)


def test_every_call_may_fail(add, card):
    add("--repeats", 1, "--warmups", 1)
    counts = Counter(call for call in card.take_calls() if call.startswith("acl"))
    assert len(counts) >= 17
    for call, count in counts.items():
        for nth in range(1, count + 1):
            card.set(fail=f"{call} {nth} 507899")
            is_wait = call.startswith("aclrtSynchronize")
            harmless = call in (*RELEASES, "aclrtGetDeviceInfo") or (is_wait and nth == count)
            done = add("--repeats", 1, "--warmups", 1, status=0 if harmless else 1 if is_wait else 3)
            assert harmless or f"{call} failed with 507899" in done.stderr
            calls = card.take_calls()
            assert "INJECTED" in calls and (call == "aclInit" or "aclFinalize" in calls[-2:])


def test_what_is_missing_is_named(add, card, tmp_path, monkeypatch):
    assert "no Ascend card 2: the runtime sees 2" in add(device="ascend:2", status=3).stderr
    card.set(card="Ascend310P3 8 8 1")
    assert "is an Ascend310P3" in add(status=3).stderr

    root = tmp_path / "cann"
    monkeypatch.setenv("ASCEND_HOME_PATH", str(root))
    assert "ASCEND_HOME_PATH names" in add(status=3).stderr
    root.mkdir()
    if not shutil.which("bisheng"):
        assert "bisheng is neither in" in add(status=3).stderr
    (root / "bin").symlink_to(CANN / "bin")
    assert "set PTO_LIB_PATH" in add(status=3).stderr
    monkeypatch.setenv("PTO_LIB_PATH", str(CANN))
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    assert "cannot load CANN's ACL runtime" in add(status=3).stderr
    (root / "lib64").mkdir()
    shutil.copy(CANN / "lib64" / "libacl_rt.so", root / "lib64" / "libascendcl.so")
    card.set(card="Ascend910_9391 24 48 1")
    add("--chip", "910c")


def test_the_card_is_held_against_the_chip(add, card, tmp_path):
    card.set(card="Ascend910B3 20 40 1")
    assert "has 20 cube and 40 vector cores, but 910b2 has 24 and 48" in add(status=2).stderr
    assert add("--chip", "910b3").stderr == ""
    assert "runs at 1800" in add("--chip", "910b3", "--chip-set", "clock_mhz=1500", status=2).stderr
    card.set(card="Ascend910B4 20 40 1")
    assert "is no 910b3; name the card's chip with --chip 910b4" in add("--chip", "910b3", status=2).stderr
    (tmp_path / "mine.toml").write_text('version = 1\nextends = "910b3"\n')
    assert "runs at 1500 MHz, but mine at 1800" in add("--chip", "mine.toml", status=2).stderr
    card.set(card="Ascend910_9362 20 40 1")
    assert "a chip file" in add("--chip", "910b3", status=2).stderr
    add("--chip", "mine.toml")
    card.set(card="Ascend950PR 32 64 1")
    assert "name that chip with --chip" in add(status=2).stderr


def test_bad_requests_never_reach_the_card(ptolab, add, card):
    for device in ("ascend:", "ascend:-1", "ascend:1x"):
        add(device=device, status=2)
    for options in (("--repeats", 0), ("--kernel-timeout", 0), ("--sync", "ideal"), ("--trace", "t.json")):
        assert options[0] in add(*options, status=2).stderr
    assert add("--sync", "keep", status=1, json=True)["findings"][0]["kind"] == "race"
    assert card.take_calls() == []


def test_a_kernel_is_compiled_once_and_a_refusal_is_quoted(add, card, tmp_path, monkeypatch):
    monkeypatch.setenv("PTOLAB_CACHE_DIR", str(tmp_path / "cache"))
    card.set(refuse="TADD")
    assert "bisheng exited with status 1: bisheng: error: refused" in add(status=3).stderr
    monkeypatch.delenv("STAND_IN_REFUSE")
    add()
    add()
    assert sum(call.startswith("bisheng") for call in card.take_calls()) == 2


@pytest.mark.parametrize(
    "spelling",
    ["--cce-pto-enable --cce-pto-auto-enable", "--cce-enable-pto-passes", "-cce-enable-pto-passes", "none"],
)
def test_the_flag_of_auto_mode_is_probed(add, card, tmp_path, monkeypatch, spelling):
    monkeypatch.setenv("PTOLAB_CACHE_DIR", str(tmp_path / "cache"))
    card.set(auto=spelling)
    if spelling == "none":
        assert "takes no known flag for auto mode" in add("--vendor-auto", status=3).stderr
    else:
        add("--vendor-auto")
        calls = card.take_calls()
        assert set(launches(calls)) == {"vendor"}
        assert f" {spelling} " in [call for call in calls if call.startswith("bisheng")][-1]


def test_a_mixed_kernel_gets_the_sync_address_and_room_for_its_fifo(ptolab, card, rng, tmp_path):
    kernel = ROOT / "tests" / "cli" / "kernels" / "mixed.pto"
    card.compute_with(kernel)
    a, b = rng.normal(size=(48, 16)).astype(np.float32), rng.normal(size=(16, 16)).astype(np.float32)
    c = ptolab.values(kernel, "c", "--device", "ascend", "--blocks", 3, a=a, b=b)
    assert np.allclose(c, 2 * a @ b, atol=1e-4)
    launch = (
        next(call for call in card.take_calls() if call.startswith("launch")).split("blocks=3 ")[1].split()
    )
    assert launch[0] == "5157" and (tmp_path / f"calls.log.{int(launch[-1], 16)}").stat().st_size >= 3 * 1024


def test_an_a5_kernel_is_built_for_its_card(ptolab, card):
    card.set(card="Ascend950PR 32 64 1")
    kernel = ptolab.write("add.pto", ptolab.example("add").read_text().replace("a2a3", "a5"))
    assert (
        ptolab.json("run", kernel, "--arg", "n=64", "--seed", 1, "--device", "ascend")["card"]
        == "Ascend950PR"
    )


def test_a_graph_passes_its_workspace_from_task_to_task(ptolab, card, rng, tmp_path):
    graph = ROOT / "experiments" / "graphs" / "cross_entropy.onnxtxt"
    sizes = ["--dim", "tokens=24", "--dim", "words=100"]
    ptolab("compile", graph, *sizes, "-o", "tasks.pto")
    card.compute_with(tmp_path / "tasks.pto")
    scores, labels = rng.normal(size=(24, 100)).astype(np.float32), rng.integers(0, 100, 24)
    loss = ptolab.values(graph, "loss", *sizes, "--device", "ascend", scores=scores, labels=labels)
    assert loss == pytest.approx(np.mean(np.log(np.exp(scores).sum(1)) - scores[range(24), labels]), rel=1e-5)
    assert len({call.split()[1] for call in card.take_calls() if call.startswith("launch")}) > 1
