// Tells the formats apart, by their contents, and finds them in folders, by their names.
#include <algorithm>
#include <filesystem>
#include <set>

#include "hw/results/readers.h"
#include "support/files.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostBytes = int64_t{2} << 30;

std::string read_results_text(const std::string& path) {
  return read_text_file(path, kMostBytes, "the limit for tables of results");
}

void refuse_other_formats(const std::string& path, const std::string& text) {
  if (text.starts_with("PK\3\4") || text.starts_with("\xD0\xCF\x11\xE0"))
    fail("{} is a workbook or an archive; save the sheet as CSV", path);
  if (text.starts_with("SQLite format"))
    fail("{} is a database; export it with msprof --export=on --type=text", path);
  if (text.starts_with(kTopnMagicStart))
    fail("{} is a top-N file, which holds no times; they are in the _search.txt of the same search", path);
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) fail("{} is empty", path);
  require_utf8(path, text);
}

ResultSet read_profile_file(const std::string& path) {
  const std::string text = read_results_text(path);
  refuse_other_formats(path, text);
  if (auto results = parse_profiler_table(path, text)) return std::move(*results);
  if (auto results = parse_results_table(path, text, {})) return std::move(*results);
  if (auto results = parse_search_file(path, text)) return std::move(*results);
  fail(
      "{} is not a profiler's file: it has no header with 'Op Name' or 'Name' and 'Task Duration(us)' or "
      "'Duration(us)', and no line like '48 48 196352 0 # 12345.6'",
      path);
}

bool is_table(const fs::path& file, std::string_view stem) {
  return column_key(file.extension().string()) == "csv" && !file.filename().string().starts_with('.') &&
         column_key(file.stem().string()).starts_with(stem);
}

bool is_search_file(const fs::path& file) {
  return column_key(file.filename().string()).ends_with("searchtxt");
}

std::vector<fs::path> files_under(const std::string& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    if (std::error_code ignored; entry->is_regular_file(ignored)) files.push_back(entry->path());
  if (error) fail("cannot list {}: {}", folder, error.message());
  std::ranges::sort(files);
  return files;
}

/// A single operator's pipes are in a table beside the one that has its duration.
void add_pipes(const fs::path& basic_info, const std::vector<fs::path>& files, ResultSet& results) {
  std::vector<fs::path> beside;
  std::ranges::copy_if(files, std::back_inserter(beside), [&](const fs::path& file) {
    return is_table(file, "pipeutilization") && file.parent_path() == basic_info.parent_path();
  });
  if (beside.empty()) return;
  if (beside.size() > 1 || results.records.size() != 1)
    return results.notes.push_back(
        fmt::format("{}: pipe times are left out, since the folder holds several runs", basic_info.string()));
  const std::string path = beside[0];
  const std::optional<CsvTable> table =
      CsvTable::find(path, read_results_text(path),
                     [](const CsvTable& header) { return header.column({"sub_block_id"}).has_value(); });
  if (!table) fail("{} has no header with 'sub_block_id'", path);
  ResultRecord& record = results.records[0];
  take_profiler_figures(*table, std::vector(table->size(), &record), results.notes);
  record.details["pipes_of"] = kOneBlock;
}

using Tasks = std::multiset<std::pair<std::string, std::optional<double>>>;

Tasks tasks_in(const ResultSet& results) {
  Tasks tasks;
  for (const ResultRecord& record : results.records) tasks.emplace(record.name, record.time_us);
  return tasks;
}

ResultSet read_profile_folder(const std::string& folder) {
  std::vector<fs::path> files = files_under(folder);
  std::ranges::stable_partition(files, [](const fs::path& file) { return !is_table(file, "kerneldetails"); });
  Tasks summarised;
  ResultSet all{folder};
  int read = 0;
  for (const fs::path& file : files) {
    const bool summary = is_table(file, "opsummary"), detail = is_table(file, "kerneldetails");
    const bool single = is_table(file, "opbasicinfo");
    if (!summary && !detail && !single && !is_search_file(file)) continue;
    ResultSet part = read_profile_file(file);
    ++read;
    if (single) add_pipes(file, files, part);
    if (summary) summarised.merge(tasks_in(part));
    // torch_npu derives its table from the op_summary of the same run, and keeps both.
    if (detail && !summarised.empty() && std::ranges::includes(summarised, tasks_in(part))) continue;
    for (ResultRecord& record : part.records) {
      record.details["found_in"] = file.lexically_relative(folder);
      all.records.push_back(std::move(record));
    }
    all.notes.insert(all.notes.end(), part.notes.begin(), part.notes.end());
  }
  if (read == 0)
    fail("{} holds no op_summary*.csv, kernel_details*.csv, OpBasicInfo*.csv or *_search.txt", folder);
  return all;
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

}  // namespace

ResultSet read_profile(const std::string& path) {
  return is_folder(path) ? read_profile_folder(path) : read_profile_file(path);
}

ResultSet parse_results(const std::string& path, std::string text,
                        const std::vector<std::string>& key_columns) {
  refuse_other_formats(path, text);
  if (auto results = parse_results_json(path, text)) return std::move(*results);
  if (auto results = key_columns.empty() ? parse_profiler_table(path, text) : std::nullopt)
    return std::move(*results);
  if (auto results = parse_results_table(path, text, key_columns)) return std::move(*results);
  if (auto results = parse_search_file(path, text)) return std::move(*results);
  fail(
      "{} holds no times: it is not JSON, a _search.txt, or a table with a column time_us, 'Task "
      "Duration(us)' or 'Duration(us)'",
      path);
}

ResultSet read_results(const std::string& path, const std::vector<std::string>& key_columns) {
  return is_folder(path) ? read_profile_folder(path)
                         : parse_results(path, read_results_text(path), key_columns);
}

}  // namespace ptolab
