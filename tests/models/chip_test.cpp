#include <gmock/gmock.h>

#include <filesystem>

#include "models/chip/chip_file.h"
#include "models/chip/chip_parameters.h"
#include "support/error.h"
#include "support/files.h"

namespace ptolab {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class ChipFile : public ::testing::Test {
 protected:
  ChipFile() { std::filesystem::create_directories(folder_); }
  ~ChipFile() override { std::filesystem::remove_all(folder_); }

  std::string write(const std::string& name, std::string_view text) const {
    write_file(folder_ + name, text);
    return folder_ + name;
  }

  static std::string error_of(const std::string& chip, const std::vector<std::string>& overrides = {}) {
    try {
      load_chip(chip, overrides);
    } catch (const InputError& error) {
      return error.render();
    }
    return "no error";
  }

  std::string error_in(const std::string& lines) const {
    return error_of(write("bad.toml", "version = 1\nextends = \"910b2\"\n" + lines));
  }

 private:
  std::string folder_ = ::testing::TempDir() + "ptolab_chip_" + std::to_string(getpid()) + "/";
};

TEST_F(ChipFile, ShippedChipsHaveTheVendorsPeakRates) {
  const std::map<std::string, double> teraflops{{"910b1", 364}, {"910b2", 354}, {"910b3", 295},
                                                {"910b4", 246}, {"910c", 364},  {"950pr", 433}};
  for (const auto& [name, peak] : teraflops) {
    const Chip chip = load_chip(name);
    EXPECT_EQ(chip.name, name);
    EXPECT_NEAR(chip.cube_cores * 8192 * chip.clock_mhz / 1e6, peak, 0.5) << name;
    EXPECT_EQ(chip.vector_cores, 2 * chip.cube_cores) << name;
  }
}

TEST_F(ChipFile, EveryShippedValueNamesItsSource) {
  for (const std::string& name : shipped_chip_names())
    for (const auto& [key, provenance] : load_chip(name).provenance)
      EXPECT_NE(provenance.source, "") << name << key;
}

TEST_F(ChipFile, AFileExtendsItsNeighbourAndOverridesComeLast) {
  write("base.toml",
        "version = 1\nextends = '910b3'\ncube_cores = 8\n[memory]\nhbm_gb_s = 400\n[plugin]\nways = 4");
  const Chip chip =
      load_chip(write("mine.toml", "version = 1\nextends = 'base.toml'\nmemory.hbm_gb_s = {fitted = 5e2}"),
                {"cube_cores=4"});
  EXPECT_EQ(chip.name, "mine");
  EXPECT_THAT(chip.ancestors, ElementsAre("base", "910b3", "910b1"));
  EXPECT_EQ(chip.cube_cores, 4);
  EXPECT_EQ(chip.vector_cores, 8);
  EXPECT_EQ(chip.memory.hbm_gb_s, 500);
  EXPECT_EQ(chip.provenance.at("memory.hbm_gb_s").basis, Basis::Fitted);
  EXPECT_EQ(chip.plugin.at("ways"), 4);
}

TEST_F(ChipFile, WhatIsWrittenReadsBack) {
  Chip chip = load_chip("950pr", {"effects.l2=false", "memory.hbm_gb_s=1234.5678901234567", "plugin.x=3"});
  chip.description = "a \"quoted\"\nline";
  Chip again = load_chip(write("copy.toml", to_toml(chip)));
  EXPECT_EQ(again.description, chip.description);
  EXPECT_EQ(again.plugin, chip.plugin);
  const std::vector<Parameter> written = parameters_of(chip), read = parameters_of(again);
  for (size_t i = 0; i < written.size(); ++i) EXPECT_EQ(read[i].get(), written[i].get()) << written[i].key;
}

TEST_F(ChipFile, AParameterThatIsLeftOutGetsTheValueOfItsRow) {
  const std::string complete = to_toml(load_chip("910b2", {"effects.l2=false"}));
  EXPECT_FALSE(load_chip(write("all.toml", complete)).effects[Effect::L2]);
  // The effects are the last table.
  Chip chip = load_chip(write("older.toml", complete.substr(0, complete.find("[effects]"))));
  EXPECT_TRUE(chip.effects[Effect::L2]);
  EXPECT_THAT(chip.effects, ::testing::Each(true));

  std::string lacking = complete;
  lacking.insert(lacking.find("hbm_latency"), "# ");
  EXPECT_THAT(error_of(write("lacking.toml", lacking)), HasSubstr("lacks 1 parameters (memory.hbm_latency)"));
}

TEST_F(ChipFile, EveryParameterSinceTheFirstReleaseStatesWhatAFileWithoutItGets) {
  // The mark tells the file's own values from those that a shipped chip lends to [aicpu] and [profiler].
  std::string released = read_text_file(PTOLAB_SOURCE_DIR "/tests/released/v1/chip.toml");
  constexpr std::string_view kSource = "source = \"", kMark = "released ";
  for (size_t at = 0; (at = released.find(kSource, at)) != std::string::npos;)
    released.insert(at += kSource.size(), kMark);
  Chip chip = load_chip(write("released.toml", released));
  for (const Parameter& parameter : parameters_of(chip)) {
    if (chip.provenance[parameter.key].source.starts_with(kMark)) continue;
    EXPECT_EQ(parameter.get(), parameter.if_absent) << parameter.key;
  }
}

TEST_F(ChipFile, ErrorsNameThePlaceAndTheValidChoices) {
  EXPECT_THAT(error_of("910x"), HasSubstr("910b1, 910b2"));
  EXPECT_THAT(error_in("[memory]\nhbm = 1"), AllOf(HasSubstr("bad.toml:4:"), HasSubstr("memory.hbm_gb_s")));
  EXPECT_THAT(error_in("memroy.x = 1"), HasSubstr("valid tables: capacity"));
  EXPECT_THAT(error_in("cube_cores = 2.5"), HasSubstr("a whole number from 1 to 1024, not 2.5"));
  EXPECT_THAT(error_in("clock_mhz = nan"), HasSubstr("clock_mhz must be a number"));
  EXPECT_THAT(error_in("clock_mhz = '1800'"), HasSubstr("clock_mhz must be a number"));
  EXPECT_THAT(error_in("clock_mhz = {guessed = 1}"), HasSubstr("documented, fitted, assumed"));
  EXPECT_THAT(error_in("dma.sector_bytes = 96"), HasSubstr("a power of two"));
  EXPECT_THAT(error_in("effects.l2 = 0"), HasSubstr("true or false"));
  EXPECT_THAT(error_in("arch = 'a4'"), HasSubstr("a2a3, a5"));
  EXPECT_THAT(error_in("clock_mhz = = 1"), HasSubstr("bad.toml:3:"));
  EXPECT_THAT(error_in("capacity.ub = 4096"), HasSubstr("library_scratch must be below"));
  EXPECT_THAT(error_of("910b2", {"clock_mhz=fast"}), HasSubstr("not 'fast'"));
  EXPECT_THAT(error_of("910b2", {"clock_mhz"}), HasSubstr("key=value"));
}

TEST_F(ChipFile, UnusableFilesAreRefusedByName) {
  EXPECT_THAT(error_of(write("new.toml", "version = 2\nnovel = 1")), HasSubstr("version 2 is not supported"));
  EXPECT_THAT(error_of(write("bare.toml", "version = 1")), HasSubstr("set extends to one of"));
  EXPECT_THAT(error_of(write("loop.toml", "version = 1\nextends = 'loop.toml'")), HasSubstr("in a circle"));
  std::string deep;
  for (int i = 0; i < 100000; ++i) deep += "a.";
  EXPECT_THAT(error_in(deep + "a = 1"), HasSubstr("dots on one line"));
}

}  // namespace
}  // namespace ptolab
