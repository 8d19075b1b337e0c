"""Measured searches and Autofuse's files, through the stand-ins for ACL and bisheng."""

import fcntl
import itertools
import json
import os
import re
import shutil
import struct
import subprocess
import time

import pytest
from conftest import ROOT
from stand_in import RUNNER, launches

TIMES = "buffers=3:4;buffers=2:30;barrier:6;pairwise:8;sync:10"


def autofuse_hash(data):
    value = 1469598103934665603
    for byte in data:
        value = (value ^ byte) * 1099511628211 % 2**64
    return value


def read_topn(path):
    """(tiling key, choices) of each record, by Autofuse's layout."""
    data = path.read_bytes()
    magic, version, flags, count, size, header = struct.unpack_from("<20s5I", data)
    assert (magic, version, flags, header) == (b"AUTOFUSE_PGO_TOPN_V1", 1, 0, 32) and count > 0
    at, records = 40, []
    for _ in range(count):
        length, _, block_dim, digest = struct.unpack_from("<QqqQ", data, at)
        tiling, text = data[at + 32 :][:size], data[at + 32 + size :][:length].decode()
        assert digest == autofuse_hash(tiling) and struct.unpack_from("<I", tiling)[0] == block_dim
        assert text.startswith(f"AutofuseTilingData{{\n  .block_dim = {block_dim},\n  .corenum")
        records.append((struct.unpack_from("<I", tiling, 24)[0], text.split("// ")[1].splitlines()[0]))
        at += 32 + size + length
    assert at == len(data)
    return records


def words_of(candidate):
    return " ".join(f"{name}={value}" for name, value in sorted(candidate["choices"].items()))


@pytest.fixture
def tune(ptolab):
    return [
        "tune",
        ptolab.example("add"),
        "--arg",
        "n=100000",
        "--blocks",
        2,
        "--memory",
        "spread",
        "--repeats",
        3,
    ]


@pytest.fixture
def search(ptolab, card, tune, tmp_path):
    """The folder of an exported search."""
    ptolab(*tune, "--export", "search")
    return tmp_path / "search"


def runner(folder, device=0, cores=48, ub=196608 + 256, result="result.bin", topn=3):
    paths = [folder / "libtiling.so", folder / "manifest.json", folder / result]
    return [str(word) for word in (RUNNER, device, cores, ub, "autofuse", *paths, topn)]


def finish(words, status=0):
    done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done.stderr


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    raise TimeoutError


def test_the_hash_is_autofuses():
    assert autofuse_hash(b"a") == 0x44BD8AD473CD9906
    assert autofuse_hash(struct.pack("<4I", 48, 48, 196352, 0)) == 0x686A27FBA7BE7A50


def test_the_simulator_writes_a_top_n_file(ptolab, tune, tmp_path):
    result = ptolab.json(*tune, "--topn", 3, "--topn-file", "top.bin")
    assert read_topn(tmp_path / "top.bin") == list(enumerate(map(words_of, result["candidates"])))


def test_one_command_holds_the_model_against_a_card(ptolab, card, tune, tmp_path):
    card.set(kernels=TIMES)
    options = ["--device", "ascend", "--export", "search", "--vendor-auto", "--topn-file", "top.bin"]
    result = ptolab.json(*tune, *options)
    candidates, agreement = result["candidates"], result["measuring"]["agreement"]
    assert [round(each["time_us"]) for each in candidates[:3]] == [8, 12, 16]
    assert {each["source"] for each in candidates} == {agreement["measured_source"]} == {"stand-in"}
    assert agreement["best"] == words_of(candidates[0]) == read_topn(tmp_path / "top.bin")[0][1]
    assert read_topn(tmp_path / "top.bin")[0] == read_topn(tmp_path / "search" / "topn.bin")[0]
    pick = next(each for each in candidates if words_of(each) == agreement["pick"])
    assert agreement["regret_percent"] == pytest.approx(
        100 * (pick["time_us"] / candidates[0]["time_us"] - 1)
    )
    assert "sync=vendor" in agreement["unmatched_measured"][0]["name"]

    order = launches(card.take_calls())
    count = len(result["measuring"]["records"])
    assert len(set(order[:count])) == len(set(order[-count:])) == count, (
        "each is checked, then they take turns"
    )

    compare = ["compare", "search/simulated.csv", "search/measured.csv"]
    assert ptolab.json(*compare)["rows"] == agreement["rows"]
    assert "say nothing about hardware" in ptolab(*compare).stdout
    assert "are stand-in, not measured" in ptolab(*compare, "-o", "fit.csv", status=2).stderr
    by_tiling = ptolab.json("compare", "search/simulated.csv", "search/add_search.txt")
    assert (by_tiling["best"], by_tiling["measured_source"]) == (agreement["best"], "stand-in")
    assert "measurements of an earlier search" in ptolab(*tune, *options, status=2).stderr


