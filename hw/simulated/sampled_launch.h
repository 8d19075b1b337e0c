#pragma once

#include "sim/instruction.h"

namespace ptolab {

struct LaunchSample {
  int blocks = 1;
  int64_t most_instructions = 0;  ///< Of all blocks together, on each kind of core.
  bool is_partial = false;
  bool was_cut = false;  ///< Some core has been stopped short.
  int64_t instructions = 0;
};

/// The first blocks of a launch, each cut off after its share of the instructions.
class SampledLaunch final : public Launch {
 public:
  SampledLaunch(std::unique_ptr<Launch> whole, LaunchSample& sample)
      : whole_(std::move(whole)), sample_(sample) {}

  LaunchShape shape() const override {
    LaunchShape shape = whole_->shape();
    shape.blocks = sample_.blocks;
    return shape;
  }

  std::unique_ptr<InstructionStream> start(CoreId core) override {
    return std::make_unique<Stream>(whole_->start(core), sample_);
  }

 private:
  class Stream final : public InstructionStream {
   public:
    Stream(std::unique_ptr<InstructionStream> whole, LaunchSample& sample)
        : whole_(std::move(whole)), sample_(sample), left_(sample.most_instructions / sample.blocks) {}

    const Instruction* next() override {
      if (left_ == 0) {
        sample_.is_partial = sample_.was_cut = true;
        return nullptr;
      }
      const Instruction* instruction = whole_->next();
      // Plans differ in their loads and flags, but the rest is the same work in all.
      if (instruction != nullptr && instruction->kind == InstructionKind::Work &&
          instruction->pipe != Pipe::MTE2) {
        --left_;
        ++sample_.instructions;
      }
      return instruction;
    }

   private:
    std::unique_ptr<InstructionStream> whole_;
    LaunchSample& sample_;
    int64_t left_;
  };

  std::unique_ptr<Launch> whole_;
  LaunchSample& sample_;
};

}  // namespace ptolab
