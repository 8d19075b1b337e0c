#include "compiler/tiling/library.h"

#include <fmt/format.h>

#include "compiler/ir/tile_op.h"

namespace ptolab::graphs {
namespace {

/// The library's file, with its kernel made private and an entry that calls it.
TaskText calling(std::string_view library, TaskWriter& out, const std::vector<Typed>& arguments,
                 const std::string& name) {
  constexpr std::string_view kFunction = "func.func ";
  constexpr std::string_view kEntry = "attributes {pto.entry}";
  constexpr std::string_view kArch = "attributes {pto.target_arch = \"a2a3\"} ";
  std::string text(library.substr(0, library.rfind('}')));
  text.erase(text.find(kEntry), kEntry.size()).erase(text.find(kArch), kArch.size());
  const size_t symbol = text.find(kFunction) + kFunction.size();
  const std::string callee = fmt::format("@{}_library", name);
  text.replace(symbol, text.find('(', symbol) - symbol, "private " + callee);

  std::vector<std::string> places;
  std::vector<std::string_view> types;
  std::vector<Expression> values;
  for (const Typed& argument : arguments) {
    places.push_back(fmt::format("${}", places.size()));
    types.push_back(argument.type);
    values.push_back(argument.value);
  }
  out.write(
      fmt::format("func.call {}({}) : ({}) -> ()", callee, fmt::join(places, ", "), fmt::join(types, ", ")),
      values);
  return out.finish(name, std::nullopt, text);
}

Typed start_of(TaskWriter& out, const StridedAccess& access, bool writes) {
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
         kernel.store.strides == dense && kernel.domain[0] == 1 && !kernel.scatter;
}

TaskText library_add(const FusedKernel& kernel, const std::vector<GraphParameter>& buffers,
                     const std::string& name) {
  TaskWriter out(buffers);
  return calling(kLibraryAddText, out,
                 {start_of(out, kernel.values[0].access, false),
                  start_of(out, kernel.values[1].access, false),
                  start_of(out, kernel.store, true),
                  {out.extent(kernel.domain.back())}},
                 name);
}

bool suits_library_gemm(const FusedKernel& kernel, const std::vector<GraphParameter>& buffers, Arch arch) {
  const auto& [a, b, depth, a_step, b_step] = kernel.product.value();
  const auto in_whole = [](const Extent& length, int64_t tile) {
    return length.constant() > 0 && length.evaluate({}) % tile == 0;
  };
  return buffers[a.buffer].type.element == Element::F16 && a.strides == Extents{depth, 0} &&
         b.strides == Extents{0, depth} && a_step == 1 && b_step == 1 && in_whole(kernel.domain[0], 128) &&
         in_whole(kernel.domain[1], 256) && in_whole(depth, 256) &&
         depth.evaluate({}) <= most_l1_stride(arch);
}

TaskText library_gemm(const FusedKernel& kernel, const StridedAccess& result,
                      const std::vector<GraphParameter>& buffers, const std::string& name) {
  TaskWriter out(buffers);
  const MatrixProduct& product = kernel.product.value();
  return calling(kLibraryGemmText, out,
                 {start_of(out, product.a, false),
                  start_of(out, product.b, false),
                  start_of(out, result, true),
                  {out.extent(kernel.domain[0])},
                  {out.extent(kernel.domain[1])},
                  {out.extent(product.depth)}},
                 name);
}

}  // namespace ptolab::graphs
