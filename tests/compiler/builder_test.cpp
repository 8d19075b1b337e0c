#include "compiler/ir/builder.h"

#include <gmock/gmock.h>

#include "compiler/text/parser.h"
#include "compiler/text/printer.h"
#include "compiler/tiling/hoist.h"
#include "support/files.h"

namespace ptolab::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

const Type kIndex = Type::scalar(Element::Index);
constexpr TileType kRow{Space::UB, 1, 64, 1, kDynamic};

std::string text_of(Function function) { return print_module({.functions = {std::move(function)}}); }
std::string reprinted(std::string_view text) { return print_module(parse_module(text)); }

TEST(Builder, BuildsWhatTheParserReads) {
  Builder b(Arch::A2A3, Builder::Author::User);
  const Index n = b.argument("n", kIndex);
  const Operand out = b.view(b.argument("out", {TypeKind::Pointer, Element::F32}, 0), {n}, {1});
  const Operands sums = b.loop("i", 0, n, 64, {n}, [&](const Index& i, const Operands& sum) {
    const Operand tile = b.allocate("t", Element::F32, kRow, 1, n, 256);
    b.branch(
        b.compare(Predicate::Slt, i, n),
        [&] { b.op("pto.tstore", {tile, b.window(out, {i}, {64})}, {{"ptolab.apart"}}); },
        [&] { b.barrier(Pipe::All); });
    return Operands{sum[0] + i};
  });
  b.section(CoreKind::Vector, [&] { b.cast("arith.index_cast", sums[0], Element::I32); });

  EXPECT_EQ(text_of(b.finish("f", {{"pto.entry"}})), reprinted(R"(
    !tile = !pto.tile_buf<vec, 1x64xf32, valid=1x?>
    func.func @f(%out: !pto.ptr<f32>, %n: index) attributes {pto.entry} {
      %c1_index = arith.constant 1 : index
      %c0_index = arith.constant 0 : index
      %c64_index = arith.constant 64 : index
      %c256_i64 = arith.constant 256 : i64
      %view = pto.make_tensor_view %out, shape = [%n], strides = [%c1_index] {layout = #pto.layout<nd>}
          : !pto.tensor_view<?xf32>
      %last = scf.for %i = %c0_index to %n step %c64_index iter_args(%carried = %n) -> (index) {
        %t = pto.alloc_tile addr = %c256_i64 valid_col = %n : !tile
        %test = arith.cmpi slt, %i, %n : index
        scf.if %test {
          %part = pto.partition_view %view, offsets = [%i], sizes = [%c64_index] : !pto.tensor_view<?xf32>
          pto.tstore ins(%t : !tile) outs(%part : !pto.partition_tensor_view<64xf32>) {ptolab.apart}
        } else {
          pto.barrier <PIPE_ALL>
        }
        %v = arith.addi %carried, %i : index
        scf.yield %v : index
      }
      pto.section.vector {
        %i32 = arith.index_cast %last : index to i32
      }
      return
    })"));
}

TEST(Builder, WhatIsKnownCostsNoOp) {
  Builder b(Arch::A2A3, Builder::Author::User);
  const Index n = b.argument("n", kIndex);
  EXPECT_TRUE(smaller(ceil_div(Index(10), 4) * 7 - 1, 99).is(20));
  EXPECT_TRUE((n * 0 + n % 1).is(0));
  EXPECT_FALSE(((1 * n + 0) / 1 - 0).constant());
  std::vector<std::optional<int64_t>> counters;
  b.loop("i", 8, 12, 4, [&](const Index& i) { counters.push_back(i.constant()); });
  EXPECT_THAT(counters, ::testing::ElementsAre(8));
  EXPECT_EQ(text_of(b.finish("f")), reprinted("func.func @f(%n: index) { return }"));
}

void add_halves_to_floats(Builder& b) {
  const Operand floats = b.allocate("floats", Element::F32, kRow, 1, 64);
  const Operand halves = b.allocate("halves", Element::F16, kRow, 1, 64);
  b.locate({12, 5, lasting({.file = "helpers.h"})});
  b.op("pto.tadd", {floats, halves, floats});
}

TEST(Builder, ABadOpIsRefusedAtOnceInTheFileThatItComesFrom) {
  Builder b(Arch::A2A3, Builder::Author::User);
  try {
    add_halves_to_floats(b);
    FAIL() << "the op was accepted";
  } catch (InputError& error) {
    error.attach("kernel.cpp", std::string(11, '\n') + "line 12 of another file");
    EXPECT_THAT(error.render(), StartsWith("helpers.h:12:5: error: pto.tadd "));
    EXPECT_THAT(error.render(), HasSubstr("%halves"));
    EXPECT_EQ(error.source_line, "");
  }
}

TEST(Builder, ABadOpOfTheCompilersOwnIsNotTheUsersMistake) {
  Builder b(Arch::A2A3, Builder::Author::Compiler);
  EXPECT_THAT([&] { add_halves_to_floats(b); }, ThrowsMessage<InternalError>(HasSubstr("pto.tadd")));
}

/// The line and column of each function and op, and the names of the values that they define.
std::vector<std::string> places_in(const Module& module) {
  std::vector<std::string> places;
  for (const Function& function : module.functions) {
    const auto note = [&](std::string_view what, Location where, const std::vector<Value>& values) {
      places.push_back(fmt::format("{} {}:{}", what, where.line, where.column));
      for (const Value value : values) places.back() += " %" + function.values[value].name;
    };
    note(function.name, function.location, function.body.arguments);
    walk(function.body, [&](const Op& op) { note(op.info->name, op.location, op.results); });
  }
  return places;
}

TEST(Builder, ThePrinterGivesTheLinesAndNamesThatTheParserFinds) {
  Module module = parse_module(read_text_file(PTOLAB_SOURCE_DIR "/tests/compiler/every_syntax.pto"));
  for (Function& function : module.functions)
    for (Function::ValueInfo& value : function.values) value.name = "same";
  const std::string text = print_and_locate(module);
  EXPECT_EQ(places_in(module), places_in(parse_module(text)));
}

TEST(Hoist, APureOpRunsOnceAsFarOutAsItCanAndALoadStays) {
  Module module = parse_module(R"(func.func @f(%p: !pto.ptr<f32>, %n: index) {
    %unused = arith.subi %n, %n : index
    scf.for %i = %n to %n step %n {
      %square = arith.muli %n, %n : index
      %at = arith.addi %square, %i : index
      %again = arith.muli %n, %n : index
      %plain = arith.minsi %n, %n : index
      %marked = arith.minsi %n, %n {ptolab.index} : index
      %x = pto.load_scalar %p[%again] : !pto.ptr<f32> -> f32
      pto.store_scalar %x, %p[%at] : !pto.ptr<f32>, f32
      pto.store_scalar %x, %p[%marked] : !pto.ptr<f32>, f32
      pto.store_scalar %x, %p[%plain] : !pto.ptr<f32>, f32
    }
    return })");
  graphs::hoist_pure_ops(module.functions[0]);
  EXPECT_EQ(print_module(module), reprinted(R"(func.func @f(%p: !pto.ptr<f32>, %n: index) {
    %again = arith.muli %n, %n : index
    %marked = arith.minsi %n, %n {ptolab.index} : index
    %plain = arith.minsi %n, %n : index
    scf.for %i = %n to %n step %n {
      %x = pto.load_scalar %p[%again] : !pto.ptr<f32> -> f32
      %at = arith.addi %again, %i : index
      pto.store_scalar %x, %p[%at] : !pto.ptr<f32>, f32
      pto.store_scalar %x, %p[%marked] : !pto.ptr<f32>, f32
      pto.store_scalar %x, %p[%plain] : !pto.ptr<f32>, f32
    }
    return })"));
}

}  // namespace
}  // namespace ptolab::testing
