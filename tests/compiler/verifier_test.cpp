#include <gmock/gmock.h>

#include "tests/kernels.h"

namespace ptolab::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

TEST(Verifier, RejectsEachBrokenRuleAtItsLine) {
  // The last line of each body is the bad one.
  const std::pair<std::string, std::string> cases[] = {
      {"%t = pto.alloc_tile : !pto.tile_buf<vec, 8x8xf32, valid=9x8>", "9 x 8 exceeds the capacity 8 x 8"},
      {"%t = pto.alloc_tile : !pto.tile_buf<mat, 24x16xf16, blayout=col_major, slayout=row_major>",
       "whole number of 16 x 16 boxes"},
      {"%t = pto.alloc_tile valid_row = %n : !t", "valid_row needs a ? in the type"},
      {"%t = pto.alloc_tile : index", "needs a tile"},
      {"tile a\ntadd a a", "takes 2 tile(s) and 0 scalar(s)"},
      {"tile a\ntile i ints\ntadd a a i", "cannot combine %i of i32 with %a of f32"},
      {"tile i ints\ntexp i i", "needs floats"},
      {"tile a mat\ntexp a a", "needs %a in vec, but it is in mat"},
      {"tile a left\nload a in 0", "needs %a in vec or mat, but it is in left"},
      {"tile a mat\ntile b acc\ntmov b a", "cannot copy from mat to acc"},
      {"tile a left\ntile b right64\ntile c acc\ntmatmul c a b",
       "as many rows in %b as %a has columns: 16, but has 64"},
      {"tile a\ntfillpad a a", "needs a pad other than 0"},
      {"tile a\ntcvt a a {rmode = #pto<round_mode UP>}", "but is 'UP'"},
      {"tile a\ntsubs a half a", "takes its tile before its scalar"},
      {"tile a\n%b = pto.treshape %a : !t -> !wide", "turns 2048 bytes into 4096"},
      {"scf.if %n { }", "needs i1 here, but has index"},
      {"%r = scf.for %i = %c0 to %n step %c1 iter_args(%x = %n) -> (index) { }",
       "must yield 1 value(s), but yields 0"},
      {"set ALL V 0", "needs a single pipe"},
      {"%v = pto.make_tensor_view %in, shape = [%n], strides = [%n] : !view", "lists 1 dimension(s)"},
      {"func.call @missing() : () -> ()", "@missing is not defined"},
      {"tile a\npto.section.cube { pto.tabs ins(%a : !t) outs(%a : !t) }", "cube and vector ops in one body"},
  };
  for (const auto& [body, cause] : cases) {
    const auto line = kFirstLine + std::count(body.begin(), body.end(), '\n');
    EXPECT_THAT(error_of(kernel_text(body)),
                ::testing::AllOf(StartsWith(std::to_string(line) + ": "), HasSubstr(cause)));
  }
}

TEST(Kernel, TakesItsCoreTypeFromItsOps) {
  EXPECT_EQ(source_of("tile a mat\nload a in 0").kernel.programs.at(0).core, CoreKind::Cube);
  EXPECT_EQ(source_of("tile a\nload a in 0").kernel.programs.at(0).core, CoreKind::Vector);
}

TEST(Kernel, SectionsBecomeTwoProgramsThatReadBack) {
  const KernelSource source = source_of(
      "pto.section.cube {\ntile a mat\nload a in 0\n}\npto.section.vector {\ntile b\nload b in 0\n}");
  const Compiled compiled = compile(source.kernel, source.chip);
  const KernelSource again = parse_kernel("out.pto", printed(compiled));
  ASSERT_EQ(again.kernel.programs.size(), 2U);
  EXPECT_EQ(again.kernel.name, "test");
  EXPECT_EQ(printed(compile(again.kernel, again.chip)), printed(compiled));
}

TEST(Kernel, SeveralKernelsNeedAnEntry) {
  const std::string text = "func.func @a() { return }\nfunc.func @b() { return }";
  EXPECT_THAT(error_of(text), HasSubstr("choose one with --entry: a, b"));
  EXPECT_EQ(parse_kernel("two.pto", text, {.entry = "b"}).kernel.name, "b");
}

TEST(Kernel, RecursionIsRefused) {
  EXPECT_THAT(
      error_of(
          "func.func @a() { call @b() : () -> ()\nreturn } func.func @b() { call @b() : () -> ()\nreturn }"),
      HasSubstr("@b calls itself"));
}

TEST(Kernel, AnA5FileOnAnA2ChipSuggestsTheOption) {
  EXPECT_THAT(error_of(kernel_text("", Arch::A5), {}, {.chip = "910b2"}), HasSubstr("--chip 950pr"));
  EXPECT_EQ(source_of("", Arch::A5).chip.name, "950pr");
}

}  // namespace
}  // namespace ptolab::testing
