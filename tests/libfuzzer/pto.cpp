// Any text is refused with a diagnostic, or gives a kernel whose printed form reads back unchanged.
#include "compiler/ir/kernel.h"
#include "compiler/text/parser.h"
#include "compiler/text/printer.h"
#include "tests/libfuzzer/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ptolab;
  const std::string text = fuzz::text_of(data, size);
  std::string printed;
  try {
    const Module module = parse_module(text);
    printed = print_module(to_module(extract_kernel(module, architecture_of(module).value_or(Arch::A2A3))));
  } catch (InputError& error) {
    error.attach("input.pto", text);
    fuzz::require(error.render().starts_with("input.pto"), "a diagnostic names its file");
    return 0;
  }
  fuzz::require(print_module(parse_module(printed)) == printed, "printed text reads back unchanged");
  return 0;
}
