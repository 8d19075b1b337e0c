#include <gmock/gmock.h>

#include "compiler/ir/ops/families.h"
#include "compiler/ir/strings.h"
#include "support/files.h"
#include "tests/kernels.h"

namespace ptolab::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

void append(std::string& list, std::string_view item) { list.append(list.empty() ? "" : ", ").append(item); }

std::string operands_cell(const OpDef& def) {
  std::string ins;
  std::string outs = def.has_result ? "a scalar" : "";
  const auto written = std::span(def.operands).first(def.operands.size() - def.unwritten());
  for (int left = static_cast<int>(written.size()); const OperandDef& operand : written)
    append(left-- > def.outs() ? ins : outs, operand.role == OperandRole::Scratch
                                                 ? fmt::format("[{}]", operand.name)
                                                 : std::string(operand.name));
  return outs.empty() ? ins : ins + " -> " + outs;
}

std::string pipes_cell(const OpDef& def) {
  std::string text;
  for (const OpVariant& variant : def.legal) {
    std::string spaces;
    for (const Space space : variant.spaces) append(spaces, kSpaceSpellings[space]);
    append(text, fmt::format("{} ({}{}{})", kPipeNames[variant.pipe], spaces,
                             variant.needs_scratch ? ", with tmp" : "",
                             !variant.only_on              ? ""
                             : variant.only_on == Arch::A5 ? " on A5"
                                                           : " on A2/A3"));
  }
  return text;
}

std::string attributes_cell(const OpDef& def) {
  std::string text;
  for (const AttributeDef& attribute : def.attributes) {
    if (attribute.kind == AttributeKind::Choice && attribute.values.empty()) continue;
    append(text, fmt::format("`{}`{}", attribute.name, attribute.changes_nothing ? "†" : ""));
    if (!attribute.values.empty()) text += fmt::format(" ({})", alternatives(attribute.values));
  }
  return text;
}

/// Markdown rows, in which ops with the same other cells share a row.
std::string rows_of(bool tile_ops) {
  std::vector<std::pair<std::string, std::string>> rows;
  for (const OpDef& def : op_table()) {
    if ((def.code == OpCode::Tile) != tile_ops || def.name.starts_with("ptolab.")) continue;
    const std::string cells =
        tile_ops ? fmt::format("{} | {} | {} | {}", operands_cell(def), pipes_cell(def),
                               def.a5.elements.bits == ElementSet().bits ? "" : def.a5.elements.description,
                               attributes_cell(def))
                 : attributes_cell(def);
    auto row = std::ranges::find(rows, cells, &std::pair<std::string, std::string>::second);
    if (row == rows.end()) row = rows.emplace(row, "", cells);
    append(row->first, fmt::format("`{}`{}", def.name.starts_with("pto.") ? def.name.substr(4) : def.name,
                                   def.cost_is_assumed ? "‡" : ""));
  }
  std::string text;
  for (const auto& [names, cells] : rows) text += fmt::format("| {} | {} |\n", names, cells);
  return text;
}

// tests/cli/test_every_op.py takes the ops from this list.
TEST(OpDefinitions, TheDocsListEveryOpAsItIsDefined) {
  const std::string page = read_text_file(PTOLAB_SOURCE_DIR "/docs/ops.md");
  for (const bool tile_ops : {true, false})
    EXPECT_TRUE(page.find("---|\n" + rows_of(tile_ops) + "\n") != std::string::npos)
        << "docs/ops.md should have a table of these rows:\n"
        << rows_of(tile_ops);
}

TEST(OpDefinitions, NoTwoShareAName) {
  for (const OpDef& def : op_table())
    EXPECT_EQ(find_op(fmt::format("{}{}{}", def.name, def.form.empty() ? "" : "/", def.form)), &def)
        << def.name;
}

