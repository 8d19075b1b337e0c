"""A card that others use too: PyTorch around a packed call, and the next kernel after a hung one."""

import pytest
from conftest import Ptolab
from stand_in import CANN
from test_packed import ADD, HERE, build, in_new_process


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    ptolab = Ptolab(tmp_path_factory.mktemp("libraries"))
    return build(ptolab, ADD, "--auto", name="add.so"), build(
        ptolab, HERE / "kernels/host.pto", name="host.so"
    )


@pytest.fixture
def application(libraries, card):
    """Runs Python in a process that has card 1 open, and returns its last line of errors."""

    def run(code):
        done = in_new_process(f"""
acl = ctypes.CDLL({str(CANN / "lib64/libacl_rt.so")!r}, ctypes.RTLD_GLOBAL)
assert acl.aclInit(None) == 0 and acl.aclrtSetDevice(1) == 0
add, host = map(ctypes.CDLL, {libraries!r})
a, b, c = (on_card(acl, value * x, 1) for value in (1, 2, 4))
{code}""")
        assert (done.returncode == 0) == (done.stderr == ""), done.stderr
        return "".join(done.stderr.splitlines()[-1:])

    return run


TORCH = f"""
torch = ctypes.CDLL({str(CANN / "lib64/libtorch_npu.so")!r})
torch.torch_enqueue_copy.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]
"""


def test_a_call_follows_what_pytorch_still_holds_on_the_host(application):
    code = """
torch.torch_enqueue_copy(a.data, c.data, 16)
call(add, 'add', a, b, c, 8)
assert (from_card(acl, c, x) == 6).all()"""
    assert application(TORCH + code) == ""


def test_an_error_of_pytorchs_is_the_calls(application, card):
    error = application(TORCH + "torch.torch_enqueue_copy(a.data, None, 16); call(add, 'add', a, b, c, 8)")
    assert error == "RuntimeError: add: an earlier operator failed"
    assert not [line for line in card.take_calls() if line.startswith("launch")]


def test_the_first_call_leaves_the_thread_its_own_card(application):
    code = """
acl.aclrtSetDevice(0)
call(add, 'add', a, b, c, 8)
current = ctypes.c_int32(-1)
assert acl.aclrtGetDevice(ctypes.byref(current)) == 0 and current.value == 0"""
    assert application(code) == ""


def test_a_pointers_tensor_that_is_too_small_is_never_launched(application, card):
    code = """
four = on_card(acl, np.ones(4, np.float32), 1)
call(host, 'element', four, 3)
call(host, 'element', four, 4)"""
    assert "bytes 16 to 19 of %x, which has 16" in application(code)
    assert sum(line.startswith("launch") for line in card.take_calls()) == 1


def test_an_index_on_the_card_is_read_at_every_call(application, ptolab):
    kernel = """func.func @pick(%at: !pto.ptr<i32>, %x: !pto.ptr<f32>) -> f32 {
      %c0 = arith.constant 0 : index
      %i = pto.load_scalar %at[%c0] : !pto.ptr<i32> -> i32
      %j = arith.index_cast %i : i32 to index
      %v = pto.load_scalar %x[%j] : !pto.ptr<f32> -> f32
      return %v : f32 }"""
    code = f"""
library = ctypes.CDLL({build(ptolab, ptolab.write("pick.pto", kernel))!r})
for index in (3, 5):
    call(library, 'pick', on_card(acl, np.int32([index]), 1), on_card(acl, np.ones(4, np.float32), 1))"""
    assert "bytes 20 to 23 of %x, which has 16" in application(code)


def test_an_input_that_is_also_the_output_is_read_as_it_was(application, card):
    assert application("call(add, 'add', a, b, a, 8); assert (from_card(acl, a, x) == 3).all()") == ""
    [launch] = [line for line in card.take_calls() if line.startswith("launch")]
    assert len(set(launch.split()[-4:-1])) == 3


def test_a_library_stops_its_hung_kernel_and_sets_no_limit(application, card):
    card.set(kernels="add:hang")
    assert "no end within" in application("call(add, 'add', a, b, c, 8)")
    calls = card.take_calls()
    assert calls[-1] == "aclrtStreamAbort" and "aclrtSetOpExecuteTimeOutV2" not in calls


def test_a_hung_kernel_is_stopped_before_its_memory_is_freed(ptolab, card):
    card.set(kernels="add:hang")
    ptolab(
        "run", ADD, "--auto", "--device=ascend", "--seed=1", "--arg=n=64", "--kernel-timeout=0.5", status=1
    )
    calls = card.take_calls()
    assert calls.index("aclrtStreamAbort") < calls.index("aclrtDestroyStreamForce") < calls.index("aclrtFree")
    assert calls.index("LIMIT 500000") < [call[:6] for call in calls].index("launch")
