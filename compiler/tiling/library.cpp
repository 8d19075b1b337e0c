#include "compiler/tiling/library.h"

#include "compiler/ir/ops/transfer_limits.h"
#include "compiler/ir/strings.h"
#include "compiler/text/parser.h"

namespace ptolab::graphs {
namespace {

/// A task that calls the kernel in the text `library`.
TiledTask calling(std::string_view library, TaskBuilder& out, const Operands& arguments,
                  const std::string& name) {
  Module module{.functions = parse_module(library).functions};
  Function& callee = module.functions.at(0);
  callee.name = name + "_library";
  callee.is_private = true;
  callee.attributes.erase("pto.entry");
  out.op("func.call", arguments, {{"callee", symbol_attribute(callee.name)}});
  return out.task(name, std::nullopt, std::move(module));
}

Operand start_of(TaskBuilder& out, const StridedAccess& access, bool writes) {
  return out.pointer(access.buffer, writes, out.extent(access.offset));
}

}  // namespace

bool suits_library_add(const FusedKernel& kernel) {
  const Extents dense{0, 1};
  const auto is_dense_load = [&](const FusedValue& value) {
    return value.kind == ValueKind::Load && value.access.strides == dense && value.access.terms.empty();
  };
  const FusedValue& sum = kernel.values.back();
  return kernel.values.size() == 3 && sum.kind == ValueKind::Map && sum.op == MapOp::Add &&
         sum.element == Element::F16 && is_dense_load(kernel.values[0]) && is_dense_load(kernel.values[1]) &&
         kernel.store.strides == dense && kernel.domain[0] == 1 && !kernel.scatter &&
         kernel.earlier_stores.empty();
}

TiledTask library_add(TaskBuilder& out, const FusedKernel& kernel, const std::string& name) {
  return calling(
      kLibraryAddText, out,
      {start_of(out, kernel.values[0].access, false), start_of(out, kernel.values[1].access, false),
       start_of(out, kernel.store, true), out.extent(kernel.domain.back())},
      name);
}

bool suits_library_gemm(const FusedKernel& kernel, const std::vector<GraphParameter>& buffers, Arch arch) {
  const auto& [a, b, depth, a_step, b_step, unfolding] = kernel.product.value();
  if (unfolding) return false;
  const auto in_whole = [](const Extent& length, int64_t tile) {
    return length.constant() > 0 && length.evaluate({}) % tile == 0;
  };
  return buffers[a.buffer].type.element == Element::F16 && a.strides == Extents{depth, 0} &&
         b.strides == Extents{0, depth} && a_step == 1 && b_step == 1 && in_whole(kernel.domain[0], 128) &&
         in_whole(kernel.domain[1], 256) && in_whole(depth, 256) &&
         depth.evaluate({}) <= most_l1_stride(arch);
}

TiledTask library_gemm(TaskBuilder& out, const FusedKernel& kernel, const StridedAccess& result,
                       const std::string& name) {
  const MatrixProduct& product = kernel.product.value();
  return calling(
      kLibraryGemmText, out,
      {start_of(out, product.a, false), start_of(out, product.b, false), start_of(out, result, true),
       out.extent(kernel.domain[0]), out.extent(kernel.domain[1]), out.extent(product.depth)},
      name);
}

}  // namespace ptolab::graphs
