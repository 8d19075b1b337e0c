#include "hw/results/launch_facts.h"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>

#include "compiler/cpp/cpp_files.h"
#include "hw/results/readers.h"
#include "support/written_number.h"

namespace ptolab {
namespace {

/// FLOAT, DT_FLOAT, float32 and f32 are one type.
std::string plain_element(std::string_view text) {
  std::string name = column_key(text.substr(text.starts_with("DT_") ? 3 : 0));
  if (name == "float") return "f32";
  if (name == "half") return "f16";
  for (const auto& [spelt, brief] : {std::pair<std::string_view, const char*>{"bfloat", "bf"},
                                     {"float", "f"},
                                     {"fp", "f"},
                                     {"uint", "ui"},
                                     {"int", "i"}})
    if (name.starts_with(spelt)) return name.replace(0, spelt.size(), brief);
  return name;
}

std::string plain_format(std::string_view text) {
  return boost::to_lower_copy(std::string(text.substr(text.starts_with("FORMAT_") ? 7 : 0)));
}

std::string plain_shape(std::string_view text) {
  std::string shape(text);
  std::erase_if(shape, [](char c) { return std::string_view(" ()[]").find(c) != std::string_view::npos; });
  std::ranges::replace(shape, 'x', ',');
  return shape.find(',') == std::string::npos ? plain_number(shape) : shape;
}

/// The profiler lists a kernel's operands with semicolons.
std::string each_operand(std::string_view list, std::string (*plain)(std::string_view)) {
  std::string result;
  for (size_t at = 0, end = 0; at < list.size(); at = end + 1) {
    end = std::min(list.find(';', at), list.size());
    result += (at == 0 ? "" : ";") + plain(list.substr(at, end - at));
  }
  return result;
}

/// Without the folders, which differ between machines. Text that Python passed, as "<kernel>.pto", has none.
std::string file_name(const std::string& path) {
  return path.starts_with('<') ? "" : path.substr(path.find_last_of("/\\") + 1);
}

void add(LaunchFacts& facts, const std::string& name, std::string value) {
  if (!value.empty()) facts[name] = std::move(value);
}

void add_each(LaunchFacts& facts, const std::string& kind, const KnobSettings& values) {
  for (const auto& [name, value] : values) add(facts, fmt::format("{} {}", kind, name), plain_number(value));
}

void add_words(LaunchFacts& facts, const std::string& kind, const std::string& words) {
  const size_t equals = words.find('=');
  if (equals != std::string::npos && equals < words.find(' '))
    add_each(facts, kind, parse_choices(words));
  else
    add(facts, kind + "s", words);
}

}  // namespace

LaunchFacts launch_facts(const ResultRecord& record) {
  LaunchFacts facts;
  for (const std::string side : {"", "output_"}) {
    add(facts, side + "shapes", each_operand(record.detail(side + "shapes"), plain_shape));
    add(facts, side + "dtypes", each_operand(record.detail(side + "dtypes"), plain_element));
    add(facts, side + "formats", each_operand(record.detail(side + "formats"), plain_format));
  }
  for (const char* key : {"type", "launch", "l2", "timer", "hash"})
    add(facts, key, boost::to_lower_copy(record.detail(key)));
  const std::string chip = boost::to_lower_copy(record.detail("chip"));
  add(facts, "chip", chip.substr(chip.starts_with("ascend") ? 6 : 0));
  for (const char* key : {"blocks", "scale"})
    if (const auto found = record.figures.find(key); found != record.figures.end() && found->second > 0)
      add(facts, key, fmt::format("{}", found->second));
  add(facts, "file", file_name(record.detail("file")));
  const std::string kernel = record.detail("kernel");
  add(facts, kernel.ends_with(".pto") || is_cpp_file(kernel) ? "kernel file" : "kernel", file_name(kernel));
  add_each(facts, "choice", record.choices);
  add_words(facts, "argument", record.detail("arguments"));
  add_words(facts, "option", record.detail("options"));
  return facts;
}

LaunchFacts all_facts(const ResultRecord& record) {
  LaunchFacts facts = launch_facts(record);
  for (const char* key : {"file", "model", "card", "core"}) add(facts, key, record.detail(key));
  if (facts.contains("kernel file")) add(facts, "kernel file", record.detail("kernel"));
  add(facts, "source", std::string(source_name(record.source)));
  add(facts, "failure", record.failure);
  return facts;
}

std::set<std::string> differing_facts(const std::vector<const LaunchFacts*>& launches) {
  std::map<std::pair<std::string, std::string>, size_t> counts;
  for (const LaunchFacts* facts : launches)
    for (const auto& fact : *facts) ++counts[fact];
  std::set<std::string> names;
  for (const auto& [fact, count] : counts)
    if (count < launches.size()) names.insert(fact.first);
  return names;
}

std::string describe_facts(const LaunchFacts& facts, const std::set<std::string>& names) {
  std::string text;
  for (const std::string& name : names)
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name,
                        facts.contains(name) ? facts.at(name) : "unstated");
  return text;
}

}  // namespace ptolab
