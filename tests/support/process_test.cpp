#include "support/process.h"

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>
#include <thread>

#include "support/error.h"
#include "support/interrupt.h"

namespace ptolab {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

ProcessResult shell(const std::string& script, const ProcessOptions& options = {}) {
  return run_process({"sh", "-c", script}, options);
}

/// Waits for the process to go, or to be a zombie that its new parent has yet to reap.
bool dies(const std::string& id) {
  for (int attempt = 0; attempt < 3000; ++attempt, std::this_thread::sleep_for(10ms)) {
    std::string number, name, state;
    if (!(std::ifstream(fmt::format("/proc/{}/stat", std::stoi(id))) >> number >> name >> state) ||
        state == "Z")
      return true;
  }
  return false;
}

bool has_no_child() { return waitpid(-1, nullptr, WNOHANG) < 0; }

TEST(Process, GivesBothOutputsAndTheEnding) {
  const ProcessResult exited = shell("cat; echo out; echo err >&2; exit 3");
  EXPECT_EQ(exited.output, "out\n");
  EXPECT_EQ(exited.errors, "err\n");
  EXPECT_EQ(exited.ending(), "exited with status 3");
  const ProcessResult killed = shell("kill -TERM $$");
  EXPECT_EQ(killed.signal, SIGTERM);
  EXPECT_EQ(killed.exit_status, -1);
}

TEST(Process, PassesWordsEnvironmentAndFolderAsTheyAre) {
  EXPECT_EQ(run_process({"printf", "[%s]", "", "a b", "\"$HOME\""}).output, "[][a b][\"$HOME\"]");
  setenv("PTOLAB_KEPT", "kept", 1);
  setenv("PTOLAB_REPLACED", "old", 1);
  EXPECT_EQ(shell("echo $0 $PTOLAB_KEPT $PTOLAB_REPLACED $(pwd)",
                  {.environment = {"PTOLAB_REPLACED=a=b"}, .directory = "/"})
                .output,
            "sh kept a=b /\n");
  EXPECT_STREQ(getenv("PTOLAB_REPLACED"), "old");
}

TEST(Process, KeepsTheFirst16MiB) {
  const ProcessResult result = shell("head -c 17000000 /dev/zero; head -c 17000000 /dev/zero >&2");
  EXPECT_TRUE(result.succeeded());
  EXPECT_EQ(result.output.size(), 16 << 20);
  EXPECT_EQ(result.errors.size(), 16 << 20);
}

TEST(Process, HandsOverWholeLines) {
  std::vector<std::string> lines;
  const ProcessResult result = shell("printf 'a\\nb'; printf 'c\\nrest'",
                                     {.on_line = [&](std::string_view line) { lines.emplace_back(line); }});
  EXPECT_THAT(lines, ElementsAre("a", "bc"));
  EXPECT_EQ(result.output, "rest");
}

TEST(Process, TimesOutWhetherItWritesOrHasClosedItsOutputs) {
  for (const char* script : {"exec sleep 600", "exec yes", "exec sleep 600 >&- 2>&-"})
    EXPECT_EQ(shell(script, {.timeout = 100ms}).ending(), "timed out") << script;
  EXPECT_TRUE(has_no_child());
}

TEST(Process, WhatItStartedEndsWithIt) {
  const ProcessResult result = shell("sleep 600 & echo $!");
  EXPECT_TRUE(result.succeeded());
  EXPECT_TRUE(dies(result.output));
}

TEST(Process, AnInterruptEndsItsGroup) {
  std::string sleeper;
  const InterruptScope scope([&] {
    if (!sleeper.empty()) throw std::runtime_error("interrupted");
  });
  EXPECT_THAT(
      [&] {
        shell("sleep 600 & echo $!; wait", {.on_line = [&](std::string_view line) { sleeper = line; }});
      },
      ThrowsMessage<std::runtime_error>(testing::StrEq("interrupted")));
  EXPECT_TRUE(dies(sleeper));
  EXPECT_TRUE(has_no_child());
}

TEST(Process, DiesWithItsParent) {
  const ScratchFolder folder;
  const auto note_and_die = [&](std::string_view line) {
    folder.write("id", line);
    raise(SIGKILL);
  };
  EXPECT_EXIT(shell("echo $$; exec sleep 600", {.on_line = note_and_die}), testing::KilledBySignal(SIGKILL),
              "");
  std::string id;
  std::ifstream(folder.file("id")) >> id;
  EXPECT_TRUE(dies(id));
}

TEST(Process, SaysWhyItCannotStart) {
  const ScratchFolder folder;
  folder.write("text", "no program");
  const auto start = [&] { run_process({folder.file("text")}); };
  EXPECT_THAT(start, ThrowsMessage<MissingError>(HasSubstr("text: there is no such program")));
  chmod(folder.file("text").c_str(), 0700);
  EXPECT_THAT(start, ThrowsMessage<MissingError>(HasSubstr("text: Exec format error")));
  EXPECT_THAT([&] { shell("true", {.directory = folder.file("absent")}); },
              ThrowsMessage<MissingError>(HasSubstr("cannot start sh: No such file")));
  EXPECT_TRUE(has_no_child());
}

TEST(Process, ThreadsGetTheirOwnResults) {
  const auto echoes = [](int thread) {
    int right = 0;
    for (int i = 0; i < 20; ++i) {
      const ProcessResult result = shell(fmt::format("echo {0} {1}; exit {0}", thread, i));
      right += result.exit_status == thread && result.output == fmt::format("{} {}\n", thread, i);
    }
    return right;
  };
  std::vector<std::future<int>> threads(8);
  for (int i = 0; i < 8; ++i) threads[i] = std::async(std::launch::async, echoes, i);
  for (std::future<int>& thread : threads) EXPECT_EQ(thread.get(), 20);
}

TEST(Process, PathIsSearchedInOrderButNotTheWorkingFolder) {
  const ScratchFolder plain, first, second;
  for (const ScratchFolder* folder : {&plain, &first, &second}) folder->write("tool", "");
  for (const ScratchFolder* folder : {&first, &second}) chmod(folder->file("tool").c_str(), 0700);
  const std::string path = environment_variable("PATH").value_or("");
  const std::filesystem::path working = std::filesystem::current_path();
  std::filesystem::current_path(second.path());
  setenv("PATH", fmt::format(":{}:{}:{}", plain.path(), first.path(), second.path()).c_str(), 1);
  EXPECT_EQ(find_program("tool"), first.file("tool"));
  EXPECT_EQ(find_program("./tool"), "./tool");
  EXPECT_EQ(find_program("absent"), std::nullopt);
  setenv("PATH", path.c_str(), 1);
  std::filesystem::current_path(working);
}

}  // namespace
}  // namespace ptolab
