"""--device ascend builds a user's own C++, through the stand-ins for ACL and bisheng."""

import json
import shutil
import struct
import subprocess

import pytest
from macro_kernels import (
    ADD,
    ADD_BODY,
    FUNCTION,
    HALVES,
    RUNTIME,
    TEMPLATE,
    TENSOR_H,
    needs_lifter,
    write_kernel,
)

pytestmark = needs_lifter
ON_CARD = ("--device", "ascend", "--repeats", 1)
SYNC_ADDRESS = 0x5157


def builds_and_launch(card):
    """The compiler's commands for kernels since the last time, and the last launch's name and words."""
    calls = card.take_calls()
    name, _, rest = [call for call in calls if call.startswith("launch")][-1].rpartition(" blocks=")
    blocks, *words = rest.split()
    builds = [call for call in calls if call.startswith("bisheng")]
    return builds, name.removeprefix("launch "), [int(blocks), *(int(word, 16) for word in words)]


def test_the_card_gets_the_users_file_until_passes_are_asked_for(ptolab, card):
    (ptolab.folder / "inc").mkdir()
    ptolab.write("inc/body.h", ADD_BODY + '#ifndef __CCE_AICORE__\n#include "vendor_only.h"\n#endif\n')
    ptolab.write("inc/vendor_only.h", "")
    words = [
        "run",
        ptolab.write("add.cpp", ADD),
        "-Iinc",
        "-DTILE=256",
        "-Dblocks=;",
        "--arg",
        "n=1024",
        *ON_CARD,
    ]
    result = ptolab.json(*words)
    (build,), name, launch = builds_and_launch(card)
    assert result["built"] == "source" and result["checked"]
    for flag in (f"-I{ptolab.folder}/inc", f"-iquote{ptolab.folder}", "-DTILE=256", "-DMEMORY_BASE"):
        assert flag in build.split()
    assert (name, launch[0], launch[-1]) == ("add_rows source TILE=256 blocks=;", 2, 1024)

    assert "built from your own source" in ptolab(*words).stdout
    assert not builds_and_launch(card)[0]
    ptolab.write("inc/vendor_only.h", "#error only the vendor's compiler reads this\n")
    assert "only the vendor's compiler reads this" in ptolab(*words, status=3).stderr

    result = ptolab.json(*words, "--sync", "minimal")
    assert (result["built"], "passes" in result["built_because"]) == ("emitted", True)
    assert "sync=minimal" in builds_and_launch(card)[1]


def test_a_template_instance_gets_the_sync_address_and_its_scalars(ptolab, card):
    write_kernel(ptolab, TEMPLATE, 'a "quoted" name.cpp')
    scalars = ["--arg", "n=512", "--arg", "unused=1.5"]
    ptolab("run", 'a "quoted" name.cpp', "--entry", "rows::add<half, 128>", *scalars, "--no-check", *ON_CARD)
    _, name, (blocks, signals, *pointers, n, unused) = builds_and_launch(card)
    assert name == "rows::add<half,128> source" and len(set(pointers)) == 3
    assert (blocks, signals, n, struct.pack("I", unused)) == (4, SYNC_ADDRESS, 512, struct.pack("f", 1.5))


def test_auto_mode_goes_to_the_vendors_compiler_and_a_plain_function_gets_a_kernel(ptolab, card):
    words = ["run", write_kernel(ptolab, FUNCTION), "--entry", "add_part", "-DNO_ADDRESSES", "--arg", "n=512"]
    assert ptolab.json(*words, "--no-check", *ON_CARD)["built"] == "source"
    builds, name, launch = builds_and_launch(card)
    assert "--cce-pto-auto-enable" in builds[-1] and name.startswith("ptolab_add_part") and launch[-1] == 512


def test_a_kernel_that_the_host_cannot_see_is_called_by_one_of_ours(ptolab, card):
    write_kernel(ptolab, "#if __CCE_AICORE__ == 220\n" + ADD[: ADD.index("// The names")] + "#endif\n")
    assert ptolab.json("run", "add.cpp", "--arg", "n=512", "--no-check", *ON_CARD)["built"] == "source"
    assert builds_and_launch(card)[1].startswith("ptolab_add_rows")


def test_each_kind_of_core_compiles_its_own_half(ptolab, card):
    guards = {"pair_aiv.cpp": "__DAV_VEC__", "pair_aic.cpp": "__DAV_CUBE__"}
    # The lifter, unlike the stand-in, reads each half for both kinds.
    refusal = "#if !defined({}) && !defined(__CCE_IS_AICORE__)\n#error the wrong half\n#endif\n"
    files = [write_kernel(ptolab, refusal.format(guards[name]) + text, name) for name, text in HALVES.items()]
    assert ptolab.json("run", *files, "--arg", "arg3=512", "--no-check", *ON_CARD)["built"] == "source"
    (build,), _, launch = builds_and_launch(card)
    assert "--cce-aicore-arch=dav-c220" in build.split() and (launch[4], launch[-1]) == (512, SYNC_ADDRESS)