@pytest.mark.parametrize(
    "behaviour, failure",
    [("fault", "crashed"), ("crash", "crashed"), ("tire", "crashed"), ("hang", "hung"), ("stick", "hung"),
     ("wrong", "wrong"), ("idle", "wrong")],
)  # fmt: skip
def test_a_failing_candidate_is_recorded_and_the_search_goes_on(ptolab, card, tune, behaviour, failure):
    simulated = ptolab.json(*tune)["candidates"]
    card.set(kernels=f"sync=minimal:{behaviour};pairwise:7")
    one = ["--buffers", 1, "--kernel-timeout", 0.1]
    result = ptolab.json(*tune, *one, "--device", "ascend")
    assert simulated[0]["choices"]["sync"] == "minimal"
    assert [(each["choices"]["sync"], round(each["time_us"])) for each in result["candidates"]] == [
        ("pairwise", 14),
        ("barrier", 20),
    ]
    assert [each["reason"].split(":")[0] for each in result["rejected"]] == [failure]


def test_a_candidate_that_does_not_compile_is_recorded(ptolab, card, tune):
    card.set(refuse="sync=barrier")
    result = ptolab.json(*tune, "--buffers", 4, "--no-reorder", "--device", "ascend")
    assert len(result["candidates"]) == 2 and result["rejected"][0]["reason"].startswith("not built: bisheng")


@pytest.mark.parametrize(
    "settings, status, cause",
    [
        ({"kernels": "add:wrong"}, 1, "no candidate has a time on the card; the first: wrong"),
        ({"card": "Ascend910B2 24 48 0"}, 3, "there is no Ascend card 0"),
        ({"fail": "aclInit 1 crash"}, 3, "cannot open card 0"),
        ({"card": "Ascend910B2 1 1 1"}, 2, "has 1 cube and 1 vector cores"),
        ({"card": "Ascend910B1 24 48 1"}, 2, "--chip 910b1"),
        ({"card": "Ascend950PR 32 64 1"}, 2, "--chip"),
    ],
)
def test_a_search_on_a_card_has_its_times_or_none(ptolab, card, tmp_path, settings, status, cause):
    card.set(**settings)
    tune = [
        "tune",
        ROOT / "experiments/graphs/add.onnxtxt",
        "--arg",
        "n=4096",
        "--budget",
        2,
        "--shortlist",
        2,
    ]
    files = ["--tuning-table", "table.csv", "--topn-file", "top.bin"]
    done = ptolab(*tune, *files, "--device", "ascend", "--export", "search", "--json", status=status)
    assert cause in done.stderr and cause.split(";")[0] in ptolab("measure", "search", status=status).stderr
    if status == 1:
        for report in (json.loads(done.stdout), ptolab.json(*tune, *files, "--import", "search", status=1)):
            assert (
                report["candidates"] == []
                and [row["reason"][:5] for row in report["rejected"]] == ["wrong"] * 2
            )
    assert not (tmp_path / "table.csv").exists() and not (tmp_path / "top.bin").exists()


def test_a_failed_runner_leaves_no_ranking(ptolab, card, tune, monkeypatch):
    monkeypatch.setenv("PTOLAB_PGO_RUNNER", "false")
    report = ptolab.json(*tune, "--shortlist", 1, "--device", "ascend", status=1)
    assert report["candidates"] == [] and "measuring failed" in report["failure"]


def test_a_result_goes_when_the_card_finds_it_wrong(ptolab, card, search):
    ptolab("measure", search)
    card.set(kernels="add:wrong")
    ptolab("measure", search, status=1)
    assert not (search / "topn.bin").exists() and not (search / "add_search.txt").exists()


def test_outputs_do_not_replace_the_files_of_a_search(ptolab, card, tune, search):
    ptolab("measure", search)
    (ptolab.folder / "link").symlink_to(search)
    before = {path: path.read_bytes() for path in search.rglob("*") if path.is_file()}
    for path, option in itertools.product(before, ["-o", "--topn-file"]):
        output = f"link/{path.relative_to(search)}"
        assert "would replace" in ptolab(*tune, "--import", search, option, output, status=2).stderr
    assert before == {path: path.read_bytes() for path in before}
    ptolab(*tune, "--import", search, "-o", "search/all.csv")
    for name in ("manifest.json", "measured.csv", "data/0.bin"):
        done = ptolab(*tune, "--device", "ascend", "--export", "new", "-o", f"new/{name}", status=2)
        assert "would replace" in done.stderr and not (ptolab.folder / "new").exists()


