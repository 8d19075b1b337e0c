#include "api/value_report.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "experiments/ci/check_files.h"
#include "sim/cores.h"
#include "support/place_json.h"
#include "support/printable.h"

namespace ptolab::api {

static_assert(kBlockCoreNames.size() == kCoresPerBlock);

namespace {

std::string op_spelling(const OpRun& run) { return spelt_for(run.where, std::string(run.op)); }

/// As in "pto.texp on line 36, in iteration 2 on vector core 0 of block 1".
std::string describe_op_run(const OpRun& run) {
  return fmt::format("{} on {}, in iteration {} on {}", op_spelling(run), line_name(run.where), run.iteration,
                     core_name(run.core));
}

std::string describe_author(const Author& author) {
  if (author.op) return describe_op_run(*author.op);
  std::vector<std::string> names;
  for (const graphs::OnnxNode& node : author.nodes) names.push_back(graphs::describe(node));
  return fmt::format("{}", fmt::join(names, " or "));
}

nlohmann::ordered_json op_run_json(const TaskGraph& graph, const OpRun& run) {
  nlohmann::ordered_json object{{"op", op_spelling(run)},
                                {"file", graph.tasks[run.task].path},
                                {"line", run.where.line},
                                {"iteration", run.iteration},
                                {"block", run.core / kCoresPerBlock},
                                {"core", kBlockCoreNames[run.core % kCoresPerBlock]}};
  add_origin(run.where, object);
  return object;
}

nlohmann::ordered_json author_json(const TaskGraph& graph, const Author& author) {
  if (author.op) return op_run_json(graph, *author.op);
  if (author.nodes.empty()) return nullptr;
  const graphs::OnnxNode& last = author.nodes.back();
  nlohmann::ordered_json object{{"node", last.name}, {"op", last.op}, {"line", last.location.line}};
  if (author.nodes.size() > 1)
    for (const graphs::OnnxNode& node : author.nodes) object["one_of"].push_back(node.name);
  return object;
}

std::string real_text(double value) {
  return std::isnan(value) ? "nan" : fmt::format("{}", static_cast<float>(value));
}

/// JSON has no NaN and no infinity, so those are words.
nlohmann::ordered_json element_json(const Tensor& tensor, size_t index) {
  if (is_float(tensor.element)) {
    const double value = value_at(tensor.element, tensor.bytes, index);
    return std::isfinite(value) ? nlohmann::ordered_json(value) : nlohmann::ordered_json(real_text(value));
  }
  uint64_t bits = 0;
  std::memcpy(&bits, &tensor.bytes[index * size_of(tensor.element)], size_of(tensor.element));
  return is_unsigned(tensor.element) ? nlohmann::ordered_json(bits)
                                     : nlohmann::ordered_json(decode(tensor.element, bits));
}

std::string element_text(const Tensor& tensor, size_t index) {
  return is_float(tensor.element) ? real_text(value_at(tensor.element, tensor.bytes, index))
                                  : element_json(tensor, index).dump();
}

std::vector<int64_t> index_in(const std::vector<int64_t>& shape, size_t flat) {
  std::vector<int64_t> index(shape.size());
  auto rest = static_cast<int64_t>(flat);
  for (size_t d = shape.size(); d-- > 0; rest /= shape[d]) index[d] = rest % shape[d];
  return index;
}

size_t element_count(const Tensor& tensor) { return tensor.bytes.size() / size_of(tensor.element); }

std::string tile_heading(const SeenTile& tile) {
  std::string text = fmt::format("{}: {} x {} {}", describe_op_run(tile.run), tile.rows, tile.cols,
                                 kElementNames[tile.tensor.element]);
  if (!tile.made_up.empty()) text += fmt::format(", from the made-up {}", fmt::join(tile.made_up, ", "));
  return printable(text);
}

nlohmann::ordered_json tile_json(const TaskGraph& graph, const SeenTile& tile) {
  nlohmann::ordered_json object = op_run_json(graph, tile.run);
  object.update({{"shape", {tile.rows, tile.cols}},
                 {"dtype", kElementNames[tile.tensor.element]},
                 {"made_up", tile.made_up}});
  return object;
}

std::string print_text(const SeenTile& tile) {
  std::string text = tile_heading(tile) + "\n";
  if (!tile.missing.empty())
    return text +
           printable(
               fmt::format("  no values, since they depend on what was not given: {}; add --arg, or --seed N",
                           fmt::join(tile.missing, ", "))) +
           "\n";
  const Tensor& corner = tile.tensor;
  const int64_t rows = corner.shape[0], cols = corner.shape[1];
  for (int64_t k = 0; k < rows * cols; ++k) {
    const double value = value_at(corner.element, corner.bytes, k);
    text += fmt::format(" {:>{}}",
                        tile.unwritten[k] ? "?"
                        : is_float(corner.element) && std::isfinite(value)
                            ? fmt::format("{:.{}f}", value, tile.precision)
                            : element_text(corner, k),
                        tile.width);
    if (k % cols == cols - 1) text += cols < tile.cols ? " ...\n" : "\n";
  }
  if (rows < tile.rows) text += fmt::format("  and {} more rows\n", tile.rows - rows);
  if (std::ranges::count(tile.unwritten, true) > 0) text += "  ? comes from memory that nothing wrote\n";
  return text;
}

nlohmann::ordered_json print_values(const SeenTile& tile) {
  if (!tile.missing.empty()) return nullptr;
  nlohmann::ordered_json rows = nlohmann::ordered_json::array();
  for (size_t k = 0; k < tile.unwritten.size(); ++k)
    rows[k / tile.tensor.shape[1]].push_back(tile.unwritten[k] ? nlohmann::ordered_json()
                                                               : element_json(tile.tensor, k));
  return rows;
}

}  // namespace

void ValueReport::add_prints(const TaskGraph& graph, const SeenTiles& seen) {
  for (const SeenTile& tile : seen.prints) {
    nlohmann::ordered_json object = tile_json(graph, tile);
    const std::string printed = print_text(tile);
    object.update({{"missing", tile.missing}, {"values", print_values(tile)}, {"text", printed}});
    json["prints"].push_back(std::move(object));
    text += printed;
  }
  if (seen.prints.empty()) return;
  json["prints_omitted"] = seen.omitted_prints;
  if (seen.omitted_prints > 0)
    text += fmt::format("{} more print(s) are not shown (--max-prints)\n", seen.omitted_prints);
}

void ValueReport::add_tile(const TaskGraph& graph, const std::string& name, const SeenTile& tile) {
  const auto unwritten = std::ranges::count(tile.unwritten, true);
  nlohmann::ordered_json& object = json["tiles"][name] = tile_json(graph, tile);
  object["unwritten"] = unwritten;
  text += fmt::format("{} is the tile of {}\n", printable(name), tile_heading(tile));
  if (unwritten > 0)
    diagnose(
        graph, {tile.run}, "warning",
        fmt::format(
            "{} of the {} elements of {} come from memory that nothing wrote, and may be anything on a card",
            unwritten, tile.unwritten.size(), name));
}

void ValueReport::add_inner_values(const std::vector<std::string>& names) {
  json["inner_values"] = names;
  text += printable(fmt::format(
              "{}: from a second run that keeps inner values; the time is that of the unchanged graph",
              fmt::join(names, ", "))) +
          "\n";
}

void ValueReport::add_comparison(const TaskGraph& graph, const std::string& name, const Tensor& tensor,
                                 const Tensor& reference, const Mismatch& mismatch, const Author& author) {
  const size_t count = element_count(reference);
  nlohmann::ordered_json object{
      {"name", name}, {"elements", count}, {"wrong", mismatch.wrong}, {"tolerance", mismatch.tolerance}};
  std::string message = fmt::format("'{}' agrees with its reference in all {} elements, within {:.2g}", name,
                                    count, mismatch.tolerance);
  if (mismatch.wrong == 0) {
    text += printable(message) + "\n";
  } else {
    const std::vector<int64_t> index = index_in(reference.shape, mismatch.first);
    const std::string who = describe_author(author);
    message = fmt::format(
        "'{}' differs from its reference in {} of {} elements, by more than {:.2g} (--tolerance). The first "
        "is [{}]: got {}, wanted {}. {}",
        name, mismatch.wrong, count, mismatch.tolerance, fmt::join(index, ", "),
        element_text(tensor, mismatch.first), element_text(reference, mismatch.first),
        who.empty() ? "Nothing stored it" : "It comes from " + who);
    object.update({{"index", index},
                   {"got", element_json(tensor, mismatch.first)},
                   {"wanted", element_json(reference, mismatch.first)},
                   {"stored_by", author_json(graph, author)}});
    diagnose(graph, author, "error", message);
  }
  object["message"] = message;
  json["expected"].push_back(std::move(object));
}

void ValueReport::add_non_finite(const TaskGraph& graph, const std::string& name, const Tensor& tensor,
                                 const NonFinite& origin, const std::vector<graphs::OnnxNode>& nodes) {
  constexpr EnumNames<NonFiniteCause, 4> kFrom{
      {{"finite numbers", "an infinity", "a scalar or a pad value", "bytes that it reads as floats"}}};
  const Author author = nodes.empty() ? Author{origin.made_by} : Author{{}, nodes};
  const std::vector<int64_t> index = index_in(tensor.shape, origin.index);
  const size_t count = count_non_finite(tensor);
  std::string message = fmt::format(
      "{} of the {} elements of '{}' are not finite. The {} at [{}] begins at {}, which makes {} from {}",
      count, element_count(tensor), name, element_text(tensor, origin.index), fmt::join(index, ", "),
      describe_author(author), real_text(origin.made), kFrom[origin.cause]);
  nlohmann::ordered_json object{{"name", name},
                                {"count", count},
                                {"index", index},
                                {"value", element_json(tensor, origin.index)},
                                {"made_by", author_json(graph, author)},
                                {"made", real_text(origin.made)},
                                {"cause", kNonFiniteCauseNames[origin.cause]}};
  if (origin.other && nodes.empty()) {
    const bool is_later = origin.cause == NonFiniteCause::Arithmetic;
    message += (is_later ? ". It becomes nan at " : ". That comes from ") + describe_op_run(*origin.other);
    object[is_later ? "became_nan_at" : "infinity_from"] = op_run_json(graph, *origin.other);
  }
  object["message"] = message;
  json["non_finite"].push_back(std::move(object));
  diagnose(graph, author, "warning", message);
}

void ValueReport::diagnose(const TaskGraph& graph, const Author& author, std::string_view severity,
                           const std::string& message) {
  if (!author.op) {
    const int line = author.nodes.size() == 1 ? author.nodes[0].location.line : 0;
    return report_.diagnose(fmt::format("{}{}: {}: {}\n", path_, line > 0 ? fmt::format(":{}", line) : "",
                                        severity, printable(message)));
  }
  const Task& task = graph.tasks[author.op->task];
  InputError diagnostic(printable(message), diagnostic_of(task, {.where = author.op->where}).location);
  diagnostic.attach(task.path, task.text);
  report_.diagnose(diagnostic.render(severity));
}

}  // namespace ptolab::api
