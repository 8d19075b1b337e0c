#include "compiler/ir/entry_arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "compiler/ir/edit.h"
#include "compiler/ir/own_attributes.h"
#include "support/number_in.h"

namespace ptolab {
namespace {

/// Whether an op may write to the tile, directly or through another handle on its bytes.
bool is_written(const Function& function, Value tile) {
  std::set<Value> handles{tile};
  bool written = false;
  walk(function.body, [&](const Op& op) {
    for (size_t i = 0; i < op.operands.size(); ++i) {
      if (!handles.contains(op.operands[i])) continue;
      if (op.code() == OpCode::Assign)
        fail_at(op.location, "unsupported: pto.tassign moves %{}, which is the caller's tile",
                function.values[tile].name);
      if (op.code() == OpCode::Tile)
        written = written || i + op.info->outs() >= op.operands.size();
      else if (op.code() == OpCode::Subview || op.code() == OpCode::Reinterpret)
        handles.insert(op.results[0]);
      else  // A choice or a loop may hand it on to any op.
        written = written || op.code() == OpCode::Select || op.code() == OpCode::Yield || !op.regions.empty();
    }
  });
  return written;
}

/// Reads `[0, 1024]`.
std::vector<int64_t> stated_addresses(const Function& function) {
  const std::string* text = function.attributes.find(kTileAddressesAttribute);
  if (text == nullptr) return {};
  std::string list = *text;
  std::erase_if(list, [](char letter) { return letter == ' ' || letter == '[' || letter == ']'; });
  std::vector<int64_t> addresses;
  for (size_t at = 0; at <= list.size();) {
    const size_t end = std::min(list.find(',', at), list.size());
    const std::optional<int64_t> address = number_in<int64_t>(std::string_view(list).substr(at, end - at));
    if (!address)
      fail_at(function.location, "{} must be a list of integers, but is {}", kTileAddressesAttribute, *text);
    addresses.push_back(*address);
    at = end + 1;
  }
  const auto tiles = std::ranges::count(function.body.arguments, TypeKind::Tile,
                                        [&](Value value) { return function.type_of(value).kind; });
  if (std::ssize(addresses) != tiles)
    fail_at(function.location, "{} has {} address(es), but @{} takes {} tile(s)", kTileAddressesAttribute,
            addresses.size(), function.name, tiles);
  return addresses;
}

class Lowering {
 public:
  explicit Lowering(Program& program)
      : program_(program), function_(program.function), addresses_(stated_addresses(function_)) {}

  void run() {
    for (const Value argument : function_.body.arguments) {
      const TypeKind kind = function_.type_of(argument).kind;
      if (kind == TypeKind::View || kind == TypeKind::Window || kind == TypeKind::Tile)
        lower(argument);
      else
        arguments_.push_back(argument);
    }
    const bool lowered_any = arguments_ != function_.body.arguments;
    function_.body.arguments = std::move(arguments_);
    function_.attributes.erase(kTileAddressesAttribute);
    editor_.apply();
    // The new ops stand first, and may use the function's own constants.
    if (lowered_any)
      std::ranges::stable_partition(function_.body.ops,
                                    [](const Op& op) { return op.code() == OpCode::Constant; });
  }

 private:
  void lower(Value argument) {
    const auto [name, type] = Function::ValueInfo(function_.values[argument]);
    const Value pointer = function_.add_value(name, {TypeKind::Pointer, type.element});
    arguments_.push_back(pointer);
    program_.declared.push_back({argument, {pointer}});
    if (type.kind != TypeKind::Tile) return view(pointer, type, argument);

    const TileType& tile = type.tile;
    const Type whole{TypeKind::Window, type.element, {}, {tile.rows, tile.cols}};
    const Value window = function_.add_value(name, whole);
    view(pointer, whole, window);
    const Value address =
        addresses_.empty() ? kNoValue : editor_.constant(addresses_[tiles_++], Element::I64);
    const Value rows = tile.valid_rows == kDynamic ? size_argument(name + "_valid_rows") : kNoValue;
    const Value cols = tile.valid_cols == kDynamic ? size_argument(name + "_valid_cols") : kNoValue;
    start(kTileArgumentOp, {address, rows, cols}, argument);
    start(kTakeTileOp, {window, argument}, kNoValue);
    if (is_written(function_, argument))
      editor_.back(function_.body)
          .push_back({.info = &op_named(kGiveTileOp),
                      .operands = {argument, window},
                      .location = function_.body.ops.back().location});
  }

