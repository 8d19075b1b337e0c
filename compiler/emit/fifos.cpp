// The library's calls for FIFOs.
#include "compiler/emit/program_writer.h"

namespace ptolab {
namespace {

constexpr EnumNames<Split, 5> kAxes{
    {{"TILE_NO_SPLIT", "TILE_UP_DOWN", "TILE_LEFT_RIGHT", "TILE_UP_DOWN_ODD", "TILE_LEFT_RIGHT_ODD"}}};

std::string_view function_of(const Op& op) {
  switch (op.code()) {
    case OpCode::Push: return "TPUSH";
    case OpCode::Claim: return "TALLOC";
    case OpCode::Pop: return "TPOP";
    default: return "TFREE";
  }
}

std::string configuration_of(const Epilogue& epilogue) {
  constexpr EnumNames<Epilogue::Layout, 3> kLayouts{{{"NZ2ND", "NZ2DN", "NZ2NZ"}}};
  return fmt::format("FixpipeParams<LayoutMode_t::{}, QuantMode_t::{}, ReluPreMode::{}>",
                     kLayouts[epilogue.layout], epilogue.mode == nullptr ? "NoQuant" : epilogue.mode->cpp,
                     epilogue.relu ? "NormalRelu" : "NoRelu");
}

}  // namespace

void ProgramWriter::write_fifo_setup(const Op& op) {
  const Fifo fifo = fifo_set_up_by(op);
  const bool has_ring = op.operands[1] != kNoValue || op.operands[2] != kNoValue;
  const bool on_chip = kernel_.arch == Arch::A5 && has_ring;
  if (automatic_ && on_chip)
    fail_at(op.location,
            "a FIFO on A5 writes to fixed addresses, which auto mode does not have; use --emit cpp");
  const FifoLayout::Entry& layout = fifo_layout_.by_id.at(fifo.id);
  constexpr std::array<std::string_view, 3> kDirections{"C2V", "V2C", "BOTH"};
  const std::string& type =
      type_alias("Fifo", fmt::format("TPipe<{}, Direction::DIR_{}{}, {}, {}, {}, {}>", layout.first_signal,
                                     kDirections.at(directions_of(op) - 1),
                                     kernel_.arch == Arch::A5 && !on_chip ? "_GM" : "", fifo.slot_bytes,
                                     fifo.slots, fifo.local_slots, !layout.splits));
  Term slots = on_chip ? Term("nullptr") : term(op.operands[0]);
  if (layout.parameter >= 0)
    slots = Term("(__gm__ uint8_t*)" + slots.text) +
            Term("int64_t(get_block_idx())") * fifo_layout_.bytes_per_block.at(layout.parameter) +
            layout.offset;
  const auto ring = [&](int i) { return op.operands[i] == kNoValue ? "0" : term(op.operands[i]).text; };
  pipes_[fifo.id] = {type, names_.fresh("fifo")};
  code_.line("{} {}({}, {}, {});", type, pipes_[fifo.id].second, slots.text, ring(1), ring(2));
}

// The library only sets the tensor's address, for which it reads the last two sizes.
void ProgramWriter::write_slot_op(const Op& op, const Fifo& fifo) {
  const auto& [pipe_type, pipe] = pipes_.at(fifo.id);
  const Value entry = entry_of(op);
  const Type& view = type_of(entry);
  const auto size = [&](size_t from_end) {
    return view.shape.size() < from_end ? 1 : std::max<int64_t>(view.shape[view.shape.size() - from_end], 1);
  };
  const std::string& type = type_alias(
      "Slot",
      fmt::format(
          "GlobalTensor<{0}, pto::Shape<1, 1, 1, {1}, {2}>, pto::Stride<1, 1, 1, {2}, 1>, pto::Layout::ND>",
          cpp_type(view.element), size(2), size(1)));
  const std::string slot = names_.fresh(function_.values[entry].name + "_slot");
  code_.line("{} {}({});", type, slot, term(op.results.empty() ? entry : fifo.first_slot).text);
  code_.line("{}<{}, {}, TileSplitAxis::{}>({}, {});", function_of(op), pipe_type, type, kAxes[fifo.split],
             pipe, slot);
  if (op.results.empty()) return;
  std::vector<Term> fields = fields_[fifo.first_slot];
  fields[0] = Term(slot + ".data()");
  for (size_t d = 0; d < view.shape.size(); ++d)
    if (view.shape[d] != kDynamic) fields[1 + d] = view.shape[d];
  fields_[entry] = std::move(fields);
}

void ProgramWriter::write_fifo_op(const Op& op) {
  const Fifo fifo = fifos_.of(op);
  if (fifo.carries_views()) return write_slot_op(op, fifo);
  const auto& [type, name] = pipes_.at(fifo.id);
  std::string how = fmt::format("TileSplitAxis::{}", kAxes[fifo.split]);
  if (op.code() == OpCode::Free) return code_.line("TFREE<{}, {}>({});", type, how, name);
  const bool push = op.code() == OpCode::Push;
  const auto size = [&](int i) { return states_valid_shape(op) ? op.operands[i] : kNoValue; };
  const Tile& tile = push ? tiles_.at(op.operands[0]) : declare_result(op, size(0), size(1));
  if (push && fifo.epilogue) {
    how = type_alias("Epilogue", configuration_of(*fifo.epilogue));
    // All FIFOs share the fix pipe's registers, so each push sets them anew.
    if (fifo.epilogue->quantisation() == Quantisation::Scalar)
      code_.line("SET_QUANT_SCALAR<{}>({});", cpp_type(popped_type(kernel_, fifo)->element),
                 term(fifo.parameter).text);
    if (fifo.epilogue->quantisation() == Quantisation::PerColumn)
      code_.line("SET_QUANT_VECTOR({});", tiles_.at(fifo.parameter).name);
  }
  std::vector<std::string> arguments{name, tile.name};
  if (fifo.subblock != kNoValue) arguments.push_back(fmt::format("int32_t({})", term(fifo.subblock).text));
  code_.line("{}", call_of(function_of(op), {type, tile_type(tile.type), how}, arguments));
}

}  // namespace ptolab
