#include "compiler/emit/program_writer.h"

#include "compiler/cpp/lifted_pointers.h"
#include "compiler/emit/cache_bypass.h"
#include "compiler/emit/k_alignment.h"
#include "compiler/ir/across_cores.h"
#include "compiler/ir/ops/synchronising_rules.h"
#include "compiler/ir/ops/token_rules.h"
#include "compiler/ir/strings.h"

namespace ptolab {
namespace {

std::string pipe_name(Pipe pipe) { return fmt::format("PIPE_{}", kPipeNames[pipe]); }

}  // namespace

ProgramWriter::ProgramWriter(const Kernel& kernel, const Program& program, const Chip& chip, bool automatic)
    : ScalarWriter(program.function, is_lifted(kernel)),
      kernel_(kernel),
      program_(program),
      chip_(chip),
      automatic_(automatic),
      fifos_(program, kernel.arch),
      fifo_layout_(lay_out_fifos(kernel)),
      timeline_(build_timeline(program, chip)),
      stride_ranges_(function_, timeline_.scalars),
      layouts_(function_),
      k_alignment_(plan_k_alignment(timeline_, function_, kernel.arch)) {
  if (automatic) buffers_ = find_buffers(timeline_);
  walk(function_.body, [&](const Op& op) {
    if (op.code() == OpCode::Assign) rebound_.insert(op.operands[0]);
  });
}

std::string ProgramWriter::write(const std::string& name) {
  std::vector<std::string> parameters;
  for (const Value argument : function_.body.arguments)
    parameters.push_back(fmt::format("{} {}", cpp_type(type_of(argument)), name_value(argument)));
  if (needs_cache_offset(function_)) parameters.emplace_back("uint64_t cache_offset");
  if (program_.core == CoreKind::Vector && kernel_.arch == Arch::A2A3) {
    code_.line("set_mask_norm();");
    code_.line("set_vector_mask(-1, -1);");
  }
  declare_shared_storage();
  write_block(function_.body);
  if (!automatic_) code_.line("pipe_barrier(PIPE_ALL);");
  if (any_op(function_.body, [&](const Op& op) {
        return op.info->global_use == GlobalUse::Write && pipe_of(op, function_, kernel_.arch) == Pipe::S;
      })) {
    code_.line("// Scalar stores stay in the data cache until it is cleaned.");
    code_.line("dcci((__gm__ void*)0, cache_line_t::ENTIRE_DATA_CACHE);");
    code_.line("dsb(DSB_DDR);");
  }
  return fmt::format("static PTO_INTERNAL void {}({}) {{\n{}{}{}}}\n", name, comma_list(parameters),
                     aliases_.text(), aliases_.text().empty() ? "" : "\n", code_.text());
}

const std::string& ProgramWriter::type_alias(const std::string& hint, const std::string& definition) {
  const auto [place, is_new] = alias_of_.try_emplace(definition);
  if (is_new)
    aliases_.line("using {} = {};", place->second = names_.numbered(as_identifier(hint)), definition);
  return place->second;
}

void ProgramWriter::write_guard(const Op& op, std::string_view action, const Conditions& conditions) {
  if (!conditions.failure().empty())
    fail_at(op.location, "the library cannot {}: {}", action, conditions.failure());
  if (const std::string test = conditions.test(); !test.empty()) code_.line("if (!({})) trap();", test);
}

void ProgramWriter::write_other(const Op& op) {
  if (const auto breach = synchronising_breach(op, program_.core, kernel_))
    fail_at(op.location, "{}", *breach);
  const auto entry = [&](int first) {
    return fmt::format("{}[{}]", term(op.operands[first]).text, term(op.operands[first + 1]).text);
  };
  switch (op.code()) {
    case OpCode::BlockIndex: return define(op.results[0], "get_block_idx()");
    case OpCode::BlockCount: return define(op.results[0], "get_block_num()");
    case OpCode::SubblockIndex: return define(op.results[0], "get_subblockid()");
    case OpCode::SubblockCount: return define(op.results[0], "get_subblockdim()");
    case OpCode::Return: return;
    case OpCode::AddPointer: return define(op.results[0], (term(op.operands[0]) + wide(op.operands[1])).text);
    case OpCode::CastPointer:
      return define(op.results[0],
                    fmt::format("({})({})", cpp_type(type_of(op.results[0])), term(op.operands[0]).text));
    case OpCode::Trap: return code_.line("trap();");
    case OpCode::MakeView:
    case OpCode::ViewDimension:
    case OpCode::Partition: return write_view(op);
    case OpCode::SetFlag:
    case OpCode::WaitFlag:
    case OpCode::Barrier: return write_flag(op);
    case OpCode::GetBuffer:
    case OpCode::ReleaseBuffer:
    case OpCode::Unrunnable: return write_token(op);
    case OpCode::CrossSet:
    case OpCode::CrossWait: return write_signal(op);
    case OpCode::GridBarrier: return write_grid_barrier(op);
    case OpCode::NoEffect: return write_cache_op(op);
    case OpCode::ReserveBuffer:
    case OpCode::ImportBuffer: {
      const Op& reserve =
          op.code() == OpCode::ReserveBuffer ? op : reserved_by_peer(kernel_, program_.core, op);
      fields_[op.results[0]] = {automatic_ ? 0 : reservation_of(reserve).base.value()};
      return;
    }
    case OpCode::InitializeFifo: return write_fifo_setup(op);
    case OpCode::SetQuantisation:
    case OpCode::DeclareView: return;
    case OpCode::Push:
    case OpCode::Claim:
    case OpCode::Pop:
    case OpCode::Free: return write_fifo_op(op);
    case OpCode::LoadScalar: return define(op.results[0], entry(0));
    case OpCode::StoreScalar: return code_.line("{} = {};", entry(1), term(op.operands[0]).text);
    case OpCode::Tile: return write_tile_op(op);
    default: return write_handle(op);
  }
}

// Views cost no code: their sizes and strides go into the types of the windows that are moved.
void ProgramWriter::write_view(const Op& op) {
  const std::vector<Term>& whole = fields_[op.operands[0]];
  if (op.code() == OpCode::ViewDimension) {
    std::string choice;
    const Term& index = term(op.operands[1]);
    const size_t first = op.info->name.ends_with("stride") ? 1 + whole.size() / 2 : 1;
    for (size_t d = whole.size() / 2; d-- > 0;)
      if (choice.empty() || index.is(static_cast<int64_t>(d)))
        choice = whole[first + d].text;
      else if (!index.known)
        choice = fmt::format("{} == {} ? {} : {}", index.text, d, whole[first + d].text, choice);
    return define(op.results[0], choice);
  }
  std::vector<Term> fields{whole[0]};
  const size_t rank = op.operands.size() / 2;
  for (size_t i = 1; i < op.operands.size(); ++i) {
    if (op.code() == OpCode::Partition && i <= rank)
      fields[0] = fields[0] + wide(op.operands[i]) * whole[rank + i];
    else
      fields.push_back(wide(op.operands[i]));
  }
  if (op.code() == OpCode::Partition)
    fields.insert(fields.end(), whole.end() - static_cast<int64_t>(rank), whole.end());
  fields_[op.results[0]] = std::move(fields);
}

void ProgramWriter::write_flag(const Op& op) {
  if (automatic_) return;
  const Pipe from = op.pipe_immediate(0);
  if (op.code() == OpCode::Barrier) {
    // These pipes are ordered, and the vendor's compiler refuses a barrier on them.
    if (from != Pipe::S && (from != Pipe::V || kernel_.arch != Arch::A5))
      code_.line("pipe_barrier({});", pipe_name(from));
    return;
  }
  code_.line("{}_flag({}, {}, {});", op.code() == OpCode::SetFlag ? "set" : "wait", pipe_name(from),
             pipe_name(op.pipe_immediate(1)),
             op.operands.empty() ? fmt::format("EVENT_ID{}", op.immediates[2])
                                 : fmt::format("event_t({})", term(op.operands[0]).text));
}

void ProgramWriter::write_token(const Op& op) {
  if (automatic_) return;
  if (const auto breach = token_breach(op, program_.core, kernel_.arch)) fail_at(op.location, "{}", *breach);
  code_.line("{}_buf({}, {}, 0);", op.code() == OpCode::GetBuffer ? "get" : "rls",
             pipe_name(op.pipe_immediate(0)),
             op.operands.empty() ? std::to_string(op.immediates[2]) : term(op.operands[0]).text);
}

void ProgramWriter::write_signal(const Op& op) {
  const SignalMode mode = signal_mode_of(op, kernel_);
  const Term id = op.operands.empty() ? Term(op.immediates[2]) : term(op.operands[0]);
  const std::string pipe = pipe_name(op.pipe_immediate(0));
  const bool set = op.code() == OpCode::CrossSet;
  const bool a5 = kernel_.arch == Arch::A5;
  if (!a5 || mode < SignalMode::CubeVector) {
    if (set)
      return code_.line("ffts_cross_core_sync({}, getFFTSMsg({}, {}));", pipe, static_cast<int>(mode),
                        id.text);
    return code_.line("wait_flag_dev({}{});", a5 ? pipe + ", " : "", id.text);
  }
  const auto signal = [&](const Term& which) {
    code_.line("{}_intra_block({}, {});", set ? "set" : "wait", pipe, which.text);
  };
  signal(id);
  if (mode == SignalMode::CubeVector && program_.core == CoreKind::Cube &&
      vector_cores_per_block(kernel_) > 1)
    signal(id + kSecondVectorIds);
}

void ProgramWriter::write_grid_barrier(const Op& op) {
  if (automatic_)
    fail_at(op.location, "the library drops {} in auto mode, so the cores would not wait; use --emit cpp",
            op.info->name);
  const std::optional<CoreKind> only = only_core_kind_of(op);
  if (only && only != program_.core) return;
  const bool cube = program_.core == CoreKind::Cube;
  const bool mixed = kernel_.programs.size() > 1 && !only;
  code_.line("SYNCALL<SyncCoreType::{}>();", mixed ? "Mix" : cube ? "AICOnly" : "AIVOnly");
}

// set_ffts needs nothing: the entry sets the address that the launcher is given.
void ProgramWriter::write_cache_op(const Op& op) {
  if (op.info->name == "pto.fence.barrier_all") {
    if (!automatic_) code_.line("pipe_barrier(PIPE_ALL);");
    code_.line("dsb(DSB_DDR);");
  } else if (op.info->name == "pto.print") {
    code_.line("#if defined(_DEBUG)");
    code_.line("cce::printf({}, {});", as_string_literal(bytes_of_literal(*op.attributes.find("format"))),
               term(op.operands[0]).text);
    code_.line("#endif");
  } else if (op.info->name == "pto.cmo.cacheinvalid") {
    code_.line("dcci((__gm__ void*)({}), cache_line_t::{});",
               op.operands.empty() ? "0" : term(op.operands[0]).text,
               op.operands.empty() ? "ENTIRE_DATA_CACHE" : "SINGLE_CACHE_LINE");
  }
}

}  // namespace ptolab