  Value size_argument(const std::string& name) {
    for (const Value argument : function_.body.arguments)
      if (function_.values[argument].name == name)
        fail_at(function_.location, "%{} is the name that a ? of another argument's type gets; rename it",
                name);
    const Value size = function_.add_value(name, Type::scalar(Element::Index));
    arguments_.push_back(size);
    program_.declared.back().lowered.push_back(size);
    return size;
  }

  /// Defines `result` as all of a dense array at `pointer`.
  void view(Value pointer, const Type& type, Value result) {
    const std::string name = function_.values[pointer].name;
    const size_t rank = type.shape.size();
    std::vector<Value> sizes;
    for (size_t d = 0; d < rank; ++d)
      sizes.push_back(type.shape[d] == kDynamic ? size_argument(size_argument_name(name, d))
                                                : editor_.constant(type.shape[d]));
    std::vector<Value> strides(rank, editor_.constant(1));
    for (size_t d = rank - 1; d-- > 0;)
      strides[d] = d + 2 == rank ? sizes[d + 1]
                                 : editor_.binary(editor_.front(function_.body), "arith.muli", strides[d + 1],
                                                  sizes[d + 1], function_.location);
    const auto joined = [](Value first, std::vector<Value> list, const std::vector<Value>& rest) {
      list.insert(list.begin(), first);
      list.insert(list.end(), rest.begin(), rest.end());
      return list;
    };
    const Value whole = type.kind == TypeKind::View
                            ? result
                            : function_.add_value(name, {TypeKind::View, type.element, {}, type.shape});
    start("pto.make_tensor_view", joined(pointer, sizes, strides), whole);
    if (whole != result)
      start("pto.partition_view", joined(whole, std::vector(rank, editor_.constant(0)), sizes), result);
  }

  void start(std::string_view name, std::vector<Value> operands, Value result) {
    std::vector<Op>& ops = editor_.front(function_.body);
    ops.push_back({.info = &op_named(name), .operands = std::move(operands), .location = function_.location});
    if (result != kNoValue) ops.back().results = {result};
  }

  Program& program_;
  Function& function_;
  Editor editor_{function_};
  std::vector<int64_t> addresses_;
  size_t tiles_ = 0;
  std::vector<Value> arguments_;
};

/// Tells the caller, and whoever reads the function back, where its own tiles leave room for the caller's.
void state_addresses(Function& function) {
  std::map<Value, int64_t> constants;
  std::vector<int64_t> addresses;
  for (const Op& op : function.body.ops) {
    if (op.code() == OpCode::Constant) constants[op.results[0]] = op.immediates[0];
    if (allocates_argument(op) && op.operands[0] != kNoValue)
      addresses.push_back(constants.at(op.operands[0]));
  }
  if (!addresses.empty())
    function.attributes.set(kTileAddressesAttribute, fmt::format("[{}]", fmt::join(addresses, ", ")));
}

}  // namespace

std::string size_argument_name(std::string_view view, size_t dimension) {
  return fmt::format("{}_size{}", view, dimension);
}

void lower_arguments(Program& program) { Lowering(program).run(); }

Function raise_arguments(Program program) {
  Function& function = program.function;
  if (program.declared.empty()) return std::move(function);
  state_addresses(function);
  std::set<Value> declared;
  std::set<Value> lowered;
  std::vector<Value>& arguments = function.body.arguments;
  for (const DeclaredArgument& argument : program.declared) {
    declared.insert(argument.value);
    lowered.insert(argument.lowered.begin(), argument.lowered.end());
    std::ranges::replace(arguments, argument.lowered[0], argument.value);
  }
  std::erase_if(arguments, [&](Value value) { return lowered.contains(value); });

  // What lowering added is all that depends on its arguments other than through a declared one.
  std::set<Value> orphans;
  std::erase_if(function.body.ops, [&](const Op& op) {
    const bool from_lowered = std::ranges::any_of(op.operands, [&](Value v) { return lowered.contains(v); });
    if (!from_lowered && !allocates_argument(op)) return false;
    orphans.insert(op.operands.begin(), op.operands.end());
    if (!op.results.empty() && !declared.contains(op.results[0])) lowered.insert(op.results[0]);
    return true;
  });
  // Strides and constants that only those ops used go too.
  for (size_t before = 0; std::exchange(before, function.body.ops.size()) != function.body.ops.size();) {
    std::set<Value> unused = orphans;
    walk(function.body, [&](const Op& op) {
      for (const Value operand : op.operands) unused.erase(operand);
    });
    std::erase_if(function.body.ops, [&](const Op& op) {
      if (op.results.empty() || !unused.contains(op.results[0])) return false;
      orphans.insert(op.operands.begin(), op.operands.end());
      return true;
    });
  }
  return std::move(function);
}

}  // namespace ptolab
