// Each element that is no finite number carries a label, on chip and in GM, which says where it began.
#include "hw/inspect/non_finite.h"

#include <cmath>

#include "hw/device/graph_arguments.h"
#include "hw/inspect/origins.h"
#include "hw/inspect/tracer.h"
#include "sim/check/lane_flow.h"
#include "sim/values/moved_elements.h"

namespace ptolab {
namespace {

using namespace labels;

bool is_alike(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

float number_at(Element element, const char* bytes) {
  float value = 0;
  if (holds_numbers(element)) decode_all(element, bytes, std::span(&value, 1));
  return value;
}

template <class Visit>
void for_each_non_finite(const Tensor& tensor, Visit&& visit) {
  if (!holds_numbers(tensor.element)) return;
  const size_t size = size_of(tensor.element), count = tensor.bytes.size() / size;
  std::array<float, 1024> values;
  for (size_t first = 0; first < count; first += values.size()) {
    const std::span part(values.data(), std::min(values.size(), count - first));
    decode_all(tensor.element, &tensor.bytes[first * size], part);
    for (size_t i = 0; i < part.size(); ++i)
      if (!std::isfinite(part[i])) visit(first + i, part[i]);
  }
}

class OriginTracer final : public Tracer, Origins {
 public:
  std::optional<NonFinite> first_in(int parameter, const Tensor& tensor, bool inputs_have_nan,
                                    bool inputs_have_infinity) {
    const Labels& labels = global_[parameter];
    Label best = 0;
    size_t index = 0;
    for_each_non_finite(tensor, [&](size_t i, float value) {
      const Label label = labels.at(static_cast<int64_t>(i) * size_of(tensor.element));
      if (label == 0 || origin(label).cause == Cause::Input) return;
      // What passed through a scalar or other bits may have begun in an input.
      if (origin(label).cause >= Cause::Scalar &&
          (std::isnan(value) ? inputs_have_nan : inputs_have_infinity))
        return;
      if (best != 0 && rank(label) >= rank(best)) return;
      best = label;
      index = i;
    });
    if (best == 0) return std::nullopt;
    NonFinite found = origin(best);
    found.index = index;
    return found;
  }

 private:
  struct Source {
    Matrix<Read> elements;
    std::vector<Candidates> by_row, by_col;
    Candidates anywhere{};
    int number = 0;  ///< Among the op's sources, or -1 for a destination that it updates.
  };

  Read read_global(const TracedOp& traced, int64_t offset) {
    const GlobalRef& global = traced.op.work.global;
    return read(global.element, global_number(traced, offset), global_[traced.parameter()].at(offset),
                Cause::Input);
  }
  static float global_number(const TracedOp& traced, int64_t offset) {
    const GlobalRef& global = traced.op.work.global;
    if (!holds_numbers(global.element)) return 0;
    return static_cast<float>(
        as_real(traced.state.memory.read_element(global.buffer, offset, global.element)));
  }

  static Matrix<float> numbers_of(const TracedOp& traced, const TileRef& tile, int32_t core) {
    return holds_numbers(tile.element) ? traced.values.memory_of(core).read<float>(tile)
                                       : Matrix<float>(tile.rows, tile.cols);
  }
  static bool is_finite(const Matrix<float>& numbers) {
    return std::ranges::all_of(numbers.values, [](float value) { return std::isfinite(value); });
  }

  void note_source(const TracedOp& traced, const TileRef& tile, int32_t core, int number) {
    if (tile.empty()) return;
    const Labels& labels = on_chip_[{core, tile.space}];
    const Matrix<float> numbers = numbers_of(traced, tile, core);
    if (holds_numbers(tile.element) ? is_finite(numbers) : labels.empty()) return;
    Source& source = sources_.emplace_back(Source{{tile.rows, tile.cols},
                                                  std::vector<Candidates>(tile.rows),
                                                  std::vector<Candidates>(tile.cols),
                                                  {},
                                                  number});
    for (int64_t i = 0; i < tile.rows; ++i) {
      for (int64_t j = 0; j < tile.cols; ++j) {
        const Read element = read(tile.element, numbers(i, j), labels.at(tile.address_of(i, j)), Cause::Bits);
        source.elements(i, j) = element;
        if (element.label == 0) continue;
        for (Candidates* group : {&source.by_row[i], &source.by_col[j], &source.anywhere})
          add(*group, element);
      }
    }
  }

  /// A scalar that is no finite number is what the core last read from memory, if that is alike.
  Read scalar(float value) {
    const Read& last = last_scalars_[run().core];
    return read(Element::F32, value, is_alike(last.value, value) ? last.label : 0, Cause::Scalar);
  }

  void before(const TracedOp& traced) override {
    const ExecutedOp& op = traced.op;
    if (run().task != traced.run.task) on_chip_.clear();
    begin(traced.run);
    sources_.clear();
    addends_.clear();
    if (op.work.cost_class == CostClass::None) return;
    if (op.work.global_use == GlobalUse::AtomicAdd)
      for_each_moved_element(
          op, [&](int64_t, int64_t offset) { addends_.push_back(read_global(traced, offset)); });
    if (op.work.global_use != GlobalUse::None) return;
    for (int i = 0; i < op.source_count(); ++i) note_source(traced, op.source(i), traced.run.core, i);
    for (int i = 0; i < op.destination_count(); ++i)
      if ((op.traits->updated >> i & 1) != 0) note_source(traced, op.destination(i), traced.target(), -1);
    if (op.work.cost_class == CostClass::Select && !sources_.empty())
      mask_ = traced.values.integers(op.source(0), traced.run.core);
  }

  void after(const TracedOp& traced) override {
    const ExecutedOp& op = traced.op;
    const OpCode code = op.site->op->code();
    if (op.work.cost_class == CostClass::None) return;
    if (code == OpCode::LoadScalar) return note_scalar(read_global(traced, op.work.global.offset));
    if (code == OpCode::StoreScalar)
      return global_[traced.parameter()].set(op.work.global.offset,
                                             scalar(global_number(traced, op.work.global.offset)).label);
    if (op.work.global_use == GlobalUse::Read) return load(traced);
    if (op.work.global_use != GlobalUse::None) return store(traced);
    if (op.site->op->info->has_result && !sources_.empty()) note_scalar(sources_[0].elements(0, 0));
    for (int i = 0; i < op.destination_count(); ++i) compute(traced, i);
  }

  void note_scalar(const Read& element) {
    if (!std::isfinite(element.value)) last_scalars_[run().core] = element;
  }

  void load(const TracedOp& traced) {
    const TileRef& tile = traced.op.work.destination;
    if (tile.empty()) return;
    Labels& labels = on_chip_[{traced.target(), tile.space}];
    const Labels& global = global_[traced.parameter()];
    const Matrix<float> numbers = numbers_of(traced, tile, traced.target());
    if (labels.empty() && global.empty() && is_finite(numbers)) return;
    for (int64_t i = 0; i < tile.rows && traced.op.traits->window.pads; ++i)
      for (int64_t j = 0; j < tile.cols; ++j)
        labels.set(tile.address_of(i, j), read(tile.element, numbers(i, j), 0, Cause::Scalar).label);
    const char* const memory = traced.values.memory_of(traced.target()).space(tile.space);
    for_each_moved_element(traced.op, [&](int64_t address, int64_t offset) {
      labels.set(address, read(tile.element, number_at(tile.element, memory + address), global.at(offset),
                               Cause::Input)
                              .label);
    });
  }

  void store(const TracedOp& traced) {
    const TileRef& tile = traced.op.work.sources[0];
    const Labels& labels = on_chip_[{traced.run.core, tile.space}];
    Labels& global = global_[traced.parameter()];
    const char* const memory = traced.values.memory_of(traced.run.core).space(tile.space);
    size_t count = 0;
    for_each_moved_element(traced.op, [&](int64_t address, int64_t offset) {
      Candidates from{};
      add(from,
          read(tile.element, number_at(tile.element, memory + address), labels.at(address), Cause::Bits));
      if (!addends_.empty()) add(from, addends_[count++]);
      global.set(offset, holds_numbers(traced.op.work.global.element)
                             ? label_of_result(global_number(traced, offset), from)
                             : from[3]);
    });
  }

  bool is_chosen(const ExecutedOp& op, int source, int64_t i, int64_t j) const {
    const int64_t bits = int64_t{kByteBits} * size_of(op.source(0).element);
    return i >= mask_.rows || j / bits >= mask_.cols ||
           ((mask_(i, j / bits) >> j % bits & 1) != 0) == (source == 1);
  }

  /// Adds what element (i, j) of the result rests on in that source.
  void add_flow(Candidates& into, const ExecutedOp& op, const Source& source, Flow flow, int64_t i,
                int64_t j) const {
    const Matrix<Read>& elements = source.elements;
    if (flow == Flow::Index || (flow == Flow::Chosen && !is_chosen(op, source.number, i, j))) return;
    if (flow == Flow::Transposed) std::swap(i, j);
    if (flow == Flow::Beside) j -= op.source(0).cols;
    if (flow == Flow::InStep || flow == Flow::Chosen || flow == Flow::Transposed || flow == Flow::Beside) {
      if (i < elements.rows && j >= 0 && j < elements.cols) add(into, elements(i, j));
    } else if (flow == Flow::AlongRows || flow == Flow::InRuns) {
      if (i < elements.rows) add(into, source.by_row[i]);
    } else if (flow == Flow::DownColumns) {
      if (j < elements.cols) add(into, source.by_col[j]);
    } else {
      add(into, source.anywhere);
    }
  }

  void compute(const TracedOp& traced, int destination) {
    const ExecutedOp& op = traced.op;
    const TileRef& tile = op.destination(destination);
    if (tile.empty()) return;
    Labels& labels = on_chip_[{traced.target(), tile.space}];
    const Matrix<float> numbers = numbers_of(traced, tile, traced.target());
    if (labels.empty() && is_finite(numbers)) return;
    Candidates scalars{};
    for (size_t i = 0; const TileOperand& operand : op.traits->tile.scalars()) {
      const Word word = op.scalars.at(i++);
      if (is_float(operand.element())) add(scalars, scalar(static_cast<float>(as_real(word))));
    }
    // Padding takes its value from the tile's type.
    const bool pads = op.work.cost_class == CostClass::FillPad;
    std::vector<Flow> flows;
    for (const Source& source : sources_)
      flows.push_back(source.number < 0 ? Flow::InStep : flow_of(op, source.number, destination));
    for (int64_t i = 0; i < tile.rows; ++i) {
      for (int64_t j = 0; j < tile.cols; ++j) {
        const float value = numbers(i, j);
        const bool is_number = holds_numbers(tile.element);
        Candidates from = scalars;
        for (size_t k = 0; k < sources_.size() && (!is_number || !std::isfinite(value)); ++k)
          add_flow(from, op, sources_[k], flows[k], i, j);
        if (pads && std::isinf(value) && from[kind_of(value)] == 0)
          from[kind_of(value)] = made_here(Cause::Scalar, value);
        labels.set(tile.address_of(i, j), is_number ? label_of_result(value, from) : from[3]);
      }
    }
  }

  std::map<std::pair<int32_t, Space>, Labels> on_chip_;
  std::map<int, Labels> global_;
  std::map<int32_t, Read> last_scalars_;  ///< By core.

  // Of the present instruction.
  std::vector<Source> sources_;  ///< Those that have a label.
  std::vector<Read> addends_;    ///< What GM held before an atomic addition.
  Matrix<int64_t> mask_{0, 0};
};

}  // namespace

size_t count_non_finite(const Tensor& tensor) {
  size_t count = 0;
  for_each_non_finite(tensor, [&](size_t, float) { ++count; });
  return count;
}

std::map<int, NonFinite> trace_non_finite(const InspectedRun& run,
                                          const std::map<int, const Tensor*>& outputs) {
  bool has_nan = false, has_infinity = false;
  const auto note = [&](size_t, double value) {
    has_nan = has_nan || std::isnan(value);
    has_infinity = has_infinity || std::isinf(value);
  };
  for (size_t i = 0; const Argument& argument : with_constants(run.graph, run.request.arguments)) {
    const Type& type = run.graph.parameters[i++].type;
    if (argument.tensor) for_each_non_finite(*argument.tensor, note);
    if (type.kind == TypeKind::Scalar && is_float(type.element)) note(0, as_real(argument.scalar));
  }
  OriginTracer tracer;
  trace_run(run, tracer);
  std::map<int, NonFinite> found;
  for (const auto& [parameter, tensor] : outputs)
    if (const auto origin = tracer.first_in(parameter, *tensor, has_nan, has_infinity))
      found.emplace(parameter, *origin);
  return found;
}

}  // namespace ptolab