def test_outputs_may_lie_in_the_folder_that_the_export_makes(ptolab, tune, tmp_path):
    files = {"-o": "a/b/all.csv", "--topn-file": "a/b/topn.bin", "--journal": "a/kept"}
    words = [*tune, "--export", "a/b/", *itertools.chain(*files.items())]
    ptolab(*words, "--max-steps", 1, status=2)
    assert not (tmp_path / "a").exists()
    ptolab(*words)
    assert all((tmp_path / name).stat().st_size > 0 for name in [*files.values(), "a/b/manifest.json"])


@pytest.mark.parametrize("name", ["Ascend910B1 24 48 1", "Ascend950PR 32 64 1"])
def test_measuring_on_another_card_asks_for_another_export(ptolab, card, search, name):
    card.set(card=name)
    assert "export the search again for the card's chip" in ptolab("measure", search, status=2).stderr


def test_an_import_names_what_differs(ptolab, card, tune, search):
    ptolab("measure", search)
    for words, cause in [
        ([*tune, "--l2", "warm"], "--l2 is 'cold' there, but 'warm' here"),
        ([*tune, "--chip", "910b1"], "'910b2' there, but '910b1' here"),
        ([*tune[:3], "n=5", *tune[4:]], "'n=100000' there, but 'n=5' here"),
        ([*tune[:5], 3, *tune[6:]], "2 block(s) there, but 3 here"),
    ]:
        assert cause in ptolab(*words, "--import", search, status=2).stderr


def test_a_search_with_other_record_hashes_is_imported_only_if_it_has_our_code(ptolab, card, tune, search):
    card.set(kernels=TIMES)
    ptolab("measure", search)
    ranked = ptolab.json(*tune, "--import", search)["candidates"]
    for table in search / "measured.csv", search / "simulated.csv":
        text, count = re.subn(r"h[0-9a-f]{32}", r"\g<0>0", table.read_text())
        assert count == len(ranked)
        table.write_text(text)
    assert ptolab.json(*tune, "--import", search)["candidates"] == ranked
    kernel = search / "kernels" / "key0.pto"
    kernel.write_text(kernel.read_text().replace("pto.tadd ", "pto.tsub "))
    assert "is of another search" in ptolab(*tune, "--import", search, status=2).stderr


def test_times_of_another_card_are_not_imported(ptolab, card, tune, search):
    ptolab("measure", search)
    measured = search / "measured.csv"
    measured.write_text(measured.read_text().replace("Ascend910B2", "Ascend910B1"))
    assert "is no 910b2" in ptolab(*tune, "--import", search, status=2).stderr


@pytest.mark.parametrize(
    "name",
    ["manifest.json", "simulated.csv", "data/0.bin", "kernels/key0.pto", "tiling/host_tiling.cpp", "data"],
)
def test_an_export_replaces_no_file_of_others(ptolab, card, tune, tmp_path, name):
    mine = tmp_path / "project" / name
    mine.parent.mkdir(parents=True)
    mine.write_text('{"mine": 1}')
    compile = ["compile", *tune[1:6], "--emit", "pgo", "-o"]
    for words in ([*tune, "--export"], compile):
        assert f"{name} is not a file of a search" in ptolab(*words, "project", status=2).stderr
    assert [(path, path.read_text()) for path in (tmp_path / "project").rglob("*") if path.is_file()] == [
        (mine, '{"mine": 1}')
    ]


def test_an_export_replaces_an_earlier_one_and_leaves_the_rest(ptolab, tune, search):
    (search / "kernels" / "notes.txt").write_text("mine")
    for count in (1, 2):
        ptolab(*tune, "--shortlist", count, "--export", search)
        assert len(list((search / "kernels").iterdir())) == 2 * count + 1


@pytest.mark.parametrize("name", ["measured.csv", "topn.bin", "add_search.txt"])
def test_measuring_replaces_no_file_of_others(ptolab, card, search, name):
    (search / name).write_text("name,time_us\nmine,1\n")
    assert name in ptolab("measure", search, status=2).stderr
    assert "mine" in (search / name).read_text() and card.take_calls() == []


def test_variants_with_one_code_have_their_own_symbols(ptolab, card, tune, tmp_path):
    fixed = ["--sync", "minimal", "--buffers", 1, "--param", "blocks=1,2,3", "--export", "search"]
    ptolab("tune", *tune[2:4], *tune[6:], *fixed, "--", "cat", tune[1])
    variants = json.loads((tmp_path / "search" / "manifest.json").read_text())["variants"]
    assert len({each["launches"][0]["symbol"] for each in variants}) == len(variants) == 3


