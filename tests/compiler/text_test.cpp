#include <gmock/gmock.h>

#include <set>

#include "compiler/ir/edit.h"
#include "compiler/text/parser.h"
#include "compiler/text/printer.h"
#include "support/files.h"
#include "tests/kernels.h"

namespace ptolab::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string in_function(const std::string& ops) {
  return "func.func @f(%p: !pto.ptr<f32>) {\n" + ops + "\nreturn }";
}

Type tile_type(const std::string& spelling) {
  const Module module = parse_module(in_function("%t = pto.alloc_tile : " + spelling));
  return module.functions[0].type_of(module.functions[0].body.ops[0].results[0]);
}

/// Up to the values' numbers, which differ where the parser rewrites an op. `twins` leads from a's to b's.
void expect_same(const Block& a, const Function& in_a, const Block& b, const Function& in_b,
                 ValueMap& twins) {
  const auto pair_up = [&](const std::vector<Value>& x, const std::vector<Value>& y) {
    ASSERT_EQ(x.size(), y.size());
    for (size_t i = 0; i < x.size(); ++i) {
      EXPECT_EQ(in_a.type_of(x[i]), in_b.type_of(y[i]));
      twins[x[i]] = y[i];
    }
  };
  pair_up(a.arguments, b.arguments);
  ASSERT_EQ(a.ops.size(), b.ops.size());
  for (size_t i = 0; i < a.ops.size(); ++i) {
    const Op& x = a.ops[i];
    const Op& y = b.ops[i];
    SCOPED_TRACE(x.info->name);
    EXPECT_EQ(x.info, y.info);
    std::vector<Value> operands = x.operands;
    for (Value& operand : operands) operand = mapped(twins, operand);
    EXPECT_EQ(operands, y.operands);
    EXPECT_EQ(x.immediates, y.immediates);
    EXPECT_THAT(x.attributes.entries, ::testing::UnorderedElementsAreArray(y.attributes.entries));
    pair_up(x.results, y.results);
    ASSERT_EQ(x.regions.size(), y.regions.size());
    for (size_t r = 0; r < x.regions.size(); ++r) expect_same(x.regions[r], in_a, y.regions[r], in_b, twins);
  }
}

TEST(Text, EveryKindOfOpReadsBackAsTheSameIr) {
  const Module first = parse_module(read_text_file(PTOLAB_SOURCE_DIR "/tests/compiler/every_syntax.pto"));
  const Module second = parse_module(print_module(first));
  ASSERT_EQ(first.functions.size(), second.functions.size());
  EXPECT_EQ(first.attributes, second.attributes);
  std::set<OpCode> seen;
  for (size_t i = 0; i < first.functions.size(); ++i) {
    ValueMap twins;
    expect_same(first.functions[i].body, first.functions[i], second.functions[i].body, second.functions[i],
                twins);
    walk(first.functions[i].body, [&](const Op& op) { seen.insert(op.code()); });
  }
  for (const OpDef& row : op_table())
    EXPECT_TRUE(row.code <= OpCode::MaxF || row.code == OpCode::Dissolved || seen.contains(row.code))
        << row.name << " is missing from the file";
}

TEST(Text, AnAttributeNameThatIsNoIdentifierStaysQuoted) {
  const Module first = parse_module(R"(module attributes {".a", "1b", "c d"} {})");
  EXPECT_EQ(parse_module(print_module(first)).attributes, first.attributes);
}

TEST(Text, AQuotedSymbolIsCalledAndPrintedBack) {
  for (const std::string symbol : {R"(@"add-1")", R"(@"a b<c\3E")", R"(@"x\22\0A@y")"}) {
    const Module module = parse_module(fmt::format(
        "func.func private {0}() {{ return }} func.func @k() {{ func.call {0}() : () -> () return }}",
        symbol));
    EXPECT_EQ(module.functions[1].body.ops[0].attributes.word("callee"), module.functions[0].name);
    EXPECT_THAT(print_module(module),
                ::testing::AllOf(HasSubstr("private " + symbol + "("), HasSubstr("call " + symbol + "(")));
  }
  EXPECT_EQ(parse_module(R"(func.func @"\61dd"() { return })").functions[0].name, "add");
  EXPECT_THAT(error_of(R"(func.func @"a\q"() { return })"), HasSubstr("no escape"));
}

