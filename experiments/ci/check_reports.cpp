#include <libxml/parser.h>
#include <libxml/uri.h>
#include <libxml/xmlwriter.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <memory>

#include "experiments/ci/check_files.h"
#include "support/json_input.h"

namespace ptolab {
namespace {

using Json = nlohmann::ordered_json;

const xmlChar* xml_chars(const std::string& text) { return reinterpret_cast<const xmlChar*>(text.c_str()); }

/// XML has no way to write most control characters, U+FFFE, U+FFFF or bytes that are not UTF-8, and libxml2
/// passes them through.
std::string fit_for_xml(const std::string& bytes) {
  std::string text = parse_json(json_text_of(Json(bytes)), "text");
  for (const char* noncharacter : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"})
    boost::replace_all(text, noncharacter, "?");
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t' && c != '\r'; }, '?');
  return text;
}

class XmlWriter {
 public:
  using Attributes = std::vector<std::pair<std::string, std::string>>;

  XmlWriter() {
    xmlInitParser();
    writer_.reset(xmlNewTextWriterMemory(buffer_.get(), 0));
    require(xmlTextWriterSetIndent(writer_.get(), 1));
    require(xmlTextWriterStartDocument(writer_.get(), nullptr, "UTF-8", nullptr));
  }

  void open(const std::string& element, const Attributes& attributes = {}) {
    require(xmlTextWriterStartElement(writer_.get(), xml_chars(element)));
    for (const auto& [name, value] : attributes)
      require(xmlTextWriterWriteAttribute(writer_.get(), xml_chars(name), xml_chars(fit_for_xml(value))));
  }

  void close() { require(xmlTextWriterEndElement(writer_.get())); }

  void leaf(const std::string& element, const Attributes& attributes, const std::string& text = "") {
    open(element, attributes);
    if (!text.empty()) require(xmlTextWriterWriteString(writer_.get(), xml_chars(fit_for_xml(text))));
    close();
  }

  /// Ends the elements that are still open.
  std::string finish() {
    require(xmlTextWriterEndDocument(writer_.get()));
    return reinterpret_cast<const char*>(xmlBufferContent(buffer_.get()));
  }

 private:
  static void require(int status) {
    if (status < 0) throw std::bad_alloc();
  }

  std::unique_ptr<xmlBuffer, void (*)(xmlBuffer*)> buffer_{xmlBufferCreate(), xmlBufferFree};
  std::unique_ptr<xmlTextWriter, void (*)(xmlTextWriter*)> writer_{nullptr, xmlFreeTextWriter};
};

std::string uri_of(std::string path) {
  while (path.starts_with("./")) path.erase(0, 2);
  const std::unique_ptr<xmlChar, xmlFreeFunc> escaped(xmlURIEscapeStr(xml_chars(path), xml_chars("/")),
                                                      xmlFree);
  if (!escaped) throw std::bad_alloc();
  return fmt::format("{}{}", path.starts_with('/') ? "file://" : "", reinterpret_cast<char*>(escaped.get()));
}

/// Code-scanning services drop a result without a line, so one that has none gets the first.
Json sarif_location(const std::string& path, Location where) {
  Json region{{"startLine", std::max(where.line, 1)}};
  if (where.line > 0 && where.column > 0) region["startColumn"] = where.column;
  return {{"physicalLocation",
           {{"artifactLocation", {{"uri", uri_of(std::string(file_of(where, path)))}}}, {"region", region}}}};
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

/// The inlined calls that lead to each party, from the op outwards.
Json stacks_of(const CheckProblem& problem) {
  Json stacks = Json::array();
  for (const auto& [place, title] : {std::pair(problem.where, "the calls that lead here"),
                                     {problem.other, "the calls that lead to the earlier op"}}) {
    Json frames = Json::array();
    for (Location each = place; each.origin != nullptr; each = each.origin->caller) {
      Json location = sarif_location("", each);
      location["logicalLocations"] = Json::array({{{"name", each.origin->function}, {"kind", "function"}}});
      frames.push_back({{"location", location}});
    }
    if (frames.size() > 1) stacks.push_back({{"message", sarif_message(title)}, {"frames", frames}});
  }
  return stacks;
}

Json coverage_properties(const Coverage& coverage) {
  return {{"tile_ops", coverage.tile_ops},
          {"tile_ops_executed", coverage.tile_ops_executed},
          {"paths", coverage.paths},
          {"budget_spent", coverage.budget_spent}};
}

std::string all_rendered(const std::vector<CheckProblem>& problems) {
  std::string all;
  for (const CheckProblem& problem : problems) {
    all += problem.rendered;
    if (!problem.waived_because.empty()) all += fmt::format("because: {}\n", problem.waived_because);
  }
  return all;
}

std::string_view description_of(std::string_view rule) {
  static const std::map<std::string_view, std::string_view> kDescriptions{
      {"race", "Two ops touch the same bytes, one writes, and no flag or barrier orders them"},
      {"deadlock", "A wait can never be satisfied"},
      {"flag", "A flag is misused"},
      {"bounds", "An access lies outside its tensor, tile or memory"},
      {"uninitialised", "On-chip bytes that nothing wrote reach a result"},
      {"overlap", "Operands overlap in a way that the op does not allow"},
      {"arithmetic", "A scalar operation has no defined result"},
      {"illegal", "The chip or its library cannot run this as written"},
      {"waiver", "A waiver matches no finding"},
      {"input", "The file could not be read, compiled or run"}};
  const auto found = kDescriptions.find(rule);
  return found == kDescriptions.end() ? rule : found->second;
}

void write_test_case(XmlWriter& xml, const CheckedFile& file) {
  xml.open("testcase", {{"classname", "ptolab.check"},
                        {"name", file.path},
                        {"file", file.path},
                        {"time", fmt::format("{:.3f}", file.seconds)}});
  if (!file.summary.empty()) {
    xml.open("properties");
    const Json properties = coverage_properties(file.coverage);
    for (const auto& [name, value] : properties.items())
      xml.leaf("property", {{"name", name}, {"value", value.dump()}});
    xml.close();
  }
  if (!file.problems.empty())
    xml.leaf(file.refused ? "error" : "failure",
             {{"type", file.problems[0].rule}, {"message", file.problems[0].message}},
             all_rendered(file.problems));
  if (!file.summary.empty()) xml.leaf("system-out", {}, file.summary + all_rendered(file.waived));
  if (!file.warnings.empty()) xml.leaf("system-err", {}, all_rendered(file.warnings));
  xml.close();
}

}  // namespace

std::string to_junit(const std::vector<CheckedFile>& files, const std::vector<InputError>& unused_waivers) {
  int failures = 0, errors = 0;
  double seconds = 0;
  for (const CheckedFile& file : files) {
    seconds += file.seconds;
    if (!file.problems.empty()) ++(file.refused ? errors : failures);
  }
  XmlWriter xml;
  for (const char* element : {"testsuites", "testsuite"})
    xml.open(element, {{"name", "ptolab check"},
                       {"tests", std::to_string(files.size())},
                       {"failures", std::to_string(failures)},
                       {"errors", std::to_string(errors)},
                       {"time", fmt::format("{:.3f}", seconds)}});
  for (const CheckedFile& file : files) write_test_case(xml, file);
  std::string unused;
  for (const InputError& waiver : unused_waivers) unused += waiver.render("warning");
  if (!unused.empty()) xml.leaf("system-err", {}, unused);
  return xml.finish();
}

std::string to_sarif(const std::vector<CheckedFile>& files, const std::vector<InputError>& unused_waivers,
                     std::string_view tool_version) {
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
                {"locations", Json::array({sarif_location(path, problem.where)})}};
    if (Json stacks = stacks_of(problem); !stacks.empty()) result["stacks"] = std::move(stacks);
    if (problem.other.line > 0) {
      Json other = sarif_location(path, problem.other);
      other["message"] = sarif_message("the earlier op");
      result["relatedLocations"] = Json::array({other});
    }
    if (!problem.waived_because.empty())
      result["suppressions"] =
          Json::array({{{"kind", "external"}, {"justification", problem.waived_because}}});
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
    for (const CheckProblem& problem : file.waived) add_result(file.path, problem, "note");
  }
  for (const InputError& waiver : unused_waivers)
    add_result(waiver.file, {"waiver", waiver.what(), waiver.location}, "warning");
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