def test_without_cann_tune_exits_3(ptolab, card, tune, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path / "nowhere"))
    assert "needs CANN" in ptolab(*tune, "--device", "ascend", status=3).stderr
    ptolab(*tune, "--export", "search")
    assert "needs CANN" in ptolab("measure", "search", status=3).stderr


def test_a_search_travels_and_comes_back(ptolab, card, tune, search, tmp_path):
    assert "has not been measured" in ptolab(*tune, "--import", "search", status=2).stderr
    card.set(kernels=TIMES)
    shutil.move(search, tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "libtiling.so").write_text("for another processor")
    ptolab("measure", "elsewhere", "--device", "ascend:1")
    shutil.move(tmp_path / "elsewhere", search)
    best = ptolab.json(*tune, "--import", "search")["candidates"][0]
    assert (best["choices"]["buffers"], best["time_us"], best["source"]) == (3, pytest.approx(8), "stand-in")
    assert "is of another search" in ptolab(*tune, "--import", "search", "--l2", "warm", status=2).stderr


def test_a_profile_of_the_runner_joins_by_kernel_name_and_feeds_calibrate(ptolab, card, search):
    finish(runner(search))
    names = sorted({call.split()[1] for call in card.take_calls() if call.startswith("launch")})
    header = "Op Name,Task Duration(us),aiv_time(us),aiv_vec_time(us)\n"
    ptolab.write("op_summary.csv", header + "".join(f"{name},9,8,1\n" for name in names))
    result = ptolab.json(
        "compare", "search/simulated.csv", "op_summary.csv", "--max-unmatched", 0, "-o", "fit.csv"
    )
    assert result["pipes"]["vector_v"]["count"] == len(names)
    cases = ptolab.json("validate", "--measurements", "fit.csv")["cases"]
    assert {each["name"]: each["simulated"]["detailed"]["time_us"] for each in cases} == pytest.approx(
        {row["name"]: row["simulated_us"] for row in result["rows"]}
    )


def test_the_runner_selects_as_autofuse_does(ptolab, card, tmp_path):
    ptolab(
        "compile", ptolab.example("add"), "--emit", "pgo", "-o", "search", "--arg", "n=100000", "--blocks", 2
    )
    search = tmp_path / "search"
    choices = [each["choices"] for each in json.loads((search / "manifest.json").read_text())["variants"]]

    def rule(key, time_us):
        buffers, memory, sync = choices[key].split()
        return f"{sync} {memory} {buffers}:{time_us};"

    card.set(kernels=rule(0, 9) + rule(1, 9) + rule(2, 7) + rule(3, 3) + rule(4, 5) + "sync:50")
    for topn, keys in [(1, [3]), (2, [3, 0]), (1024, [3, 0, 4, 2])]:
        finish(runner(search, topn=topn))
        assert read_topn(search / "result.bin") == [(key, choices[key]) for key in keys]
    lines = [line.split() for line in (search / "add_search.txt").read_text().splitlines()]
    assert [line[6:7] + line[8:10] for line in lines] == [
        ["3", "#", "6000"],
        ["4", "#", "10000"],
        ["2", "#", "14000"],
        ["0", "#", "18000"],
    ]

    finish(runner(search, ub=3 * 32768 + 1024 + 256, topn=1024))
    assert all("buffers=1" in text for _, text in read_topn(search / "result.bin"))


def test_the_runner_checks_its_arguments_before_the_lock(card, search, tmp_path):
    good = runner(search)
    assert "8 arguments" in finish(good[:-1], 1) and "8 arguments" in finish([*good, "1"], 1)
    for place, name, values in [
        (1, "device_id", ["-1", "2147483648", "0x1", ""]), (2, "aiv_num", ["0", "4294967296", "48 "]),
        (3, "ub_size", ["256", "1e6"]), (4, "kernel_name", ["", "a-b"]), (5, "tiling_so", ["none.so"]),
        (6, "dynamic_kernel", ["none"]), (7, "result", [""]), (8, "topn", ["0", "1025"]),
    ]:  # fmt: skip
        for value in values:
            assert name in finish([*good[:place], value, *good[place + 1 :]], 1)
    assert list(tmp_path.glob("*.lock")) == []


