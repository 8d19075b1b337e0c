#include <algorithm>
#include <nlohmann/json.hpp>

#include "experiments/ci/check_files.h"

namespace ptolab {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& object) { return object.dump(2, ' ', false, Json::error_handler_t::replace); }

/// XML has no way to write most control characters, U+FFFE, U+FFFF or bytes that are not UTF-8.
std::string xml_text(const std::string& bytes, bool is_attribute = true) {
  const std::string text = Json::parse(dump(bytes)).get<std::string>();
  std::string escaped;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const bool is_space = c == '\n' || c == '\t' || c == '\r';
    if (text.compare(at, 3, "\xEF\xBF\xBE") == 0 || text.compare(at, 3, "\xEF\xBF\xBF") == 0) {
      escaped += '?';
      at += 2;
    } else if (c == '<' || c == '>' || c == '&' || (is_attribute && (c == '"' || is_space))) {
      escaped += fmt::format("&#{};", static_cast<int>(c));
    } else {
      escaped += static_cast<unsigned char>(c) < ' ' && !is_space ? '?' : c;
    }
  }
  return escaped;
}

std::string uri_of(std::string_view path) {
  while (path.starts_with("./")) path.remove_prefix(2);
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const unsigned char c : path) {
    const bool plain =
        c < 0x80 && (std::isalnum(c) != 0 || std::string_view("-._~/").find(c) != std::string::npos);
    uri += plain ? std::string(1, c) : fmt::format("%{:02X}", c);
  }
  return uri;
}

/// Code-scanning services drop a result without a line, so one that has none gets the first.
Json location_of(const std::string& path, Location where) {
  Json region{{"startLine", std::max(where.line, 1)}};
  if (where.line > 0 && where.column > 0) region["startColumn"] = where.column;
  return {{"physicalLocation", {{"artifactLocation", {{"uri", uri_of(path)}}}, {"region", region}}}};
}

std::string_view description_of(std::string_view rule) {
  static const std::map<std::string_view, std::string_view> kDescriptions{
      {"race", "Two ops touch the same bytes, one writes, and no flag or barrier orders them"},
      {"deadlock", "A wait can never be satisfied"},
      {"flag", "A flag is misused"},
      {"bounds", "An access lies outside its tensor, tile or memory"},
      {"uninitialised", "On-chip memory is read before it is written"},
      {"overlap", "Operands overlap in a way that the op does not allow"},
      {"arithmetic", "A scalar operation has no defined result"},
      {"input", "The file could not be read, compiled or run"}};
  const auto found = kDescriptions.find(rule);
  return found == kDescriptions.end() ? rule : found->second;
}

}  // namespace

std::string to_junit(const std::vector<CheckedFile>& files) {
  std::string cases;
  int failures = 0, errors = 0;
  double seconds = 0;
  for (const CheckedFile& file : files) {
    seconds += file.seconds;
    cases +=
        fmt::format("    <testcase classname=\"ptolab.check\" name=\"{0}\" file=\"{0}\" time=\"{1:.3f}\">\n",
                    xml_text(file.path), file.seconds);
    if (!file.problems.empty()) {
      ++(file.refused ? errors : failures);
      std::string all;
      for (const CheckProblem& problem : file.problems) all += problem.rendered;
      cases += fmt::format("      <{0} type=\"{1}\" message=\"{2}\">{3}</{0}>\n",
                           file.refused ? "error" : "failure", file.problems[0].rule,
                           xml_text(file.problems[0].message), xml_text(all, false));
    }
    if (!file.summary.empty())
      cases += fmt::format("      <system-out>{}</system-out>\n", xml_text(file.summary, false));
    cases += "    </testcase>\n";
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite {0}>\n{1}  "
      "</testsuite>\n</testsuites>\n",
      fmt::format(R"(name="ptolab check" tests="{}" failures="{}" errors="{}" time="{:.3f}")", files.size(),
                  failures, errors, seconds),
      cases);
}

std::string to_sarif(const std::vector<CheckedFile>& files, std::string_view tool_version) {
  Json artifacts = Json::array(), results = artifacts, rules = artifacts;
  std::map<std::string, size_t> rule_places;
  std::set<std::string> uris;
  for (const CheckedFile& file : files) {
    if (uris.insert(uri_of(file.path)).second)
      artifacts.push_back({{"location", {{"uri", uri_of(file.path)}}}});
    for (const CheckProblem& problem : file.problems) {
      const auto [rule, added] = rule_places.try_emplace(problem.rule, rules.size());
      if (added)
        rules.push_back(
            {{"id", problem.rule}, {"shortDescription", {{"text", description_of(problem.rule)}}}});
      Json result{{"ruleId", problem.rule},
                  {"ruleIndex", rule->second},
                  {"level", "error"},
                  {"message", {{"text", problem.message}}},
                  {"locations", Json::array({location_of(file.path, problem.where)})}};
      if (problem.other_line > 0) {
        Json other = location_of(file.path, {problem.other_line, 0});
        other["message"] = {{"text", "the earlier op"}};
        result["relatedLocations"] = Json::array({other});
      }
      results.push_back(std::move(result));
    }
  }
  const Json run{{"tool", {{"driver", {{"name", "ptolab"}, {"version", tool_version}, {"rules", rules}}}}},
                 {"artifacts", artifacts},
                 {"results", results}};
  return dump({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
               {"version", "2.1.0"},
               {"runs", Json::array({run})}}) +
         "\n";
}

}  // namespace ptolab
