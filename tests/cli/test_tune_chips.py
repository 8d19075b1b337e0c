"""A tuning table's rows are for one chip, with its parameters."""

import pandas as pd
from test_tune_graph import SOFTMAX

FEWER = ("--chip-set", "vector_cores=8", "--chip-set", "cube_cores=4")
MINE = ("--chip", "mine.toml")


def tune(ptolab, rows, *chip):
    words = ["--budget", 1, "--set", f"rows={rows}", "--tuning-table", "table.csv"]
    return ptolab.json("tune", *SOFTMAX, *words, *chip)["searches"][0]["key"]


def rows_on(ptolab, *chip):
    return int(ptolab.json("run", *SOFTMAX, "--tuning-table", "table.csv", *chip)["choices"]["k0.rows"])


def test_a_changed_chip_has_rows_of_its_own(ptolab):
    ptolab.write("mine.toml", 'version = 1\nextends = "910b2"\n')
    ptolab.write("named.toml", 'version = 1\nextends = "910b2"\nname = "910b2"\nclock_mhz = 900\n')
    chips = {7: (), 9: FEWER, 10: MINE, 11: (*MINE, *FEWER), 13: ("--chip", "named.toml")}
    for rows, chip in chips.items():
        tune(ptolab, rows, *chip)
    assert [rows_on(ptolab, *chip) for chip in chips.values()] == list(chips)
    assert pd.read_csv(ptolab.folder / "table.csv")["chip_changes"][1] == "cube_cores=4 vector_cores=8"
    assert rows_on(ptolab, "--chip-set", "vector_cores=48") == 7
    ptolab.write("mine.toml", 'version = 1\nextends = "910b2"\nclock_mhz = 900\n')
    assert rows_on(ptolab, *MINE) not in chips


def test_a_row_with_only_a_name_is_for_that_chip_unchanged(ptolab):
    ptolab.write("mine.toml", 'version = 1\nextends = "910b2"\nclock_mhz = 900\n')
    keys = tune(ptolab, 1), tune(ptolab, 1, *MINE)
    ptolab.write("table.csv", f"format_version,key,settings\n1,{keys[0]},rows=7\n1,{keys[1]},rows=9\n")
    assert (rows_on(ptolab), rows_on(ptolab, *MINE)) == (7, 9)
    assert rows_on(ptolab, *FEWER) != 7 and rows_on(ptolab, *MINE, *FEWER) != 9
