#include "compiler/ir/cpp_spelling.h"

#include <cctype>
#include <map>

#include "compiler/ir/ops/op_def.h"

namespace ptolab {
namespace {

bool is_in_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

/// Empty if C++ has no word for it.
std::string_view cpp_name_of(std::string_view op) {
  static const std::map<std::string_view, std::string_view> kOthers{{"pto.alloc_tile", "Tile"},
                                                                    {"pto.barrier", "pipe_barrier"},
                                                                    {"pto.bitcast", "TRESHAPE"},
                                                                    {"pto.cmo.cacheinvalid", "dcci"},
                                                                    {"pto.fence.barrier_all", "dsb"},
                                                                    {"pto.load_scalar", "the scalar load"},
                                                                    {"pto.make_tensor_view", "GlobalTensor"},
                                                                    {"pto.partition_view", "GlobalTensor"},
                                                                    {"pto.set_flag", "set_flag"},
                                                                    {"pto.set_flag_dyn", "set_flag"},
                                                                    {"pto.store_scalar", "the scalar store"},
                                                                    {"pto.subview", "TSUBVIEW"},
                                                                    {"pto.sync.set", "the cross-core signal"},
                                                                    {"pto.sync.wait", "the cross-core wait"},
                                                                    {"pto.syncall", "SYNCALL"},
                                                                    {"pto.tassign", "TASSIGN"},
                                                                    {"pto.tgetval", "GetValue"},
                                                                    {"pto.trap", "trap"},
                                                                    {"pto.treshape", "TRESHAPE"},
                                                                    {"pto.tsetval", "SetValue"},
                                                                    {"pto.wait_flag", "wait_flag"},
                                                                    {"pto.wait_flag_dyn", "wait_flag"}};
  if (const auto other = kOthers.find(op); other != kOthers.end()) return other->second;
  const OpDef* def = find_op(op);
  return def != nullptr && def->code == OpCode::Tile ? def->cpp : std::string_view();
}

/// Takes the op that `rest` starts with, and the pipe of a barrier.
std::string take_op(std::string_view& rest) {
  size_t size = 0;
  while (size < rest.size() && (is_in_name(rest[size]) || rest[size] == '.')) ++size;
  if (rest[size - 1] == '.') --size;
  const std::string_view op = rest.substr(0, size);
  rest.remove_prefix(size);
  const std::string_view name = cpp_name_of(op);
  const size_t end = rest.find('>');
  if (op != "pto.barrier" || !rest.starts_with(" <PIPE_") || end == std::string_view::npos)
    return std::string(name.empty() ? op : name);
  const std::string_view pipe = rest.substr(2, end - 2);
  rest.remove_prefix(end + 1);
  return fmt::format("{}({})", name, pipe);
}

}  // namespace

std::string spelt_for(Location where, std::string message) {
  if (where.origin == nullptr) return message;
  std::string spelt;
  for (std::string_view rest = message; !rest.empty();) {
    const bool starts_word = spelt.empty() || spelt.back() == ' ' || spelt.back() == '(';
    if (starts_word && rest.starts_with("pto.")) {
      spelt += take_op(rest);
      continue;
    }
    const bool marks_name = starts_word && rest.size() > 1 && rest[0] == '%' && is_in_name(rest[1]) &&
                            std::isdigit(static_cast<unsigned char>(rest[1])) == 0;
    if (!marks_name) spelt += rest[0];
    rest.remove_prefix(1);
  }
  return spelt;
}

void respell(InputError& error) {
  static_cast<std::runtime_error&>(error) = std::runtime_error(spelt_for(error.location, error.what()));
}

}  // namespace ptolab
