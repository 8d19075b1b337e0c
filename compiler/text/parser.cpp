#include "compiler/text/parser.h"

#include <algorithm>
#include <set>

#include "compiler/ir/own_attributes.h"
#include "compiler/text/body_parser.h"

namespace ptolab {
namespace {

void parse_alias(Scanner& in, Aliases& aliases) {
  const char sigil = in.peek();
  const std::string name(in.name_after(sigil));
  in.expect("=");
  if (sigil == '!' && aliases.struct_follows(in))
    aliases.structs.insert_or_assign(name, aliases.read_struct(in));
  else if (sigil == '!')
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
  const bool has_names = in.peek() == '%' || in.peek() == ')';
  in.list(")", [&] { has_names ? body.parse_argument() : body.parse_unnamed_argument(); });
  if (in.accept("->")) function.result_types = body.type_list();
  if (in.accept("attributes")) aliases.read_attributes(in, function.attributes);
  verify_function_attributes(function);
  if (!has_names && !function.is_private)
    fail_at(function.location, "@{} needs names for its arguments, or else it must be private",
            function.name);
  function.is_declaration = function.is_private && (!has_names || in.peek() != '{');
  if (!function.is_declaration) body.parse_body();
  drop_sync_address(function);
  in.skip_location();
  return function;
}

/// Modules that stand in another are merged into it.
class ModuleParser {
 public:
  ModuleParser(std::string_view text, const Limits& limits) : in_(text), limits_(limits) {}

  Module run() {
    while (!kinds_.empty() || !in_.at_end()) {
      if (in_.accept("module") || in_.accept("builtin.module")) {
        open_module();
      } else if (!kinds_.empty() && in_.accept("}")) {
        in_.skip_location();
        kinds_.pop_back();
      } else if (in_.peek() == '!' || in_.peek() == '#') {
        parse_alias(in_, aliases_);
      } else {
        add_function();
      }
    }
    if (backends_.size() > 1 && outer_function_)
      fail_at(*outer_function_,
              "beside modules for different back ends, a function must stand in one of them");
    require_visible_peers();
    if (backends_.size() > 1) require_distinct_logical_names();
    drop_needless_declarations();
    return std::move(module_);
  }

 private:
  void open_module() {
    if (in_.peek() == '@') in_.symbol();
    const Location where = in_.location();
    Attributes own;
    if (in_.accept("attributes")) aliases_.read_attributes(in_, own);
    verify_module_attributes(own, where);
    std::string kind;
    // What an inner module says of its own functions does not hold for the others.
    if (!kinds_.empty()) {
      const std::string* stated = own.find(kKind);
      kind = stated != nullptr ? *stated : kinds_.back();
      if (own.find(kBackend) != nullptr) backends_.emplace(own.word(kBackend));
      own.erase(kKind);
      own.erase(kBackend);
    }
    kinds_.push_back(std::move(kind));
    ++modules_;
    for (Attributes::Entry& entry : own.entries) module_.attributes.set(entry.name, std::move(entry.text));
    in_.expect("{");
  }

  void add_function() {
    Function& function = module_.functions.emplace_back(parse_function(in_, aliases_, limits_));
    module_of_.push_back(kinds_.size() < 2 ? 0 : modules_);
    if (kinds_.size() < 2)
      outer_function_ = function.location;
    else if (!kinds_.back().empty() && function.attributes.find(kKind) == nullptr)
      function.attributes.set(kKind, kinds_.back());
  }

  void require_visible_peers() const {
    std::map<std::string_view, int> private_to;
    for (size_t i = 0; i < module_of_.size(); ++i)
      if (const Function& function = module_.functions[i];
          function.is_private && !function.is_declaration && module_of_[i] != 0)
        private_to[function.name] = module_of_[i];
    for (size_t i = 0; i < module_of_.size() && !private_to.empty(); ++i)
      walk(module_.functions[i].body, [&](const Op& op) {
        const auto owner =
            private_to.find(op.attributes.word(op.code() == OpCode::Call ? "callee" : "peer_func"));
        if (owner != private_to.end() && owner->second != module_of_[i])
          fail_at(op.location, "@{} is private to another module", owner->first);
      });
  }

  /// Modules for different back ends find each other's functions by these names.
  void require_distinct_logical_names() const {
    std::set<std::pair<int, std::string_view>> seen;
    for (size_t i = 0; i < module_of_.size(); ++i) {
      const Function& function = module_.functions[i];
      const std::string_view name = function.attributes.word("pto.ptodsl.logical_name");
      if (!name.empty() && !function.is_private && !seen.emplace(module_of_[i], name).second)
        fail_at(function.location, "two public functions of this module have the logical name '{}'", name);
    }
  }

  /// A module declares what it calls in another.
  void drop_needless_declarations() {
    std::set<std::string> known;
    for (const Function& function : module_.functions)
      if (!function.is_declaration) known.insert(function.name);
    std::erase_if(module_.functions, [&](const Function& function) {
      return function.is_declaration && !known.insert(function.name).second;
    });
  }

  static constexpr std::string_view kKind = "pto.kernel_kind";
  static constexpr std::string_view kBackend = "pto.backend";

  Scanner in_;
  const Limits& limits_;
  Aliases aliases_;
  Module module_;
  std::vector<std::string> kinds_;  ///< For each open module, the core type of its functions, if it has one.
  int modules_ = 0;
  std::vector<int> module_of_;  ///< For each function, the number of its inner module, or 0.
  std::set<std::string> backends_;
  std::optional<Location> outer_function_;
};

}  // namespace

Module parse_module(std::string_view text, const Limits& limits) { return ModuleParser(text, limits).run(); }

}  // namespace ptolab
