#include <gmock/gmock.h>

#include "tests/kernels.h"

namespace ptolab::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

std::string mixed(const std::string& cube, const std::string& vector) {
  return "%s64 = pto.get_subblock_idx\n%sub = arith.index_cast %s64 : i64 to index\npto.section.cube {\n" +
         cube + "\n}\npto.section.vector {\n" + vector + "\n}";
}

std::string square_of_rows(const std::string& row) {
  return "tile x mat\ntile l left\ntile r right\ntile sum acc\nload x in " + row +
         "\ntmov l x\ntmov r x\ntmatmul sum l r\n";
}

std::string fifo(const std::string& core, Arch arch) {
  const std::string ring =
      core == "aiv"
          ? "reserve_buffer {name = \"ring\", size = 2048, location = #pto.address_space<vec>, auto = true}"
          : "import_reserved_buffer {name = \"ring\", peer_func = @test}";
  return fmt::format(
      "%ring = pto.{} -> i32\npto.{}_initialize_pipe {{dir_mask = 1, slot_size = 1024, slot_num = 2}} "
      "({}c2v_consumer_buf = %ring : i32)\n",
      ring, core, arch == Arch::A5 ? "" : "gm_slot_buffer = %spare : !pto.ptr<f32>, ");
}

/// The cube core pushes `pushes` products; each vector core pops `pops` halves and stores them.
std::string through_fifo(Arch arch, const std::string& pushes, const std::string& pops, bool frees = true) {
  return mixed(fifo("aic", arch) + "for i 0 " + pushes + " {\n" + square_of_rows("i") +
                   "pto.tpush_to_aiv(%sum : !acc) {split = 1}\n}",
               fifo("aiv", arch) + "for i 0 " + pops +
                   " {\n%half_tile = pto.tpop_from_aic {split = 1} -> !pto.tile_buf<vec,8x16xf32>\n"
                   "%first = arith.muli %i, %c16 : index\n%skip = arith.muli %sub, %c8 : index\n%row = "
                   "arith.addi %first, %skip : index\n"
                   "%w = pto.partition_view %out_view, offsets = [%row, %c0], sizes = [%c8, %c16] : !view -> "
                   "!pto.partition_tensor_view<8x16xf32>\n"
                   "pto.tstore ins(%half_tile : !pto.tile_buf<vec,8x16xf32>) outs(%w : "
                   "!pto.partition_tensor_view<8x16xf32>)\n" +
                   (frees ? "pto.tfree_from_aic {split = 1}\n}" : "}"));
}

class Fifos : public ::testing::TestWithParam<Arch> {};
INSTANTIATE_TEST_SUITE_P(Both, Fifos, ::testing::Values(Arch::A2A3, Arch::A5));

TEST_P(Fifos, CarryWhatADirectStoreWould) {
  const KernelSource direct = source_of(
      "for i 0 n {\n" + square_of_rows("i") + "%row = arith.muli %i, %c16 : index\nstore sum out row\n}",
      GetParam());
  const KernelSource source = source_of(through_fifo(GetParam(), "n", "n"), GetParam());
  EXPECT_THAT(faults(source), IsEmpty());
  for (const CompileOptions& options :
       {CompileOptions{}, {SyncMode::Ideal}, {SyncMode::Barrier}, {.automatic = true}})
    EXPECT_EQ(run(source, options, 7).outputs.at(0).bytes, run(direct, {}, 7).outputs.at(0).bytes);
}

TEST_P(Fifos, AreReadAsPtoasPrintsThem) {
  const std::string pipe = fmt::format(
      "%ring = arith.constant 4096 : i32\n%pipe = pto.initialize_{}_pipe{{dir_mask = 1, slot_size = 1024, "
      "slot_num = 2, flag_base = 0}} ({}%ring : i32) -> !pto.pipe\n",
      GetParam() == Arch::A5 ? "l2l" : "l2g2l", GetParam() == Arch::A5 ? "" : "%spare : !pto.ptr<f32>, ");
  std::string body = through_fifo(GetParam(), "n", "n");
  const std::string wanted = run(source_of(body, GetParam()), {}, 5).outputs.at(0).bytes;
  for (const auto& [raised, lowered] : std::vector<std::pair<std::string, std::string>>{
           {fifo("aic", GetParam()), pipe},
           {fifo("aiv", GetParam()), pipe},
           {"tpush_to_aiv(%sum : !acc)", "tpush(%sum, %pipe : !acc, !pto.pipe)"},
           {"tpop_from_aic {split = 1} -> !pto.tile_buf<vec,8x16xf32>",
            "declare_tile -> !pto.tile_buf<vec,8x16xf32>\npto.tpop(%half_tile, %pipe : "
            "!pto.tile_buf<vec,8x16xf32>, !pto.pipe) {split = 1}"},
           {"tfree_from_aic", "tfree(%pipe : !pto.pipe)"}})
    body.replace(body.find(raised), raised.size(), lowered);
  for (const bool automatic : {false, true})
    EXPECT_EQ(run(source_of(body, GetParam()), {.automatic = automatic}, 5).outputs.at(0).bytes, wanted);
}

