#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/kernel_command.h"
#include "compiler/driver/record_files.h"
#include "compiler/emit/cpp.h"
#include "experiments/tuning/shortlist.h"
#include "hw/open_device.h"
#include "hw/packed/library.h"
#include "hw/pgo/search_folder.h"
#include "hw/workload/carried_graph.h"
#include "sim/interpreter/data_flow.h"
#include "support/file_claims.h"
#include "support/files.h"

namespace ptolab {
namespace {

enum class Product : uint8_t { Pto, Cpp, CppAuto, Lib, Pgo };
constexpr EnumNames<Product, 5> kProductNames{{{"pto", "cpp", "cpp-auto", "lib", "pgo"}}};

class CompileCommand final : public KernelCommand {
 public:
  CompileCommand()
      : KernelCommand("compile", "Place tiles, insert flags, and write the result",
                      "compile kernel.pto --auto -o out.pto") {
    options = {{"FILE", "", &file_, "A .pto kernel or an ONNX graph; a record names its own", true},
               {"--emit", "pto|cpp|cpp-auto|lib|pgo", &emit_,
                "What to write: .pto (default); PTO C++; that for the vendor's auto mode; a library for TVM "
                "FFI; or a folder with a search for `ptolab measure`"},
               {"--no-check", "", &no_check_, "A library's calls on the simulator skip the checker"},
               {"-o,--output", "OUT", &output_, "Write here instead of to standard output"}};
    options.insert(options.end(), {{"--dump", "STAGE", &dump_,
                                    "Write that stage's output instead: semantic, contract, tensor, "
                                    "dispatch, memory, kernel or target"},
                                   {"--record", "FILE.json", &record_, "Store the chain of stage records"},
                                   {"--from-record", "FILE.json", &from_record_,
                                    "Compile as recorded, or say what differs"}});
    add_compile_options();
    add_argument_options();
    add_source_options();
  }

  int run() override {
    Reproduction made;
    if (!from_record_.empty()) made = reproduced();
    if (emit_.empty()) emit_ = made.emit.empty() ? "pto" : made.emit;

    const std::optional<Product> product = kProductNames.find(emit_);
    if (!product)
      fail("--emit must be one of {}, but is '{}'",
           fmt::join(kProductNames.begin(), kProductNames.end(), ", "), emit_);
    BuildOptions chosen = build_options();
    // The vendor's auto mode does not fully support rotating buffers.
    if (product == Product::CppAuto && !chosen.compile.buffers) chosen.compile.buffers = 1;
    if (chosen.compile.sync == SyncMode::Ideal)
      fail("--sync ideal exists only in the simulator, so there is nothing to emit; use it with run");
    if (from_record_.empty() && file_.empty()) fail("compile needs a FILE, or --from-record");
    if (product != Product::Pgo &&
        (!argument_specs_.assignments.empty() || !argument_specs_.file.empty() || argument_specs_.seed))
      fail("compile takes --arg, --args and --seed only with --emit pgo");
    chosen.dump = dumped_stage();
    const bool whole_file = source_options_.entry.empty() && from_record_.empty();
    if (product == Product::Lib) {
      if (!output_.ends_with(".so"))
        fail("--emit lib needs -o NAME.so, since TVM FFI picks its loader by that ending");
      const std::string first = whole_file ? first_of_several_kernels(file_, source_options_) : "";
      if (!first.empty() && !load_module(file_, source_options_).carries_graph())
        source_options_.entry = first;
    }
    const std::unique_ptr<Workload> workload = made.workload ? std::move(made.workload) : load(file_);
    if (product == Product::Pgo) return write_search(*workload, chosen);
    const Build build = from_record_.empty() ? workload->compilation()->build(chosen) : std::move(made.build);
    require_valid_addresses(build.graph, workload->chip());
    if (blocks_ == 0) fail("--blocks must be from 1 on, but is 0");

    nlohmann::ordered_json report = heading(*workload, build);
    add_sync_sites(build.graph, report);
    add_parameters(build.graph, report);
    report["tasks_compiled"] = build.tasks_compiled;
    if (!record_.empty())
      write_record_file(record_, workload->path(), workload->chip(), source_options_, build, emit_);
    if (chosen.dump) {
      write_text(build.dump, "dump", report);
      if (json) print_json(report);
      return kExitDone;
    }
    switch (*product) {
      case Product::Pgo: break;
      case Product::Pto: write_text(runnable_pto(build.graph, workload->chip()), "pto", report); break;
      case Product::Cpp:
      case Product::CppAuto:
        write_text(emit_cpp(build.graph, workload->chip(), {product == Product::CppAuto}), "cpp", report);
        break;
      case Product::Lib: {
        const PackedLibrary library = build_packed_library(
            *workload, build.graph, {chosen, source_options_.limits, whole_file, !no_check_});
        write_file(output_, library.bytes);
        report["symbols"] = library.symbols;
        break;
      }
    }
    if (json) print_json(report);
    return kExitDone;
  }

