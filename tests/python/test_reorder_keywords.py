"""Reordering and the judged plans, from Python."""

from pathlib import Path

import pytest

import ptolab

ADD = Path(__file__).resolve().parents[2] / "experiments" / "kernels" / "add.pto"


def test_reorder_can_be_asked_for_or_ruled_out():
    def report(**options):
        return ptolab.run(ADD, {"n": 100000}, **options).report

    def orders(**options):
        plans = report(auto=True, **options)["auto"]["plans"]
        return {plan["choices"].get("reorder", False) for plan in plans}

    assert report(reorder=True)["choices"]["reorder"]
    assert orders() == orders(no_reorder=False) == {False, True}
    assert orders(reorder=False) == orders(no_reorder=True) == {False}
    assert orders(reorder=True) == {True}
    with pytest.raises(ptolab.InputError, match="exclude"):
        report(reorder=True, no_reorder=True)


def test_the_options_of_a_reordered_winner_give_its_time():
    tuning = ptolab.tune(ADD, {"n": 100000}, reorder=True)
    run = ptolab.run(ADD, {"n": 100000}, **tuning.options)
    assert run.report["choices"]["reorder"] and run.time_us == tuning.candidates["time_us"][0]