def test_a_damaged_search_is_refused(ptolab, card, search):
    words = runner(search)
    words[5] = str(search.parent / "empty.so")
    subprocess.run(["c++", "-shared", "-xc++", "/dev/null", "-o", words[5]], check=True)
    assert "does not export GenerateMeasuredTopnSolutions" in finish(words, 1)
    for name, old, new, message in [
        ("kernels/key1_task0.cpp", "TADD", "TSUB", "key1_task0.cpp has been altered"),
        ("manifest.json", '"version": 1', '"version": 2', "search version 2 is not supported"),
        ("manifest.json", '"buffer": 2', '"buffer": 3', "buffer must be a whole number from 0 to 2"),
        ("manifest.json", '"data/0.bin"', '"../0.bin"', "is not inside the folder"),
        ("manifest.json", '"variants"', '"variants', "manifest.json is not valid JSON"),
    ]:
        text = (search / name).read_text()
        (search / name).write_text(text.replace(old, new, 1))
        assert message in finish(runner(search), 1) and message in ptolab("measure", search, status=2).stderr
        (search / name).write_text(text)
    assert not (search / "result.bin").exists() and card.take_calls() == []


def test_two_runners_on_one_card_take_turns(card, search, tmp_path):
    with open(tmp_path / "autofuse_pgo_npu_lock_0.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        both = [
            subprocess.Popen(runner(search, result=name), stderr=subprocess.PIPE, text=True) for name in "ab"
        ]
        assert all("waiting for card 0" in each.stderr.readline() for each in both)
        assert card.take_calls() == []
        finish(runner(search, device=1))
        assert "CARD 1" in card.take_calls()
    assert [each.wait(120) for each in both] == [0, 0]
    turns = [list(calls) for _, calls in itertools.groupby(card.lines(), lambda line: line[0])]
    assert [(turn[0][1], turn[-1][1]) for turn in turns] == [("aclInit", "aclFinalize")] * 2
    assert read_topn(search / "a") == read_topn(search / "b")


def kill_at_each_system_call(words):
    """Runs the command repeatedly, killing it just before its first system call, its second, and so on."""
    for number in itertools.count(1):
        done = subprocess.run(
            [RUNNER.parent / "kill_at_call", str(number), *words],
            env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"},  # Leaks cannot be sought under ptrace.
            capture_output=True,
            timeout=120,
        )
        if done.returncode == 77:
            pytest.skip("this machine does not allow ptrace")
        yield number
        if done.returncode != 9:
            assert done.returncode == 0, done.stderr
            return


def test_a_killed_runner_leaves_no_partial_result_and_no_lock(ptolab, card, tune, tmp_path):
    ptolab(*tune[:2], "--arg", "n=64", "--shortlist", 1, "--repeats", 1, "--warmups", 1, "--export", "search")
    search = tmp_path / "search"
    exported = set(search.iterdir())
    finish(runner(search))
    whole = {path.name: path.read_bytes() for path in set(search.iterdir()) - exported}
    assert set(whole) == {"result.bin", "measured.csv", "add_search.txt"}

    def is_free():
        with open(tmp_path / "autofuse_pgo_npu_lock_0.lock") as lock:
            try:
                return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB) is None
            except BlockingIOError:
                return False

    def take_results():
        left = {path.name: path.read_bytes() for path in set(search.iterdir()) - exported}
        for name, data in left.items():
            assert data == whole[name.split(".tmp")[0]]
            (search / name).unlink()
        return frozenset(left) & set(whole)

    take_results()
    seen = set()
    for _ in kill_at_each_system_call(runner(search)):
        wait_until(is_free)
        seen.add(take_results())
    assert sorted(map(sorted, seen), key=len) == [
        [],
        ["measured.csv"],
        ["add_search.txt", "measured.csv"],
        sorted(whole),
    ]

    card.set(kernels="add:stick")
    card.take_calls()
    with subprocess.Popen(runner(search)) as stuck:
        wait_until(lambda: any(text.startswith("aclrtSynchronize") for _, text in card.lines()))
        assert not is_free()
        stuck.kill()
    wait_until(is_free)
    assert take_results() == set()


def test_a_graphs_measured_schedule_reaches_the_tuning_table(ptolab, card, tmp_path):
    graph = ROOT / "experiments" / "graphs" / "cross_entropy.onnxtxt"
    options = [
        "--dim",
        "tokens=24",
        "--dim",
        "words=100",
        "--budget",
        4,
        "--shortlist",
        2,
        "--no-check",
        "--seed",
        1,
    ]
    result = ptolab.json("tune", graph, *options, "--device", "ascend", "--tuning-table", "table.csv")
    assert result["measuring"]["agreement"]["count"] == 2
    assert '"stand-in"' in (tmp_path / "table.csv").read_text()