TEST(OpDefinitions, AWrongAttributeIsRefusedAtItsLine) {
  const std::pair<std::string, std::string> cases[] = {
      {"store a out 0 {atomictype = #pto<atomic_type atomic_add>}",
       "pto.tstore has no attribute 'atomictype'; the nearest is 'atomicType'"},
      {"store a out 0 {atomicType = #pto<atomic_type atomic_ad>}",
       "but is 'atomic_ad'; the nearest is 'atomic_add'"},
      {"store a out 0 {atomicType}", "must be atomic_none or atomic_add, but is ''"},
      {"load a in 0 {ptolab.l2bypass}", "the nearest is 'ptolab.l2_bypass'"},
      {"load a in 0 {ptolab.l2_bypass = 0}", "must be true or false, but is '0'"},
      {"load a in 0 {init_out_buffer = true}", "unsupported init_out_buffer 'true' of pto.tload"},
      {"load a in 0 {layout = #pto.layout<zz>}", "must be nd, dn, nz, mx_a_zz or mx_b_nn, but is 'zz'"},
      {"tpartadd a a a {descending}", "pto.tpartadd has no attribute 'descending'; it takes none"},
      {"tmov a a {accToVecMode = #pto.acc_to_vec_mode<dual_mode_split_m>}",
       "with accToVecMode copies from acc to vec"},
      {"tmov a a {reluPreMode = #pto<relu_pre_mode normal_relu>}", "with reluPreMode needs %a in acc"},
      {"%p = pto.alloc_tile : !pto.tile_buf<vec,8x64xf32,pad=1> pto.tfillpad ins(%a : !t) outs(%p : "
       "!pto.tile_buf<vec,8x64xf32,pad=1>) {padValue = #pto.pad_value<max>}",
       "has the padValue max, but the pad of %p is zero"},
      {"pto.sync.set <PIPE_V>, 1 {ffts_mode = two}", "must be an integer"},
      {"pto.syncall() mode = #pto.sync_all_mode<hard>, core_type = #pto.sync_core_type<aiv>", "but is 'aiv'"},
      {"scf.for %i = %c0 to %n step %c1 { } {unroll = 2}", "scf.for has no attribute 'unroll'"},
  };
  for (const auto& [line, cause] : cases)
    EXPECT_THAT(error_of(kernel_text("tile a\n" + line)),
                AllOf(StartsWith(std::to_string(kFirstLine + 1) + ": "), HasSubstr(cause)));
}

TEST(OpDefinitions, AnnotationsAndHarmlessAttributesPassThrough) {
  const std::string attributes = "{layout = #pto.layout<nd>, pto.inferred_layout = true, my.note = [1, 2]}";
  const KernelSource source = source_of("tile a\nload a in 0 " + attributes);
  EXPECT_THAT(printed(compile(source.kernel, source.chip)), HasSubstr(attributes));
}

/// The kernel with its tadd turned into an op of five sources and two destinations.
KernelSource with_wide_op(const std::string& body) {
  static const OpDef wide = [] {
    using namespace ops;
    OpDef def = op_named("pto.tadd");
    def.operands = {reads("a"), reads("b"), reads("c"), reads("d"), reads("e"), writes("x"), writes("y")};
    return def;
  }();
  KernelSource source = source_of("tile a\ntile e\ntile x\ntile y\n" + body);
  Function& function = source.kernel.programs[0].function;
  const auto tile = [&](std::string_view name) {
    return static_cast<Value>(std::ranges::find(function.values, name, &Function::ValueInfo::name) -
                              function.values.begin());
  };
  walk(function.body, [&](Op& op) {
    if (op.info->name != "pto.tadd") return;
    op.info = &wide;
    op.operands = {tile("a"), tile("a"), tile("a"), tile("a"), tile("e"), tile("x"), tile("y")};
  });
  return source;
}

TEST(OpDefinitions, AnOpMayHaveManySourcesAndDestinations) {
  const KernelSource sound = with_wide_op("load a in 0\nload e in 8\ntadd x a a\nstore y out 0");
  const Compiled compiled = compile(sound.kernel, sound.chip);
  EXPECT_THAT(printed(compiled), AllOf(HasSubstr("ins(%a, %a, %a, %a, %e :"), HasSubstr("outs(%x, %y :")));
  EXPECT_EQ(outline(compiled), "tload tload set(MTE2>V) wait(MTE2>V) tadd set(V>MTE3) wait(V>MTE3) tstore");
  EXPECT_THAT(faults(sound), IsEmpty());
  EXPECT_THAT(faults(with_wide_op("load a in 0\ntadd x a a\nstore y out 0")),
              ElementsAre(StartsWith("uninitialised: pto.tstore takes garbage to GM: pto.tadd on line")));
  EXPECT_THAT(
      faults(with_wide_op("load a in 0\nload e in 8\nbarrier ALL\ntadd x a a\nstore y out 0"),
             {SyncMode::Keep}),
      ::testing::Contains(AllOf(StartsWith("race: "), HasSubstr("pto.tadd"), HasSubstr("pto.tstore"))));
}

}  // namespace
}  // namespace ptolab::testing