TEST(Text, BothTileSpellingsMeanTheSame) {
  EXPECT_EQ(tile_type("!pto.tile_buf<mat, 32x64xf16, slayout=row_major, valid=?x8, blayout=col_major>"),
            tile_type("!pto.tile_buf<loc=mat, dtype=f16, rows=32, cols=64, v_row=-1, v_col=8,\n"
                      "blayout=col_major, slayout=row_major, fractal=512, pad=0>"));
}

TEST(Text, ZeroTimesSixteenIsAShapeAndNotHex) {
  const TileType tile = tile_type("!pto.tile_buf<vec, 8x16xf32, valid=0x16>").tile;
  EXPECT_EQ(tile.valid_rows, 0);
  EXPECT_EQ(tile.valid_cols, 16);
}

TEST(Text, HexFloatsAreBitPatterns) {
  const Module module =
      parse_module(in_function("%a = arith.constant 0xFF800000 : f32 %b = arith.constant 0x3C00 : f16"));
  EXPECT_EQ(as_real(module.functions[0].body.ops[0].immediates[0]), -std::numeric_limits<double>::infinity());
  EXPECT_EQ(as_real(module.functions[0].body.ops[1].immediates[0]), 1.0);
}

TEST(Text, ErrorsNameTheLineAndTheCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"pto.vlds ins(%p : f32)", "unsupported op 'pto.vlds'"},
      {"pto.comm.twait(%p)", "multi-device"},
      {"\"scf.for\"(%p) : () -> ()", "generic form"},
      {"%a = arith.addi %x, %x : index", "%x is not defined"},
      {"%p = arith.constant 1 : index", "%p is defined twice"},
      {"%a = arith.constant 300 : i8", "300 is not a value of type i8"},
      {"%a = arith.constant 1.5 : index", "1.5 is not a value of type index"},
      {"%a, %b = arith.constant 1 : index", "has 1 result(s), but 2 are named"},
      {"%a = arith.constant 1 : index %b = arith.addi %a, %a : i32", "%a has type index, but is used as i32"},
      {"%t = pto.alloc_tile : !pto.tile_buf<vec, 8x64xf64>", "unsupported type 'f64'"},
      {"%t = pto.alloc_tile : !pto.tile_buf<hbm, 8x64xf32>", "but found 'hbm'"},
      {"%t = pto.alloc_tile : !tile", "undefined type '!tile'"},
      {"pto.set_flag[<PIPE_V>, <PIPE_S>, <EVENT_ID8>]", "EVENT_ID0 to EVENT_ID7"},
      {"pto.barrier <PIPE_X>", "but found 'PIPE_X'"},
      {"pto.barrier <PIPE_V> {a = \"open}", "no closing quote"},
  };
  for (const auto& [ops, cause] : cases)
    EXPECT_THAT(error_of(in_function(ops)), ::testing::AllOf(StartsWith("2: "), HasSubstr(cause)));
}

TEST(Text, EveryTruncationOfAFileIsAnInputError) {
  const std::string text = read_text_file(PTOLAB_SOURCE_DIR "/tests/compiler/every_syntax.pto");
  for (size_t size = text.find("module") + 7; size < text.rfind('}'); size += 7)
    EXPECT_THROW(parse_module(text.substr(0, size)), InputError) << size;
}

TEST(Text, NestingIsLimitedByName) {
  std::string ops = "%c = arith.constant true ";
  for (int i = 0; i < 300; ++i) ops += "scf.if %c {";
  const std::string text = in_function(ops + std::string(300, '}'));
  EXPECT_THAT(error_of(text), HasSubstr("--max-nesting"));
  EXPECT_EQ(error_of(text, {}, {.limits = {.nesting = 300}}), "no error");
}

}  // namespace
}  // namespace ptolab::testing
