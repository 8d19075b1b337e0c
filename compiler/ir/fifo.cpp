#include "compiler/ir/fifo.h"

#include <map>

#include "compiler/ir/block_cores.h"
#include "compiler/ir/strings.h"

namespace ptolab {
namespace {

constexpr int kToVector = 1;
constexpr int kToCube = 2;

int64_t setting(const Op& op, std::string_view name, std::optional<int64_t> fallback, int64_t low,
                int64_t high) {
  std::optional<int64_t> value = op.attributes.integer(name, op.location);
  if (!value) value = fallback;
  if (!value) fail_at(op.location, "{} needs the attribute '{}'", op.info->name, name);
  if (*value < low || *value > high)
    fail_at(op.location, "'{}' must be from {} to {}, but is {}", name, low, high, *value);
  return *value;
}

using enum Element;
constexpr Quantisation kScalar = Quantisation::Scalar;
constexpr Quantisation kPerColumn = Quantisation::PerColumn;
constexpr std::array<FixpipeMode, 14> kModes{
    {{"f32_f16", "F322F16", F32, F16},
     {"f32_bf16", "F322BF16", F32, BF16},
     {"req8_scalar", "REQ8", I32, I8, kScalar},
     {"req8_vec", "VREQ8", I32, I8, kPerColumn},
     {"deqf16_scalar", "DEQF16", I32, F16, kScalar},
     {"deqf16_vec", "VDEQF16", I32, F16, kPerColumn},
     {"qf322b8_pre_scalar", "QF322B8_PRE", F32, I8, kScalar},
     {"qf322b8_pre_vec", "VQF322B8_PRE", F32, I8, kPerColumn},
     {"qf322f16_pre_scalar", "QF322F16_PRE", F32, F16, kScalar},
     {"qf322bf16_pre_scalar", "QF322BF16_PRE", F32, BF16, kScalar},
     {"qs322bf16_pre_scalar", "QS322BF16_PRE", I32, BF16, kScalar, true},
     {"qs322bf16_pre_vec", "VQS322BF16_PRE", I32, BF16, kPerColumn, true},
     {"qf322hif8_pre_scalar", "QF322HIF8_PRE", F32, HiF8, kScalar, true},
     {"qf322fp8_pre_scalar", "QF322FP8_PRE", F32, F8E4M3, kScalar, true}}};

/// Reads `#pto.acc_push_epilogue<layout = nz2nd, quant = req8_vec, relu = no_relu>`.
Epilogue epilogue_of(const Op& init, std::string text) {
  std::erase_if(text, [](unsigned char letter) { return std::isspace(letter) != 0; });
  const auto choice = [&](std::string_view key, const std::vector<std::string_view>& words) {
    const size_t found = text.find(fmt::format("{}=", key));
    const size_t start = found == std::string::npos ? text.size() : found + key.size() + 1;
    const std::string word = text.substr(start, text.find_first_of(",>", start) - start);
    const auto place = std::ranges::find(words, word);
    if (place == words.end())
      fail_at(init.location, "the {} of acc_push_epilogue must be {}, but is '{}'", key, alternatives(words),
              word);
    return place - words.begin();
  };
  const auto& layouts = Epilogue::kLayoutSpellings;
  std::vector<std::string_view> modes{"no_convert"};
  for (const FixpipeMode& mode : kModes) modes.push_back(mode.name);
  const auto mode = choice("quant", modes);
  return {static_cast<Epilogue::Layout>(choice("layout", {layouts.begin(), layouts.end()})),
          mode == 0 ? nullptr : &kModes.at(mode - 1), choice("relu", {"no_relu", "normal_relu"}) == 1};
}

}  // namespace

int fifo_id_of(const Op& op) { return static_cast<int>(setting(op, "id", 0, 0, 1000)); }

Value entry_of(const Op& op) {
  if (!op.results.empty()) return op.results[0];
  return op.operands.empty() ? kNoValue : op.operands[0];
}

int directions_of(const Op& init) { return static_cast<int>(setting(init, "dir_mask", {}, 1, 3)); }

Fifo fifo_set_up_by(const Op& init) {
  Fifo fifo{.id = fifo_id_of(init), .slot_bytes = setting(init, "slot_size", {}, 1, 1 << 24)};
  fifo.slots = static_cast<int>(setting(init, "slot_num", directions_of(init) == 3 ? 4 : 8, 1, 1024));
  fifo.local_slots = static_cast<int>(setting(init, "local_slot_num", fifo.slots, 1, fifo.slots));
  if (const std::string* text = init.attributes.find("acc_push_epilogue"))
    fifo.epilogue = epilogue_of(init, *text);
  return fifo;
}

FifoTable::FifoTable(const Program& program, Arch arch)
    : function_(program.function), core_(program.core), arch_(arch) {
  gather(function_.body);
}

void FifoTable::gather(const Block& block) {
  std::map<int, Value> latest;
  for (const Op& op : block.ops) {
    if (op.code() == OpCode::InitializeFifo) initialisers_.push_back(&op);
    if (op.code() == OpCode::SetQuantisation) latest[fifo_id_of(op)] = op.operands[0];
    if (op.code() == OpCode::Push && latest.contains(fifo_id_of(op)))
      parameters_[&op] = latest[fifo_id_of(op)];
    for (const Block& region : op.regions) gather(region);
  }
}

const Op* FifoTable::initialiser(int id) const {
  const auto found = std::ranges::find(initialisers_, id, [](const Op* init) { return fifo_id_of(*init); });
  return found == initialisers_.end() ? nullptr : *found;
}

Fifo FifoTable::of(const Op& op) const {
  const CoreKind consumer = op.code() <= OpCode::Claim ? other_than(core_) : core_;
  const bool to_vector = consumer == CoreKind::Vector;
  for (const Op* init : initialisers_) {
    if (fifo_id_of(*init) != fifo_id_of(op) ||
        (directions_of(*init) & (to_vector ? kToVector : kToCube)) == 0)
      continue;
    Fifo fifo = fifo_set_up_by(*init);
    fifo.consumer = consumer;
    fifo.ring = init->operands[to_vector ? 1 : 2];
    if (fifo.ring == kNoValue) {
      fifo.first_slot = init->operands[0];
      if (init->operands[to_vector ? 2 : 1] != kNoValue || fifo.first_slot == kNoValue ||
          function_.type_of(fifo.first_slot).kind != TypeKind::View)
        fail_at(init->location, "the FIFO lacks the consumer's buffer");
    }
    if (arch_ == Arch::A5) fifo.local_slots = fifo.slots;
    fifo.split = static_cast<Split>(setting(op, "split", 0, 0, 4));
    if (op.code() == OpCode::Push ? op.operands.size() == 2
                                  : op.code() == OpCode::Pop && op.operands.size() % 2 == 1)
      fifo.subblock = op.operands.back();
    if (const auto found = parameters_.find(&op); found != parameters_.end()) fifo.parameter = found->second;
    return fifo;
  }
  fail_at(op.location, "FIFO {} is not initialised to carry tiles to the {} core", fifo_id_of(op),
          kCoreKindNames[consumer]);
}

const Type* popped_type(const Kernel& kernel, const Fifo& fifo) {
  const Type* type = nullptr;
  if (const Program* consumer = kernel.program_for(fifo.consumer)) {
    walk(consumer->function.body, [&](const Op& op) {
      if (type == nullptr && op.code() == OpCode::Pop && fifo_id_of(op) == fifo.id)
        type = &consumer->function.type_of(op.results[0]);
    });
  }
  return type;
}

Reservation reservation_of(const Op& reserve) {
  const std::optional<Space> space = kSpaceSpellings.find(reserve.attributes.word("location"));
  if (!space) fail_at(reserve.location, "{} needs the attribute 'location'", reserve.info->name);
  Reservation reservation{*space, setting(reserve, "size", {}, 1, 1 << 30)};
  if (reserve.attributes.find("base") != nullptr) reservation.base = setting(reserve, "base", {}, 0, 1 << 30);
  return reservation;
}

const Op& reserved_by_peer(const Kernel& kernel, CoreKind importer, const Op& import) {
  const std::string_view name = import.attributes.word("name");
  const Op* found = nullptr;
  if (const Program* peer = kernel.program_for(other_than(importer))) {
    walk(peer->function.body, [&](const Op& op) {
      if (op.code() == OpCode::ReserveBuffer && op.attributes.word("name") == name) found = &op;
    });
  }
  if (found == nullptr)
    fail_at(import.location, "no {} function reserves a buffer \"{}\"", kCoreKindNames[other_than(importer)],
            name);
  return *found;
}

int vector_cores_per_block(const Kernel& kernel) {
  const Program* vector = kernel.program_for(CoreKind::Vector);
  if (vector == nullptr || kernel.programs.size() == 1) return vector == nullptr ? 0 : 1;
  const Block& body = vector->function.body;
  const FifoTable table(*vector, kernel.arch);
  const bool splits =
      any_op(body, [&](const Op& op) { return uses_fifo(op) && table.of(op).split != Split::Whole; });
  return kernel.arch == Arch::A5 && any_op(body, uses_fifo) && !splits
             ? 1
             : stated_vector_cores(vector->function);
}

}  // namespace ptolab
