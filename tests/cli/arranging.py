"""What the tests of the ops that gather, scatter and sort add to the kernel builder."""

import numpy as np


def table(k, array, name="table"):
    """A window on all of a given tensor."""
    k.arrays[f"{name}_gm"] = array
    return k.window(name, array.shape, array.dtype)


def modes(coalesce, **others):
    kinds = {
        "gatherOob": "gather_oob",
        "scatterOob": "scatter_oob",
        "scatterAtomicOp": "scatter_atomic_op",
        "scatterConflict": "scatter_conflict",
    }
    entries = [f"{name} = #pto<{kinds[name]} {value}>" for name, value in others.items()]
    return "{" + ", ".join([f"coalesce = #pto<coalesce {coalesce}>", *entries]) + "}"


def by_pattern(k, op, result, source, pattern, axis="row"):
    k.lines.append(
        f"pto.{op} ins(%{source}, {{maskPattern = #pto.mask_pattern<{pattern}>}} : {k.types[source]},"
        f' "{axis}") outs(%{result} : {k.types[result]})'
    )
    return result


def with_two_results(k, op, results, *operands, inner="", outer=""):
    k.op(op, results[0], *operands, inner=inner)
    head = k.lines.pop().rpartition("outs(")[0]
    names, types = ", ".join(f"%{name}" for name in results), ", ".join(k.types[name] for name in results)
    k.lines.append(f"{head}outs({names} : {types}) {outer}")


def merge(k, result, lists, scratch=None, exhausted=False):
    executed = k.constant("dense<[1, 65535, 0, -3]>", "vector<4xi16>")
    inner = f"{'' if scratch else 'no_tmp'} {{exhausted = {str(exhausted).lower()}}}"
    with_two_results(k, "tmrgsort", [result, executed], *lists, *([scratch] if scratch else []), inner=inner)
    return result


def pairs(values, indices):
    """Rows of values and indices as a sort lays them out, in the values' type."""
    bits = values.view(f"u{values.itemsize}").astype(np.uint32)
    return np.stack([bits, indices.astype(np.uint32)], -1).reshape(len(values), -1).view(values.dtype)