def test_our_own_cpp_can_be_the_source(ptolab, card):
    ptolab("compile", ptolab.example("add"), "--emit", "cpp", "-o", "ours.cpp")
    result = ptolab.json("run", "ours.cpp", "--arg", "n=1000", *ON_CARD)
    assert result["built"] == "source" and builds_and_launch(card)[1] == "add_kernel source"


def test_the_runtimes_entry_gets_records_of_the_users_layout(ptolab, card):
    (ptolab.folder / "runtime").mkdir()
    ptolab.write("runtime/tensor.h", TENSOR_H)
    words = [
        "tune",
        write_kernel(ptolab, RUNTIME),
        "--arg",
        "arg0_size1=4",
        "--arg",
        "arg4=256",
        "--blocks",
        8,
    ]
    words += ["--sync", "keep", "--memory", "keep", "--no-check", *ON_CARD]
    assert "tensor.h" in ptolab(*words, status=1).stderr
    assert ptolab.json(*words, "-Iruntime", "--export", "search")["candidates"][0]["built"] == "source"

    # The launcher runs here, with an entry that prints what it finds.
    manifest = json.loads((ptolab.folder / "search/manifest.json").read_text())
    (launch,) = manifest["variants"][0]["launches"]
    names = [
        manifest["buffers"][word["buffer"]]["name"] if "buffer" in word else "" for word in launch["words"]
    ]
    values = [
        word.get("bits") or 1000 + int(name[3])
        for word, name in zip(launch["words"][:-1], names, strict=False)
    ]
    launcher = (ptolab.folder / "search" / launch["source"]).read_text()
    (ptolab.folder / "pto").mkdir()
    ptolab.write("pto/pto-inst.hpp", "")
    probe = f"""#include <stdio.h>
        #include "runtime/tensor.h"
        #define __gm__
        #define __global__
        #define AICORE
        int get_block_idx() {{ return 7; }} int get_block_num() {{ return 8; }}
        int get_subblockid() {{ return 1; }}
        void kernel_entry(int64_t* args) {{
          auto *x = (ChipTensor*)args[0], *y = (ChipTensor*)args[1];
          auto* place = (LocalContext*)args[11];
          printf("%lu %u %lu %ld %ld", x->buffer.addr, x->shapes[1], y->buffer.addr, args[2], args[4]);
          printf(" %d %d %d", place->block_idx, place->block_num, ((GlobalContext*)args[12])->sub_block_id);
        }}
        {launcher[: launcher.rindex('extern "C"')]}
        alignas(64) char tasks[{manifest["buffers"][launch["words"][-1]["buffer"]]["bytes"]}];
        int main() {{ {launch["symbol"]}({", ".join(map(str, values))}, (uint64_t)tasks); }}"""
    command = ["c++", "-D__DAV_VEC__", "-I.", ptolab.write("probe.cpp", probe), "-o", "probe"]
    subprocess.run(command, cwd=ptolab.folder, check=True)
    assert subprocess.check_output([ptolab.folder / "probe"], text=True) == "1000 4 1001 1002 256 7 8 1"


def test_an_export_carries_the_source_and_keeps_a_place_for_it(ptolab, card):
    words = ["tune", write_kernel(ptolab), "-DTILE=128,256", "--arg", "n=2048", "--budget", 2, "--repeats", 1]
    ptolab(*words, "--shortlist", 2, "--export", "search")
    for name in ("add.cpp", "body.h"):
        shutil.move(ptolab.folder / name, ptolab.folder / f"{name}.away")
    card.set(kernels="source TILE=256:3")
    records = ptolab.json("measure", "search")["records"]
    assert [record["built"] for record in records] == ["emitted", "source"]
    write_kernel(ptolab)
    best = ptolab.json(*words, "--import", "search")["candidates"][0]
    assert (best["built"], best["choices"]["TILE"], best["time_us"]) == ("source", "256", pytest.approx(6))

    path = ptolab.folder / "search/manifest.json"
    path.write_text(path.read_text().replace(f'"{ptolab.folder}/body.h"', '"/../body.h"'))
    assert "absolute path without" in ptolab("measure", "search", status=2).stderr


def test_a_library_says_that_it_holds_our_cpp(ptolab):
    assert ptolab.json("compile", write_kernel(ptolab), "--emit", "lib", "-o", "add.so")["built"] == "emitted"