 private:
  std::optional<Stage> dumped_stage() const {
    if (!dump_.empty() && !kStageNames.find(dump_))
      fail("--dump must be one of {}, but is '{}'", fmt::join(kStageNames.begin(), kStageNames.end(), ", "),
           dump_);
    return kStageNames.find(dump_);
  }

  Reproduction reproduced() const {
    const BuildOptions given = build_options();
    const CompileOptions& compile = given.compile;
    if (!given.settings.empty() || !given.table_hash.empty() || given.greedy || compile.sync ||
        compile.memory || compile.buffers || compile.automatic || compile.event_ids || !record_.empty())
      fail(
          "--from-record takes every choice from the record, so it goes with no other choice and no "
          "--record");
    return reproduce(from_record_, file_, workload_options(), dumped_stage());
  }

  std::string runnable_pto(const TaskGraph& graph, const Chip& chip) const {
    std::vector<std::string> warnings;
    std::string text = emit_runnable_pto(graph, chip, source_options_.limits, warnings);
    print_warnings(warnings);
    return text;
  }

  /// As `tune --export`, which has the options of the search and of measuring.
  int write_search(Workload& workload, const BuildOptions& fixed) const {
    if (output_.empty()) fail("--emit pgo writes a folder, so it needs -o");
    if (!dump_.empty() || !record_.empty() || !from_record_.empty())
      fail("--emit pgo makes many builds, so it goes with no --dump, --record or --from-record");
    FileClaims::own_folder(output_);
    require_exportable(output_);
    const RunRequest request = request_for(workload);
    const Tuning tuning = tune(workload, {}, request, *open_device("sim"), {.fixed = fixed});
    print_warnings(tuning.warnings);
    const ResultSet variants = export_search(tuning, output_);
    print_warnings(variants.notes);
    if (json) print_json({{"file", file_}, {"folder", output_}, {"variants", to_json(variants)["records"]}});
    return kExitDone;
  }

  static void add_sync_sites(const TaskGraph& graph, nlohmann::ordered_json& report) {
    SyncSites all;
    for (const Task& task : graph.tasks) {
      const SyncSites sites = count_sync_sites(task.compiled.kernel);
      all.sets += sites.sets;
      all.barriers += sites.barriers;
    }
    report.update({{"set_flag_sites", all.sets}, {"barrier_sites", all.barriers}});
  }

  static void add_parameters(const TaskGraph& graph, nlohmann::ordered_json& report) {
    const std::vector<bool> written = written_parameters(graph);
    nlohmann::ordered_json& list = report["parameters"] = nlohmann::ordered_json::array();
    for (size_t i = 0; i < written.size(); ++i) {
      const GraphParameter& parameter = graph.parameters[i];
      list.push_back({{"name", parameter.name},
                      {"role", kParameterRoleNames[parameter.role]},
                      {"element", kElementNames[parameter.type.element]},
                      {"written", written[i]}});
    }
  }

  /// To the output file; else into the report under `key`, or to standard output.
  void write_text(const std::string& text, const char* key, nlohmann::ordered_json& report) const {
    if (!output_.empty())
      write_file(output_, text);
    else if (json)
      report[key] = text;
    else
      fmt::print("{}", text);
  }

  std::string file_;
  std::string emit_;
  std::string dump_;
  std::string record_;
  std::string from_record_;
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> make_compile_command() { return std::make_unique<CompileCommand>(); }

}  // namespace ptolab
