// The typed functions, without a command line or Python.
#include <gmock/gmock.h>

#include "api/kernel_commands.h"
#include "support/process.h"

namespace ptolab::api {
namespace {

using ::testing::HasSubstr;

/// z = x + x, for x = 1, 2 in f16.
RunOptions doubling() {
  RunOptions options;
  options.kernel = {"<add>.pto", read_text_file(PTOLAB_SOURCE_DIR "/experiments/kernels/add.pto")};
  options.arguments.assignments = {"n=2"};
  options.arguments.arrays["x"] = options.arguments.arrays["y"] = {"<f2", {2}, {"\x00\x3C\x00\x40", 4}};
  options.outputs = {"z"};
  return options;
}

TEST(Api, TextAndArraysGoInAndTensorsComeOut) {
  const RunReport report = run(doubling());
  EXPECT_EQ(report.status, kExitDone);
  EXPECT_EQ(report.result.outputs.at(0).bytes, std::string("\x00\x40\x00\x44", 4));
}

TEST(Api, AFaultIsInTheReportAndNothingIsPrinted) {
  RunOptions options = doubling();
  options.build.compile.sync = SyncMode::Keep;
  ::testing::internal::CaptureStdout();
  ::testing::internal::CaptureStderr();
  const RunReport report = run(options);
  EXPECT_EQ(::testing::internal::GetCapturedStdout() + ::testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(report.status, kExitFaulty);
  EXPECT_EQ(report.result.findings.at(0).kind, FaultKind::Race);
  EXPECT_THAT(report.diagnostics, HasSubstr("error: race"));
  EXPECT_THAT(report.text, HasSubstr("nothing is saved"));
}

TEST(Api, AnOutputDoesNotReplaceAnInput) {
  const ScratchFolder folder;
  RunOptions options = doubling();
  const std::string text = options.kernel.contents.value();
  folder.write("add.pto", text);
  options.kernel = options.trace = folder.file("add.pto");
  EXPECT_THROW(run(options), FileConflict);
  EXPECT_EQ(read_text_file(options.trace), text);
}

}  // namespace
}  // namespace ptolab::api
