"""Starting the lifter: its limits, its absence, and the cache of its answers."""

import os
import shutil
import subprocess

import pytest
from conftest import PROGRAM
from cpp_input import DOUBLED, SCALED, factor_of, write, write_factor


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PTOLAB_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "lifted" / "v1"


@pytest.fixture(scope="module")
def lone_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix") / "a" / "b" / "bin"
    folder.mkdir(parents=True)
    return shutil.copy(PROGRAM, folder)


@pytest.fixture
def with_lifter(ptolab, lone_program, monkeypatch):
    """Runs a copy of the program, whose lifter is a script or is absent."""
    lifter = ptolab.folder / os.path.dirname(lone_program) / "ptolab-lift"
    monkeypatch.setattr("conftest.PROGRAM", lone_program)
    lifter.unlink(missing_ok=True)

    def install(script):
        lifter.write_text(f"#!/bin/sh\n{script}\n")
        lifter.chmod(0o755)

    return install


def test_without_a_lifter_only_cpp_fails(ptolab, with_lifter):
    write(ptolab, "all/k.cpp", DOUBLED)
    assert "libclang-cpp19-dev" in ptolab("run", "all/k.cpp", status=3).stderr
    shutil.copy(ptolab.example("add"), ptolab.folder / "all")
    report = ptolab.json("check", "all", status=3)
    assert (report["clean"], report["refused"]) == (1, 1)


@pytest.mark.parametrize(
    "script, status, message",
    [
        ("echo 'libLLVM.so.19.1: cannot open' >&2; exit 127", 3, "libLLVM.so.19.1"),
        ("sleep 600", 2, "--max-cpp-seconds"),
        ("exit 4", 2, "--max-cpp-bytes"),
        ("kill -SEGV $$", 2, "nest too deeply"),
        ('echo nonsense >"$2"', 2, "damaged"),
    ],
)
def test_a_lifter_that_fails_is_explained(ptolab, with_lifter, script, status, message):
    with_lifter(script)
    limit = ["--max-cpp-seconds", 0.1] if "sleep" in script else []
    assert message in ptolab("run", ptolab.write("k.cpp", DOUBLED), *limit, status=status).stderr


def test_runaway_cpp_meets_the_limits(ptolab):
    doubling = "".join(f"#define A{i + 1} A{i} A{i}\n" for i in range(40))
    ptolab.write("k.cpp", f"#define A0 1,\n{doubling}int many[] = {{A40}};\n{DOUBLED}")
    assert "--max-cpp-seconds" in ptolab("run", "k.cpp", "--max-cpp-seconds", 0.3, status=2).stderr
    assert "--max-cpp-bytes" in ptolab("run", "k.cpp", "--max-cpp-bytes", 30_000_000, status=2).stderr


def test_the_lifter_starts_only_when_an_input_has_changed(ptolab, with_lifter, cache):
    with_lifter(f"""echo >>started; exec '{PROGRAM.with_name("ptolab-lift")}' "$@" """)
    ptolab.write("k.cpp", SCALED)
    header = ptolab.folder / write_factor(ptolab, 2, "second")

    def outcome():
        return factor_of(ptolab, "k.cpp", "-Ifirst", "-Isecond"), len((ptolab.folder / "started").read_text())

    assert outcome() == outcome() == (2, 1)
    times = header.stat()
    write_factor(ptolab, 3, "second")
    os.utime(header, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert outcome() == (3, 2)
    write_factor(ptolab, 4, "first")
    assert outcome() == (4, 3)
    write_factor(ptolab, 5, ".")
    assert outcome() == outcome() == (5, 4)
    (entry,) = cache.iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"5.0", b"6.0")[:-1])
    assert outcome() == outcome() == (5, 5)


def test_a_cache_that_cannot_be_written_costs_only_time(ptolab, monkeypatch):
    monkeypatch.setenv("PTOLAB_CACHE_DIR", str(ptolab.folder / ptolab.write("a file", "")))
    assert factor_of(ptolab, ptolab.write("k.cpp", DOUBLED)) == 2


def test_commands_share_a_cache_within_its_size(ptolab, cache, monkeypatch):
    command = [PROGRAM, "compile", ptolab.write("k.cpp", DOUBLED)]
    running = [subprocess.Popen(command, cwd=ptolab.folder, stdout=subprocess.PIPE) for _ in range(3)]
    assert {each.communicate()[0].decode() for each in running} == {ptolab(*command[1:]).stdout}
    assert [each.returncode for each in running] == [0, 0, 0] and len(list(cache.iterdir())) == 1
    monkeypatch.setenv("PTOLAB_BUILD_CACHE_MIB", "0")
    ptolab(*command[1:], "-DOTHER")
    assert not list(cache.iterdir())
