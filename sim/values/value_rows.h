// Which function computes which op. Together the families must name every op that runs on a pipe.
#pragma once

#include "sim/values/tile_values.h"

namespace ptolab {

struct ValueRow {
  std::vector<std::string_view> ops;  ///< Without "pto.", and with "/form" for a further form.
  ValueFunction function;
};
using ValueRows = std::vector<ValueRow>;

ValueRows copying_rows();
ValueRows matmul_rows();
ValueRows elementwise_rows();
ValueRows partial_rows();
ValueRows comparing_rows();
ValueRows reducing_rows();
ValueRows converting_rows();
ValueRows quantising_rows();
ValueRows rearranging_rows();
ValueRows gathering_rows();
ValueRows sorting_rows();

}  // namespace ptolab
