"""The rules of tmov, textract, tinsert and FIFOs, each with its legal twin."""

import re

import pytest
from mixed_kernel import Core, Mixed
from op_kernel import breaches

LAYOUTS = {
    "ND": "blayout=row_major",
    "DN": "blayout=col_major",
    "NZ": "blayout=col_major, slayout=row_major",
    "ZN": "blayout=row_major, slayout=col_major",
    "ZZ": "blayout=row_major, slayout=row_major",
    "ACC": "blayout=col_major, slayout=row_major, fractal=1024",
}


def spelled(tile):
    space, shape, layout, *more = tile.split()
    return ", ".join([space, shape, LAYOUTS[layout], *more])


def copy_kernel(ptolab, arch, text):
    """`text` is the op, its inputs, its destination and perhaps attributes, with | between them."""
    op, *parts = (part.strip() for part in text.split("|"))
    outer = parts.pop() if parts[-1].startswith("{") else ""
    k = Core(ptolab, arch)
    names = [
        k.constant(part)
        if part.isdigit()
        else k.constant(1, "i64")
        if part == "word"
        else k.typed(f"t{i}", spelled(part))
        for i, part in enumerate(parts)
    ]
    k.op(op, names[-1], *names[:-1], outer=outer)
    body = "\n".join(k.lines)
    return ptolab.write(
        "k.pto",
        f'module attributes {{pto.target_arch = "{arch}"}} {{ func.func @k() {{\n{body}\nreturn }} }}',
    )


def twins(text):
    """The two readings of a text with [illegal/legal] choices."""
    return [re.sub(r"\[([^/]*)/([^]]*)]", rf"\{side}", text) for side in (1, 2)]


