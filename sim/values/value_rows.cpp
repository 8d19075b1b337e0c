#include "sim/values/value_rows.h"

#include "compiler/ir/entry_arguments.h"

namespace ptolab {
namespace {

constexpr std::array kFamilies{
    copying_rows,      //
    matmul_rows,       //
    elementwise_rows,  //
    partial_rows,      //
    comparing_rows,    //
    reducing_rows,     //
    converting_rows,   //
    quantising_rows,   //
    rearranging_rows,  //
    gathering_rows,    //
    sorting_rows,      //
};

}  // namespace

ValueFunction value_function_of(const OpDef& def) {
  static const auto by_index = [] {
    std::vector<std::optional<ValueFunction>> functions(op_table().size());
    for (const auto family : kFamilies)
      for (const ValueRow& row : family())
        for (const std::string_view name : row.ops)
          functions[op_named(fmt::format("pto.{}", name)).index] = row.function;
    for (const std::string_view name : {kTakeTileOp, kGiveTileOp})
      functions[op_named(name).index] = move_values;
    for (const OpDef& other : op_table())
      if (other.code >= OpCode::Push && !functions[other.index])
        throw InternalError(fmt::format("{} has no value function", other.name));
    return functions;
  }();
  return by_index[def.index].value();
}

}  // namespace ptolab
