// Any text is refused with a diagnostic, or gives a model that reads the same from its binary form.
#include "compiler/graph/onnx/reader.h"
#include "compiler/graph/onnx/text_parser.h"
#include "tests/libfuzzer/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ptolab;
  // Inlined functions may grow to the limit on text. Binary models nest at most 100 messages deep.
  const Limits limits{.text_bytes = 1 << 16, .nesting = 40, .tensor_bytes = 1 << 20};
  const std::string text = fuzz::text_of(data, size);
  std::string read;
  try {
    read = to_string(graphs::read_onnx({text, true, "no such folder/input.onnxtxt"}, limits));
  } catch (InputError& error) {
    error.attach("input.onnxtxt", text);
    fuzz::require(error.render().starts_with("input.onnxtxt"), "a diagnostic names its file");
    return 0;
  }
  onnx::ModelProto model;
  graphs::parse_onnx_text(text, limits.nesting, model);
  fuzz::require(to_string(graphs::read_onnx({model.SerializeAsString()}, limits)) == read,
                "the binary form reads the same");
  return 0;
}
