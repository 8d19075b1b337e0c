#include <algorithm>

#include "experiments/ci/check_files.h"
#include "support/json_input.h"

namespace ptolab {
namespace {

using Json = nlohmann::ordered_json;

/// XML has no way to write most control characters, U+FFFE, U+FFFF or bytes that are not UTF-8.
std::string xml_text(const std::string& bytes, bool is_attribute = true) {
  const std::string text = parse_json(json_text_of(Json(bytes)), "text").get<std::string>();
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

/// SARIF takes a single brace for a placeholder, and square brackets for a link (sections 3.11.5 and 3.11.6).
Json sarif_message(std::string_view text) {
  std::string escaped;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '{' || c == '}') escaped += c;
    if (c == ']' && text.substr(at + 1).starts_with('(')) escaped += '\\';
    escaped += c;
  }
  return {{"text", escaped}};
}

Json coverage_properties(const Coverage& coverage) {
  return {{"tile_ops", coverage.tile_ops},
          {"tile_ops_executed", coverage.tile_ops_executed},
          {"paths", coverage.paths},
          {"budget_spent", coverage.budget_spent}};
}

std::string junit_properties(const Coverage& coverage) {
  std::string text = "      <properties>\n";
  const Json properties = coverage_properties(coverage);
  for (const auto& [name, value] : properties.items())
    text += fmt::format("        <property name=\"{}\" value=\"{}\"/>\n", name, value.dump());
  return text + "      </properties>\n";
}

std::string all_rendered(const std::vector<CheckProblem>& problems) {
  std::string all;
  for (const CheckProblem& problem : problems) all += problem.rendered;
  return xml_text(all, false);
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
    if (!file.summary.empty()) cases += junit_properties(file.coverage);
    if (!file.problems.empty()) {
      ++(file.refused ? errors : failures);
      cases += fmt::format("      <{0} type=\"{1}\" message=\"{2}\">{3}</{0}>\n",
                           file.refused ? "error" : "failure", file.problems[0].rule,
                           xml_text(file.problems[0].message), all_rendered(file.problems));
    }
    if (!file.summary.empty())
      cases += fmt::format("      <system-out>{}</system-out>\n", xml_text(file.summary, false));
    if (!file.warnings.empty())
      cases += fmt::format("      <system-err>{}</system-err>\n", all_rendered(file.warnings));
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
  const auto add_result = [&](const std::string& path, const CheckProblem& problem, std::string_view level) {
    const auto [rule, added] = rule_places.try_emplace(problem.rule, rules.size());
    if (added)
      rules.push_back({{"id", problem.rule}, {"shortDescription", {{"text", description_of(problem.rule)}}}});
    Json result{{"ruleId", problem.rule},
                {"ruleIndex", rule->second},
                {"level", level},
                {"message", sarif_message(problem.message)},
                {"locations", Json::array({location_of(path, problem.where)})}};
    if (problem.other_line > 0) {
      Json other = location_of(path, {problem.other_line, 0});
      other["message"] = sarif_message("the earlier op");
      result["relatedLocations"] = Json::array({other});
    }
    results.push_back(std::move(result));
  };
  for (const CheckedFile& file : files) {
    Json artifact{{"location", {{"uri", uri_of(file.path)}}}};
    if (!file.summary.empty())
      artifact.update({{"description", sarif_message(file.summary)},
                       {"properties", {{"coverage", coverage_properties(file.coverage)}}}});
    if (uris.insert(uri_of(file.path)).second) artifacts.push_back(std::move(artifact));
    for (const CheckProblem& problem : file.problems) add_result(file.path, problem, "error");
    for (const CheckProblem& problem : file.warnings) add_result(file.path, problem, "warning");
  }
  const Json run{{"tool", {{"driver", {{"name", "ptolab"}, {"version", tool_version}, {"rules", rules}}}}},
                 {"artifacts", artifacts},
                 {"results", results}};
  return json_text_of<Json>({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                             {"version", "2.1.0"},
                             {"runs", Json::array({run})}},
                            2) +
         "\n";
}

}  // namespace ptolab
