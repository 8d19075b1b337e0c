#include "experiments/validate/kernels/manual_kernel.h"

#include "compiler/ir/specialise.h"

namespace ptolab::validation {

Operand ManualKernel::matrix(Element element, int64_t rows, int64_t cols, bool by_columns) {
  return view(pointer(element, rows * cols), {rows, cols}, {by_columns ? 1 : cols, by_columns ? rows : 1},
              by_columns);
}

Operand ManualKernel::pointer(Element element, int64_t count) {
  // A view that is too large for this is refused where it is used.
  argument_bytes_.push_back(std::min(count, INT64_MAX / 8) * size_of(element));
  return argument(fmt::format("matrix{}", argument_bytes_.size() - 1), {TypeKind::Pointer, element});
}

Tile ManualKernel::tile(const TileShape& shape, int64_t address, const Index& valid_rows,
                        const Index& valid_cols) {
  using enum Order;
  constexpr EnumArray<Boxes, Order, 4> kBoxOrders{{Unboxed, RowMajor, ColumnMajor, RowMajor}};
  const TileType type{.space = shape.space,
                      .rows = static_cast<int>(shape.rows),
                      .cols = static_cast<int>(shape.cols),
                      .valid_rows = static_cast<int>(valid_rows.constant().value_or(kDynamic)),
                      .valid_cols = static_cast<int>(valid_cols.constant().value_or(kDynamic)),
                      .order = shape.boxes == Boxes::NZ ? ColumnMajor : RowMajor,
                      .box_order = kBoxOrders[shape.boxes],
                      .fractal = shape.space == Space::L0C ? 1024 : 512};
  return {allocate("t", shape.element, type, valid_rows, valid_cols, address), valid_rows, valid_cols};
}

void ManualKernel::load(const Tile& to, const Operand& from, const Index& row, const Index& col,
                        bool l2_bypass) {
  op("pto.tload", {window(from, {row, col}, {to.rows, to.cols}), to},
     l2_bypass ? NamedAttributes{{kBypassAttribute}} : NamedAttributes{});
}

void ManualKernel::store(const Tile& from, const Operand& to, const Index& row, const Index& col,
                         const NamedAttributes& attributes) {
  op("pto.tstore", {from, window(to, {row, col}, {from.rows, from.cols})}, attributes);
}

void ManualKernel::hand_over(Pipe from, Pipe to, int id) {
  set_flag(from, to, id);
  wait_flag(from, to, id);
}

void ManualKernel::drain(Pipe pipe) {
  if (pipe != Pipe::V || arch() != Arch::A5) barrier(pipe);
}

Module ManualKernel::module(std::string name) {
  Module module;
  module.attributes.set("pto.target_arch", fmt::format("\"{}\"", kArchNames[arch()]));
  Function whole = finish(std::move(name));
  const std::vector<CoreKind> cores = cores_of(module, whole);
  if (cores.size() == 1) {
    module.functions.emplace_back(std::move(whole)).attributes.set("pto.entry");
    return module;
  }
  for (const CoreKind core : cores)
    module.functions.emplace_back(specialise(module, whole, core, {})).name = kCoreKindNames[core];
  return module;
}

}  // namespace ptolab::validation
