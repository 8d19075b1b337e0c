// Records as an earlier ptolab would have written them: today's, changed and sealed again.
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>

#include "compiler/driver/graph_compilation.h"
#include "compiler/driver/record_files.h"
#include "support/files.h"

namespace ptolab {
namespace {

using ::testing::HasSubstr;

class EarlierRecord : public ::testing::Test {
 protected:
  ~EarlierRecord() override { std::filesystem::remove(path_); }

  /// Of a build for a shipped chip that then had these values.
  void record(const std::vector<std::string>& values = {}) {
    const GraphSource source({PTOLAB_SOURCE_DIR "/experiments/graphs/softmax.onnxtxt"},
                             {.source = {.chip_overrides = values}});
    const Build build = compilation_of(source)->build({.dump = Stage::Target});
    write_record_file(path_, source.path(), source.chip(), {}, build, "pto");
    file_ = decode_records(read_text_file(path_));
    bytes_ = build.dump;
  }

  StageRecord& stage(Stage which) { return file_.stages.at(static_cast<size_t>(which)); }

  void seal_again() {
    std::string parent;
    for (StageRecord& record : file_.stages) {
      record.parent = parent;
      if (record.options.contains(kChipProfile))
        record.options[kChipProfile] = profile_of(file_.chip_parameters);
      parent = record.hash = hash_of(record);
    }
    write_file(path_, encode_records(file_));
  }

  /// The target stage's output, or the refusal.
  std::string rebuilt(const SourceOptions& options = {}) try {
    seal_again();
    RecordedCompile recorded(path_, {.source = options});
    recorded.restore_values(GraphSource(recorded.source(), recorded.options()).chip());
    const GraphSource source(recorded.source(), recorded.options());
    return recorded.rebuild(*compilation_of(source), source.chip(), Stage::Target).dump;
  } catch (const InputError& error) {
    return error.what();
  }

  std::string path_ = ::testing::TempDir() + "ptolab_record_" + std::to_string(getpid()) + ".json";
  RecordFile file_;
  std::string bytes_;
};

TEST_F(EarlierRecord, ReproducesAfterAPassAnOptionAndAParameterAreAdded) {
  record();
  stage(Stage::Tensor).passes.pop_back();
  stage(Stage::Target).passes[1].fixed_work = 7;
  ASSERT_EQ(stage(Stage::Target).options.erase("event_ids"), 1);
  ASSERT_EQ(file_.chip_parameters.erase("memory.hbm_latency"), 1);
  EXPECT_EQ(rebuilt(), bytes_);
}

TEST_F(EarlierRecord, ReproducesIfOnlyAnInnerStageHasChanged) {
  record();
  stage(Stage::Dispatch).output = "other";
  stage(Stage::Dispatch).passes[0].version = 0;
  EXPECT_EQ(rebuilt(), bytes_);
}

TEST_F(EarlierRecord, NamesTheFirstStageThatHasChangedIfTheBytesHave) {
  record();
  stage(Stage::Target).output = "other";
  EXPECT_THAT(rebuilt(),
              HasSubstr("the target stage differs: the same passes and options give another output"));
  stage(Stage::Dispatch).output = "other";
  stage(Stage::Dispatch).passes[0].version = 0;
  EXPECT_THAT(rebuilt(), HasSubstr("the dispatch stage differs: the version of fuse was '0' and is '"));
}

TEST_F(EarlierRecord, GivesAShippedChipItsValuesOfThen) {
  record();
  const std::string today = bytes_;
  record({"capacity.ub=65536", "effects.l2=false"});
  ASSERT_NE(bytes_, today);
  EXPECT_EQ(rebuilt(), bytes_);
  EXPECT_THAT(rebuilt({.chip = "910b2"}), HasSubstr("the chip's capacity.ub was '65536' and is '196608'"));
  EXPECT_THAT(rebuilt({.chip_overrides = {"clock_mhz=1000"}}),
              HasSubstr("the chip's clock_mhz was '1800' and is '1000'"));
}

}  // namespace
}  // namespace ptolab
