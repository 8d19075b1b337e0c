// Any bytes are refused, or give a tensor that survives being saved and read again.
#include "hw/workload/npy.h"

#include "tests/libfuzzer/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ptolab;
  for (const Element element : {Element::I1, Element::I8, Element::I64, Element::BF16, Element::F32}) {
    Tensor tensor;
    try {
      tensor = to_tensor(parse_npy(fuzz::text_of(data, size)), element);
    } catch (const InputError&) {
      continue;
    }
    uint64_t bytes = size_of(element);
    for (const int64_t side : tensor.shape) bytes *= side;
    fuzz::require(bytes == tensor.bytes.size(), "the shape describes the data");
    const Tensor again = to_tensor(parse_npy(to_npy(tensor)), element);
    fuzz::require(again.shape == tensor.shape && again.bytes == tensor.bytes, "a saved tensor reads back");
  }
  return 0;
}
