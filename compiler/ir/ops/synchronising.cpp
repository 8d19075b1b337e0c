// Flags, barriers, signals between cores, and FIFOs.
#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/token_rules.h"

namespace ptolab::ops {
namespace {

std::vector<AttributeDef> fifo_settings(std::string_view id) {
  return {integer(id),
          integer("dir_mask"),
          integer("slot_size"),
          integer("slot_num"),
          integer("local_slot_num"),
          flag("nosplit"),
          text("acc_push_epilogue")};
}

/// The form of a flag or barrier that names a pipe from `kFirst` on.
template <int64_t kFirst = kFirstFurtherPipe>
OpDef on_other_pipes(OpDef def) {
  def.code = OpCode::Unrunnable;
  def.form = "other pipes";
  def.is_form = [](const Op& op, const Function&) {
    return std::max(op.immediates[0], op.immediates[1]) >= kFirst;
  };
  return def;
}

}  // namespace

Family synchronising_ops() {
  using enum OpCode;
  const OpDef set = op("pto.set_flag", SetFlag, "[ pipe , pipe , event ] {}");
  const OpDef wait = op("pto.wait_flag", WaitFlag, "[ pipe , pipe , event ] {}");
  const OpDef set_dynamic = op("pto.set_flag_dyn", SetFlag, "[ pipe , pipe , % ] {}", "i");
  const OpDef wait_dynamic = op("pto.wait_flag_dyn", WaitFlag, "[ pipe , pipe , % ] {}", "i");
  const OpDef barrier = op("pto.barrier", Barrier, "pipe {}");
  constexpr auto kAll = static_cast<int64_t>(Pipe::All);
  const std::vector<AttributeDef> use{integer("id"), integer("split")};
  return {
      set,
      on_other_pipes(set),
      wait,
      on_other_pipes(wait),
      set_dynamic,
      on_other_pipes<kAll>(set_dynamic),
      wait_dynamic,
      on_other_pipes<kAll>(wait_dynamic),
      op("pto.declare_eventid_array", Dissolved, "{} -> r"),
      op("pto.eventid_array_get", Dissolved, "% [ % ] {} : t0 =index"),
      op("pto.eventid_array_set", Dissolved, "% [ % ] , % {} : t0"),
      op("pto.get_buf", GetBuffer),
      op("pto.rls_buf", ReleaseBuffer),
      op("pto.get_buf_dyn", GetBuffer, "", "i"),
      op("pto.rls_buf_dyn", ReleaseBuffer, "", "i"),
      op("pto.tsync", Unrunnable),
      op("pto.record_event", SetFlag, "[ class , class , event ] {}"),
      op("pto.wait_event", WaitFlag, "[ class , class , event ] {}"),
      barrier,
      on_other_pipes(barrier),
      op("pto.barrier_sync", Barrier, "[ class ] {}"),
      op("pto.sync.set", CrossSet, "", "", {integer("ffts_mode")}),
      op("pto.sync.wait", CrossWait, "", "", {integer("ffts_mode")}),
      op("pto.set_cross_block", CrossSet, "", "", {integer("ffts_mode")}),
      op("pto.wait_cross_block", CrossWait, "", "", {integer("ffts_mode")}),
      op("pto.set_intra_block", CrossSet),
      op("pto.wait_intra_block", CrossWait),
      op("pto.syncall", GridBarrier, "", "",
         {inert(choice("mode", {"hard", "soft"})), choice("core_type", {"aiv_only", "aic_only", "mix"})}),
      // None takes time. The checker follows what the last two do to the scalar cache.
      op("pto.set_ffts", NoEffect, "% : t0", "p"),
      op("pto.cmo.cacheinvalid", NoEffect, "", "", {inert(text("scope"))}),
      op("pto.fence.barrier_all", NoEffect, "", "", {inert(text("scope"))}),

      op("pto.reserve_buffer", ReserveBuffer, "{} -> r", "",
         {text("name"), integer("size"), choice("location", {"vec", "mat"}), inert(flag("auto")),
          integer("base")}),
      op("pto.import_reserved_buffer", ImportBuffer, "{} -> r", "", {text("name"), text("peer_func")}),
      op("pto.aic_initialize_pipe", InitializeFifo, "", "", fifo_settings("id")),
      op("pto.aiv_initialize_pipe", InitializeFifo, "", "", fifo_settings("id")),
      op("pto.set_quant_scalar", SetQuantisation, "( % : t0 ) {} {}", "f", {integer("id")}),
      op("pto.set_quant_vector", SetQuantisation, "( % : t0 ) {} {}", "t", {integer("id")}),
      op("pto.talloc_to_aiv", Claim, "{} {} -> r", "", use),
      op("pto.talloc_to_aic", Claim, "{} {} -> r", "", use),
      op("pto.tpush_to_aiv", Push, "( % : t0 ) {} {}", "", use),
      op("pto.tpush_to_aic", Push, "( % : t0 ) {} half? {}", "", use),
      op("pto.tpop_from_aic", Pop, "shape? {} half? {} -> r", "i*", use),
      op("pto.tpop_from_aiv", Pop, "shape? {} {} -> r", "i*", use),
      op("pto.tfree_from_aic", Free, "entry? {} {}", "", use),
      op("pto.tfree_from_aiv", Free, "entry? {} {}", "", use),

      op("pto.initialize_l2l_pipe", LoweredFifo, "{} ( typed* ) {} -> r", "i*", fifo_settings("flag_base")),
      op("pto.initialize_l2g2l_pipe", LoweredFifo, "{} ( typed* ) {} -> r", "", fifo_settings("flag_base")),
      op("pto.declare_global", DeclareView, "{} -> r"),
      op("pto.talloc", LoweredFifo, "( % , % : t0 , t1 ) {} {}", "vq", {integer("split")}),
      op("pto.tpush", LoweredFifo, "( % , % : t0 , t1 ) {} half? {}", "", {integer("split")}),
      op("pto.tpop", LoweredFifo, "( % , % : t0 , t1 ) {} half? {}", "", {integer("split")}),
      op("pto.tfree", LoweredFifo, "entry? {} {}", "", {integer("split")}),
  };
}

}  // namespace ptolab::ops
