#include "compiler/text/parser.h"

#include <algorithm>

#include "compiler/ir/own_attributes.h"
#include "compiler/text/body_parser.h"

namespace ptolab {
namespace {

void parse_alias(Scanner& in, Aliases& aliases) {
  const char sigil = in.peek();
  const std::string name(in.name_after(sigil));
  in.expect("=");
  if (sigil == '!')
    aliases.types.insert_or_assign(name, parse_type(in, aliases.types));
  else
    aliases.attributes.insert_or_assign(name, std::string(aliases.resolve(in.attribute_value())));
}

/// Undoes what `compile` adds for ptoas.
void drop_sync_address(Function& function) {
  std::vector<Value>& arguments = function.body.arguments;
  std::vector<Op>& ops = function.body.ops;
  if (arguments.empty() || function.values[arguments[0]].name != kSyncAddressName) return;
  const auto uses_it = [&](const Op& op) { return std::ranges::count(op.operands, arguments[0]) > 0; };
  std::erase_if(ops, [&](const Op& op) { return op.code() == OpCode::NoEffect && uses_it(op); });
  if (any_op(function.body, uses_it))
    fail_at(function.location, "%{} is only for pto.set_ffts", kSyncAddressName);
  arguments.erase(arguments.begin());
}

Function parse_function(Scanner& in, const Aliases& aliases, const Limits& limits) {
  Function function{.location = in.location()};
  in.expect("func.func");
  function.is_private = in.accept("private");
  if (!function.is_private) in.accept("public");
  function.name = in.symbol();
  BodyParser body(in, aliases, function, limits.nesting);
  in.expect("(");
  in.list(")", [&] { body.parse_argument(); });
  if (in.accept("->")) function.result_types = body.type_list();
  if (in.accept("attributes")) aliases.read_attributes(in, function.attributes);
  verify_function_attributes(function);
  body.parse_body();
  drop_sync_address(function);
  in.skip_location();
  return function;
}

}  // namespace

Module parse_module(std::string_view text, const Limits& limits) {
  Scanner in(text);
  Aliases aliases;
  Module module;
  int open_modules = 0;
  while (open_modules > 0 || !in.at_end()) {
    if (in.accept("module") || in.accept("builtin.module")) {
      if (in.peek() == '@') in.symbol();
      const Location where = in.location();
      Attributes own;
      if (in.accept("attributes")) aliases.read_attributes(in, own);
      verify_module_attributes(own, where);
      for (Attributes::Entry& entry : own.entries) module.attributes.set(entry.name, std::move(entry.text));
      in.expect("{");
      ++open_modules;
    } else if (open_modules > 0 && in.accept("}")) {
      in.skip_location();
      --open_modules;
    } else if (in.peek() == '!' || in.peek() == '#') {
      parse_alias(in, aliases);
    } else {
      module.functions.push_back(parse_function(in, aliases, limits));
    }
  }
  return module;
}

}  // namespace ptolab
