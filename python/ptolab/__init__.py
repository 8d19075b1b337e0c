"""Compile, check and time Ascend NPU kernels without an NPU."""