F32, I32 = "acc 32x32xf32 ACC", "acc 32x32xi32 ACC"
HALVES = "{accToVecMode = #pto.acc_to_vec_mode<dual_mode_split_%s>}"
COPIES = [
    ("a2a3", "tmov | vec 16x8xf32 DN | vec 16x8xf32 DN valid=[8/16]x8", "all 16 x 8 elements"),
    (
        "a5",
        "tmov | vec 1x64xui8 ND | vec 1x96xui8 ND | vec 16x4xui8 ZZ fractal=[512/32]",
        "whole boxes of 32",
    ),
    ("a2a3", "tmov | vec 8x32xf32 ND | vec [16/8]x32xf32 ND", "of 8 x 32 like"),
    ("a2a3", "tmov | vec 16x32xf32 ND | vec 16x32xf32 [NZ/ND]", "slayout=none_box"),
    ("a5", "tmov | vec 16x32xf32 [NZ/ND] | vec 16x32xf32 [ND/NZ]", "slayout=row_major"),
    ("a5", "tmov | mat 32x32xf16 NZ | left [16/32]x32xf16 NZ", "of 32 x 32 like"),
    ("a2a3", "tmov | mat 32x32xf16 [ND/ZN] | left 32x32xf16 ZZ", "or the reverse"),
    ("a2a3", "tmov | mat 32x32xf16 NZ | right 32x32xf16 [NZ/ZN]", "slayout=col_major"),
    ("a5", "tmov | mat 32x32xf16 NZ | right 32x32x[bf16/f16] ZN", "of f16 like"),
    ("a2a3", "textract | mat 32x32x[i16/f16] NZ | 0 | 0 | left 16x16x[i16/f16] ZZ", "it is of i16"),
    (
        "a2a3",
        "textract | mat 32x32xf16 NZ | [8/16] | 0 | left 16x16xf16 ZZ",
        "row offset that is a multiple of 16",
    ),
    (
        "a5",
        "textract | mat 32x32xf32 NZ | 0 | [4/8] | left 16x16xf32 NZ",
        "column offset that is a multiple of 8",
    ),
    ("a2a3", "textract | mat 32x32xf32 NZ | 0 | [8/16] | right 16x16xf32 ZN", "multiple of 16, but it is 8"),
    ("a2a3", "textract | mat [48/64]x32xi8 NZ | 0 | 0 | right 32x32xi8 ZN", "multiples of 32"),
    ("a2a3", "tmov | mat 1x[128/256]xf16 ND | left 1x[128/256]xf16 ZZ", "multiple of 512 bytes"),
    (
        "a2a3",
        "[tinsert/textract] | mat 32x32xf16 NZ | 0 | 0 | left 32x32xf16 ZZ",
        "no copy of f16 from mat to left",
    ),
    ("a2a3", "tmov | mat 1x32x[bf16/f16] ND | bias 1x32xf32 ND", "it is of bf16"),
    ("a2a3", "tmov | mat 1x[8/16]xf32 ND | bias 1x[8/16]xf32 ND", "multiple of 64 bytes"),
    ("a5", "tmov | mat 1x32x[f32/ui64] ND | scaling 1x32x[f32/ui64] ND", "i64 or ui64"),
    ("a2a3", "tmov | mat [2/1]x16xui64 ND | scaling [2/1]x16xui64 ND", "with 1 row"),
    ("a2a3", "textract | vec 8x32xf32 ND | 0 | [4/8] | vec 8x8xf32 ND", "multiple of 8, but it is 4"),
    ("a2a3", "tinsert | vec 8x8xf32 [DN/ND] | 0 | 0 | vec 8x32xf32 [DN/ND]", "it has col_major and none_box"),
    (
        "a2a3",
        "textract | vec 8x64xi8 ND | 0 | 0 | vec 8x32xi8 ND valid=8x[5/6]",
        "even number of valid columns",
    ),
    ("a2a3", "textract | vec 8x32xf32 ND | 0 | 0 | vec [16/8]x8xf32 ND valid=8x8", "within the 8 x 32"),
    ("a2a3", "textract | vec 1x70016xf16 ND | 0 | [65536/65520] | vec 1x16xf16 ND", "at most 65535"),
    ("a5", "textract | vec 8x32x[i16/f16] ND | 0 | 3 | vec 8x16x[i16/f16] ND", "it is of i16"),
    ("a2a3", f"tmov | {F32} | mat 32x32x[f32/f16] NZ", "f16 or bf16"),
    ("a2a3", f"tmov | {F32} | mat 32x32xf16 [ND/NZ]", "slayout=row_major"),
    ("a2a3", f"tmov | {F32} | word | mat 32x32x[f16/i8] NZ", "of i8, but it is of f16"),
    ("a5", f"tmov | {F32} | word | mat 32x32x[f32/f16] NZ", "it is of f32"),
    ("a5", f"tmov | {I32} | word | mat 32x32x[i16/bf16] NZ", "it is of i16"),
    (
        "a2a3",
        f"tmov | {I32} | scaling 1x32x[f32/ui64] ND | mat 32x32xf16 NZ",
        "reads 256 bytes of parameters",
    ),
    ("a2a3", f"textract | {F32} | 0 | [8/16] | mat 16x16xf16 NZ", "multiple of 16, but it is 8"),
    (
        "a2a3",
        f"textract | {F32} | 0 | 0 | mat 16x16xf16 NZ | {{[stPhase = #pto<st_phase final>/]}}",
        "no stPhase",
    ),
    ("a2a3", f"tinsert | {F32} valid=16x32 | [32/16] | 0 | mat 48x32xf16 NZ", "writes all 32 rows"),
    ("a5", f"tmov | {F32} | vec 16x32x[f16/f32] ND | {HALVES % 'm'}", "turns f32 into f16"),
    (
        "a5",
        f"tmov | {F32} valid=32x[16/32] | vec 32x16xf32 ND | {HALVES % 'n'}",
        "multiple of 32 valid columns",
    ),
    ("a5", "tinsert | vec 32x32xf16 [ND/NZ] | 0 | 0 | mat 32x32xf16 NZ", "slayout=none_box"),
    ("a5", "tmov | vec 32x32xf16 NZ | mat 32x32xf16 NZ valid=[16/20]x32", "valid rows in each of the boxes"),
]


@pytest.mark.parametrize(("arch", "text", "complaint"), COPIES)
def test_a_copy_is_illegal_and_its_twin_is_not(ptolab, arch, text, complaint):
    bad, good = (breaches(ptolab, copy_kernel(ptolab, arch, twin)) for twin in twins(text))
    assert len(bad) == 1 and complaint in bad[0]
    assert good == []


@pytest.mark.parametrize(
    ("arch", "text", "complaint"),
    [
        ("a2a3", f"tmov | {F32} | vec 32x32xf32 ND", "cannot copy from acc to vec"),
        ("a5", "tmov | vec 8x32xf32 ND | word | vec 8x32xf32 ND", "in acc, but it is in vec"),
        ("a5", f"tmov | {F32} | mat 1x32xui64 ND | mat 32x32xi8 NZ", "in scaling, but it is in mat"),
        ("a5", f"tmov | {F32} | word | mat 32x32xi32 NZ", "cannot quantise f32 to i32"),
        ("a5", f"tmov | {F32} | mat 32x32xf32 NZ | {HALVES % 'm'}", "copies from acc to vec"),
    ],
)
def test_a_copy_without_a_meaning_is_refused(ptolab, arch, text, complaint):
    assert complaint in ptolab("compile", copy_kernel(ptolab, arch, text), status=2).stderr


