// Instructions that something sees, or changes, on their way to the timing model.
#pragma once

#include "sim/instruction.h"

namespace ptolab {

inline bool touches_global(const Instruction& instruction) {
  return instruction.kind == InstructionKind::Work && instruction.work.global_use != GlobalUse::None;
}

/// `map` takes each instruction, and points to what runs in its place. That must last until its next call.
template <class Map>
std::unique_ptr<InstructionStream> mapped_stream(std::unique_ptr<InstructionStream> stream, Map map) {
  struct Mapped final : InstructionStream {
    Mapped(std::unique_ptr<InstructionStream> given, Map own)
        : inner(std::move(given)), change(std::move(own)) {}
    const Instruction* next() override {
      const Instruction* instruction = inner->next();
      return instruction == nullptr ? nullptr : change(*instruction);
    }

    std::unique_ptr<InstructionStream> inner;
    Map change;
  };
  return std::make_unique<Mapped>(std::move(stream), std::move(map));
}

/// `make_map` gives each core of each block a map of its own.
template <class MakeMap>
std::unique_ptr<Launch> mapped_launch(std::unique_ptr<Launch> launch, MakeMap make_map) {
  struct Mapped final : Launch {
    Mapped(std::unique_ptr<Launch> given, MakeMap own) : inner(std::move(given)), make(std::move(own)) {}
    LaunchShape shape() const override { return inner->shape(); }
    std::unique_ptr<InstructionStream> start(CoreId core) override {
      return mapped_stream(inner->start(core), make());
    }

    std::unique_ptr<Launch> inner;
    MakeMap make;
  };
  return std::make_unique<Mapped>(std::move(launch), std::move(make_map));
}

}  // namespace ptolab