TEST_P(Fifos, UnevenEndsAreFaults) {
  EXPECT_THAT(faults(source_of(through_fifo(GetParam(), "1", "2"), GetParam())),
              ElementsAre(HasSubstr("for a tile in its FIFO")));
  EXPECT_THAT(faults(source_of(through_fifo(GetParam(), "2", "1"), GetParam())),
              ElementsAre(HasSubstr("never popped")));
  EXPECT_THAT(faults(source_of(through_fifo(GetParam(), "4", "1"), GetParam())),
              ElementsAre(HasSubstr("for a free slot")));
}

TEST(Fifo, OnA5ASlotThatIsNeverFreedStopsTheProducer) {
  EXPECT_THAT(faults(source_of(through_fifo(Arch::A5, "3", "3", false), Arch::A5)),
              ElementsAre(StartsWith("deadlock")));
}

const std::string kReadAndCopy =
    "tile y square\nload y spare 0\n%row = arith.muli %sub, %c16 : index\nstore y out row";

TEST(Signals, OrderGlobalMemoryBetweenCubeAndVector) {
  const std::string produce = square_of_rows("0") + "store sum spare 0\n";
  const KernelSource signalled = source_of(
      mixed(produce + "pto.sync.set <PIPE_FIX>, 3", "pto.sync.wait <PIPE_MTE2>, 3\n" + kReadAndCopy));
  EXPECT_THAT(faults(signalled), IsEmpty());
  const RunResult result = run(signalled, {});
  const size_t bytes = size_t{16} * 64 * 4;
  for (size_t row = 0; row < bytes; row += 256)
    EXPECT_EQ(result.outputs.at(0).bytes.substr(bytes + row, 64), result.outputs.at(1).bytes.substr(row, 64));
  EXPECT_THAT(faults(source_of(mixed(produce, kReadAndCopy))),
              Contains(HasSubstr("the cube core of block 0")));
  EXPECT_THAT(faults(source_of(mixed(produce, "pto.sync.wait <PIPE_MTE2>, 3"))),
              ElementsAre(HasSubstr("cross-core signal 3")));
}

TEST(Signals, AWaitThatAnotherCoreHoldsUpDoesNotMakeADoubleSet) {
  const std::string cube = "pto.wait_intra_block <PIPE_FIX>, 0\nfor i 0 3 {\nset M FIX 0\nwait M FIX 0\n}";
  const std::string vector =
      "%first = arith.cmpi eq, %sub, %c0 : index\nif first {\npto.set_intra_block <PIPE_V>, 0\n}";
  EXPECT_THAT(faults(source_of(mixed(cube, vector), Arch::A5)), IsEmpty());
  EXPECT_THAT(faults(source_of(mixed(cube + "\nset M FIX 1\nset M FIX 1\nwait M FIX 1\nwait M FIX 1", vector),
                               Arch::A5)),
              ElementsAre(HasSubstr("id 1 is set twice")));
}

TEST(Signals, OnA5TheCubeCoreAddressesEachVectorCore) {
  const std::string produce = square_of_rows("0") + "store sum spare 0\npto.set_intra_block <PIPE_FIX>, 2\n";
  const std::string consume = "pto.wait_intra_block <PIPE_MTE2>, 2\n" + kReadAndCopy;
  EXPECT_TRUE(run(source_of(mixed(produce + "pto.set_intra_block <PIPE_FIX>, 18", consume), Arch::A5), {})
                  .timing.has_value());
  EXPECT_THAT(faults(source_of(mixed(produce, consume), Arch::A5)), ElementsAre(HasSubstr("vector core 1")));
}

TEST(GridBarrier, OrdersBlocksAndNeedsThemAllOnTheChip) {
  const auto body = [](const std::string& between) {
    return "%b64 = pto.get_block_idx\n%block = arith.index_cast %b64 : i64 to index\ntile a row\ntile b "
           "row\nload a in block\n"
           "store a spare block\n" +
           between + "\nload b spare 0\nstore b out block";
  };
  const KernelSource source = source_of(
      body("pto.syncall() mode = #pto.sync_all_mode<hard>, core_type = #pto.sync_core_type<aiv_only>"));
  EXPECT_THAT(faults(source, {}, 48), IsEmpty());
  EXPECT_THAT(faults(source, {}, 49), ElementsAre(HasSubstr("the chip holds 48 at a time")));
  EXPECT_THAT(faults(source_of(body("")), {}, 48), Contains(StartsWith("race")));
}

}  // namespace
}  // namespace ptolab::testing
