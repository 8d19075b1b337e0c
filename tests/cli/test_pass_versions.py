"""A stage's dump may change only with the version of one of its passes.

PTOLAB_RENEW=1 stores today's hashes and versions, unless a dump has changed under the same versions.
"""

import copy
import hashlib
import json
import os

import pytest
from conftest import ROOT

STORED = ROOT / "tests" / "stored" / "stages"
EXAMPLES = {
    "kernels/attention.pto": "--reorder --buffers auto",
    "kernels/gemm.pto": "--auto",
    "kernels/softmax.pto": "--auto",
    "kernels/rmsnorm.pto": "--buffers 2 --sync pairwise --memory compact",
    "graphs/attention.onnxtxt": "--dim heads=2 --dim tokens=256",
    "graphs/cross_entropy.onnxtxt": "",
    "graphs/gemm_gelu.onnxtxt": "--chip 950pr",
}


def stages_of(ptolab, example):
    source = ROOT / "experiments" / example
    ptolab("compile", source, *EXAMPLES[example].split(), "--record=r.json")
    given = f"{hashlib.sha256(source.read_bytes()).hexdigest()[:32]} {EXAMPLES[example]}"
    stages = {}
    for record in json.loads((ptolab.folder / "r.json").read_text())["stages"]:
        # The slots that a schedule chooses go to the next stage too, but are no part of the dump.
        slots = [value for name, value in record["options"].items() if name.endswith(".buffers")]
        output = " ".join([record["output"], *slots])
        stages[record["stage"]] = {
            "input": f"{given} {record['options'].get('chip_profile', '')}".strip(),
            "versions": {each["name"]: each["version"] for each in record["passes"]},
            "output": output,
        }
        given = output
    return stages


def changed_under_the_same_versions(stored, now):
    """The stages that make something else of the same input, without a new, dropped or raised pass."""

    def is_unexplained(old, new):
        before, after = old["versions"], new["versions"]
        is_raised = before.keys() != after.keys() or any(after[name] > before[name] for name in after)
        return old["input"] == new["input"] and old["output"] != new["output"] and not is_raised

    return [stage for stage in now if stage in stored and is_unexplained(stored[stage], now[stage])]


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_dump_changes_only_with_a_version(ptolab, example):
    path = STORED / f"{example.replace('/', '.')}.json"
    now = stages_of(ptolab, example)
    unexplained = changed_under_the_same_versions(json.loads(path.read_text()) if path.exists() else {}, now)
    assert not unexplained, f"raise the version of the pass that now gives another {unexplained[0]} dump"
    if os.environ.get("PTOLAB_RENEW"):
        STORED.mkdir(exist_ok=True)
        path.write_text(json.dumps(now, indent=1) + "\n")
    assert now == json.loads(path.read_text()), "run this test with PTOLAB_RENEW=1"


def test_a_change_is_laid_to_its_own_stage_until_that_has_a_higher_version(ptolab):
    now = stages_of(ptolab, "graphs/cross_entropy.onnxtxt")
    stored = copy.deepcopy(now)
    stored["kernel"]["output"] = stored["target"]["input"] = stored["target"]["output"] = "other"
    stored["target"]["versions"]["place"] -= 1
    assert changed_under_the_same_versions(stored, now) == ["kernel"]
    stored["kernel"]["versions"]["write-tasks"] -= 1
    assert changed_under_the_same_versions(stored, now) == []
