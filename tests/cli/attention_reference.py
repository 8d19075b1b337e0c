"""Attention in NumPy, in f64."""

import numpy as np


def attend(scores, v, zero_if_empty=False):
    """The weighted values, and the weights."""
    with np.errstate(invalid="ignore"):
        e = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
        weights = e / e.sum(-1, keepdims=True)
    weights = np.nan_to_num(weights) if zero_if_empty else weights
    return weights @ v.astype(np.float64), weights


def onnx_attention(q, k, v, mask=None, past_k=None, past_v=None, **attributes):
    """The four outputs of ONNX's Attention, as ONNX 1.24 defines them."""
    dtype, is_flat = q.dtype, q.ndim == 3
    if is_flat:
        heads = [attributes[f"{name}_num_heads"] for name in ("q", "kv", "kv")]
        q, k, v = (
            x.reshape(*x.shape[:2], h, -1).swapaxes(1, 2) for x, h in zip((q, k, v), heads, strict=True)
        )
    past = 0 if past_k is None else past_k.shape[2]
    if past_k is not None:
        k, v = np.concatenate([past_k, k], 2), np.concatenate([past_v, v], 2)
    keys, values = (np.repeat(x.astype(np.float64), q.shape[1] // k.shape[1], 1) for x in (k, v))
    product = q.astype(np.float64) @ keys.swapaxes(2, 3) * attributes.get("scale", q.shape[3] ** -0.5)
    cap = attributes.get("softcap", 0)
    capped = masked = np.tanh(product / cap) * cap if cap > 0 else product
    if mask is not None:
        masked = masked + (np.where(mask, 0, -np.inf) if mask.dtype == bool else mask.astype(np.float64))
    if attributes.get("is_causal"):
        masked = np.where(np.tri(*masked.shape[2:], past, dtype=bool), masked, -np.inf)
    y, weights = attend(masked, values, zero_if_empty=True)
    y = y.swapaxes(1, 2).reshape(y.shape[0], y.shape[2], -1) if is_flat else y
    shown = [product, capped, masked, weights][attributes.get("qk_matmul_output_mode", 0)]
    return [x.astype(dtype) for x in (y, k, v, shown)]
