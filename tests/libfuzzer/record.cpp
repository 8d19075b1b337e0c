// Any text is refused, or gives stage records that survive being encoded and decoded again.
#include "compiler/stages/record.h"

#include "tests/libfuzzer/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ptolab;
  RecordFile file;
  try {
    file = decode_records(fuzz::text_of(data, size));
  } catch (const InputError&) {
    return 0;
  }
  fuzz::require(decode_records(encode_records(file)) == file, "records read back");
  fuzz::require(first_difference(file, file).empty(), "records do not differ from themselves");
  return 0;
}