def epilogue(quant, layout="nz2nd"):
    settings = f"layout = {layout}, quant = {quant}, relu = no_relu"
    return f", nosplit = true, acc_push_epilogue = #pto.acc_push_epilogue<{settings}>"


def fifo_kernel(ptolab, arch, text):
    """`text` is the FIFO's settings, the pushed tile, its split, the popped tile and its split."""
    settings, sent, push, got, pop = (part.strip() for part in text.split("|"))
    k = Mixed(ptolab, arch)
    producer, consumer = (k.cube, k.vector) if sent.startswith("acc") else (k.vector, k.cube)
    k.fifo(settings, got.split()[0])
    k.push(producer, producer.typed("sent", spelled(sent)), f"split = {push}")
    k.pop(consumer, spelled(got), f"split = {pop}")
    return k.write()


@pytest.mark.parametrize(
    ("arch", "text", "complaint"),
    [
        ("a2a3", f"| {F32} | 1 | vec 16x32xf32 ND | [0/1]", "carry whole tiles, but line"),
        ("a2a3", f", nosplit = [true/false] | {F32} | 1 | vec 16x32xf32 ND | 1", "carry split tiles"),
        (
            "a2a3",
            f"{epilogue('f32_f16', '[nz2dn/nz2nd]')} | {F32} | 0 | vec 32x32xf16 [DN/ND] | 0",
            "layout = nz2nd",
        ),
        ("a5", "| acc 16x[48/64]xf32 ACC | 2 | vec 16x[24/32]xf32 ND | 2", "multiple of 32"),
        ("a5", f"| {F32} valid=[31/30]x32 | 1 | vec 16x32xf32 ND | 1", "multiple of 2 valid rows"),
        ("a5", "| vec 16x32xf16 [ND/NZ] | 0 | mat 16x32xf16 NZ | 0", "a tile with boxes"),
    ],
)
def test_a_fifo_is_illegal_and_its_twin_is_not(ptolab, arch, text, complaint):
    bad, good = (breaches(ptolab, fifo_kernel(ptolab, arch, twin)) for twin in twins(text))
    assert complaint in bad[0]
    assert good == []


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (
            f"{epilogue('deqf16_scalar')} | {I32} | 0 | vec 32x32xf16 ND | 0",
            "pto.set_quant_scalar with id = 0",
        ),
        (f"{epilogue('no_convert')} | {I32} | 0 | vec 32x32xf32 ND | 0", "needs a tile of f32"),
        (f"{epilogue('f32_f16')} | {F32} | 0 | vec 32x32xbf16 ND | 0", "needs a tile of f16"),
        (f"{epilogue('f32_f16')} | {F32} | 0 | vec 32x32xf16 DN | 0", "blayout=row_major"),
        (f"{epilogue('f32_f8')} | {F32} | 0 | vec 32x32xf16 ND | 0", "but is 'f32_f8'"),
        (f"{epilogue('no_convert')} | vec 16x32xf16 NZ | 0 | mat 16x32xf16 NZ | 0", "dir_mask = 1"),
    ],
)
def test_an_epilogue_without_a_meaning_is_refused(ptolab, text, complaint):
    assert complaint in ptolab("compile", fifo_kernel(ptolab, "a5", text), status=2).stderr


def test_nine_fifos_need_more_signals_than_there_are(ptolab):
    k = Mixed(ptolab, "a5")
    for number in range(8):
        k.fifo(number=number)
    assert breaches(ptolab, k.write()) == []
    k.fifo(number=8)
    (message,) = breaches(ptolab, k.write())
    assert "FIFO 8 needs 2 cross-core signal ids" in message
    assert message in ptolab("compile", k.write(), "--emit", "cpp", status=2).stderr


def test_an_extract_that_overhangs_its_source_is_a_warning(ptolab):
    text = "textract | mat 32x32xf16 NZ | [16/0] | 0 | left 32x16xf16 ZZ valid=16x16"
    for twin, warns in zip(twins(text), (True, False), strict=True):
        said = ptolab("check", copy_kernel(ptolab, "a2a3", twin), status=(0, 1)).stderr
        assert ("warning: illegal: pto.textract on A2/A3 reads 32 x 16" in said) == warns


def test_one_end_of_a_fifo_at_a_fixed_address_compiles_but_is_illegal(ptolab):
    k = Mixed(ptolab, "a5")
    ring = k.cube.constant(0, "i32")
    k.cube.lines.append(
        f"pto.aic_initialize_pipe {{dir_mask = 1, slot_size = 1024}} (c2v_consumer_buf = %{ring} : i32)"
    )
    ptolab("compile", k.write())
    assert "needs another end of FIFO 0" in breaches(ptolab, k.write())[0]
