#include "compiler/text/parser.h"

#include "compiler/text/body_parser.h"

namespace ptolab {
namespace {

class ModuleParser {
 public:
  ModuleParser(std::string_view text, const Limits& limits) : in_(text), limits_(limits) {}

  Module parse() {
    int open_modules = 0;
    while (open_modules > 0 || !in_.at_end()) {
      if (in_.accept("module") || in_.accept("builtin.module")) {
        if (in_.peek() == '@') in_.symbol();
        if (in_.accept("attributes")) aliases_.read_attributes(in_, module_.attributes);
        in_.expect("{");
        ++open_modules;
      } else if (open_modules > 0 && in_.accept("}")) {
        in_.skip_location();
        --open_modules;
      } else if (in_.peek() == '!' || in_.peek() == '#') {
        parse_alias();
      } else {
        parse_function();
      }
    }
    return std::move(module_);
  }

 private:
  void parse_alias() {
    const char sigil = in_.peek();
    const std::string name(in_.name_after(sigil));
    in_.expect("=");
    if (sigil == '!')
      aliases_.types.insert_or_assign(name, parse_type(in_, aliases_.types));
    else
      aliases_.attributes.insert_or_assign(name, std::string(aliases_.resolve(in_.attribute_value())));
  }

  void parse_function() {
    Function& function = module_.functions.emplace_back();
    function.location = in_.location();
    in_.expect("func.func");
    function.is_private = in_.accept("private");
    if (!function.is_private) in_.accept("public");
    function.name = in_.symbol();
    BodyParser body(in_, aliases_, function, limits_.nesting);
    in_.expect("(");
    in_.list(")", [&] { body.parse_argument(); });
    if (in_.accept("->")) function.result_types = body.type_list();
    if (in_.accept("attributes")) aliases_.read_attributes(in_, function.attributes);
    body.parse_body();
    in_.skip_location();
  }

  Scanner in_;
  const Limits& limits_;
  Aliases aliases_;
  Module module_;
};

}  // namespace

Module parse_module(std::string_view text, const Limits& limits) {
  return ModuleParser(text, limits).parse();
}

}  // namespace ptolab
