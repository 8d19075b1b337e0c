#include "hw/toolchain/entry_call.h"

#include <algorithm>

#include "compiler/emit/code.h"
#include "compiler/ir/across_cores.h"

namespace ptolab {
namespace {

/// The runtimes of the two architectures name these fields differently.
constexpr std::string_view kSetPlace = R"(template <class ptolab_context>
static AICORE inline auto ptolab_set_place(__gm__ ptolab_context* ptolab_local, int) -> decltype(void(ptolab_local->s_block_idx)) {
  ptolab_local->s_block_idx = get_block_idx();
  ptolab_local->s_block_num = get_block_num();
}
template <class ptolab_context>
static AICORE inline void ptolab_set_place(__gm__ ptolab_context* ptolab_local, long) {
  ptolab_local->block_idx = get_block_idx();
  ptolab_local->block_num = get_block_num();
}
)";

int word_count(const CppEntry& entry) {
  int count = 1;
  for (const RuntimeWord& word : entry.words) count = std::max(count, word.word + 1);
  return count;
}

/// For each word that is read as a tensor's record, the number of that record.
std::map<int, size_t> records_of(const CppEntry& entry) {
  std::map<int, size_t> records;
  for (const RuntimeWord& word : entry.words)
    if (word.is_record || word.dimension) records.emplace(word.word, records.size());
  return records;
}

EntryCall runtime_call(const CppEntry& entry, const UserSources& sources,
                       const std::vector<std::string>& words, std::string_view task) {
  if (entry.words.size() != words.size()) throw InternalError("a parameter of kernel_entry has no word");
  const std::map<int, size_t> records = records_of(entry);
  const bool has_contexts = sources.mentions("struct LocalContext");
  Code types, code(1);
  types.line("struct ptolab_task {{");
  if (!records.empty())
    types.line("{} ptolab_records[{}];", sources.mentions("ChipTensor") ? "ChipTensor" : "Tensor",
               records.size());
  types.line("int64_t ptolab_args[{}{}];", word_count(entry),
             has_contexts ? " + SPMD_GLOBAL_CONTEXT_INDEX" : "");
  if (has_contexts) {
    types.line("LocalContext ptolab_local;");
    types.line("GlobalContext ptolab_global;");
  }
  types.line("}};");
  types.line("static_assert(sizeof(ptolab_task) <= {}, \"the runtime's records are too large\");",
             task_bytes(entry));
  if (has_contexts) types.append(kSetPlace);

  code.line("__gm__ ptolab_task* ptolab_own = (__gm__ ptolab_task*)({});", task);
  const auto set_word = [&](const auto& index, const std::string& value) {
    code.line("ptolab_own->ptolab_args[{}] = (int64_t){};", index, value);
  };
  for (const auto& [word, record] : records) {
    set_word(word, fmt::format("&ptolab_own->ptolab_records[{}]", record));
    code.line("ptolab_own->ptolab_records[{}].start_offset = 0;", record);
  }
  for (size_t i = 0; i < words.size(); ++i) {
    const auto& [word, is_record, dimension] = entry.words[i];
    if (is_record || dimension)
      code.line("ptolab_own->ptolab_records[{}].{} = {};", records.at(word),
                dimension ? fmt::format("shapes[{}]", *dimension) : "buffer.addr", words[i]);
    else if (!records.contains(word))
      set_word(word, words[i]);
  }
  if (has_contexts) {
    code.line("ptolab_set_place(&ptolab_own->ptolab_local, 0);");
    code.line("ptolab_own->ptolab_global.sub_block_id = get_subblockid();");
    set_word("SPMD_LOCAL_CONTEXT_INDEX", "&ptolab_own->ptolab_local");
    set_word("SPMD_GLOBAL_CONTEXT_INDEX", "&ptolab_own->ptolab_global");
  }
  code.line("{}(ptolab_own->ptolab_args);", entry.name);
  return {types.text(), code.text()};
}

}  // namespace

std::string word_definition(std::string_view qualifier) {
  return fmt::format(R"(struct ptolab_word {{
  uint64_t ptolab_bits;
  template <class ptolab_type>
  {}{}operator ptolab_type() const {{
    static_assert(sizeof(ptolab_type) <= sizeof ptolab_bits, "a parameter is larger than a word");
    ptolab_type ptolab_value;
    __builtin_memcpy(&ptolab_value, &ptolab_bits, sizeof ptolab_value);
    return ptolab_value;
  }}
}};
)",
                     qualifier, qualifier.empty() ? "" : " ");
}

std::string as_arguments(const std::vector<std::string>& words) {
  std::vector<std::string> arguments;
  for (const std::string& word : words) arguments.push_back(fmt::format("ptolab_word{{{}}}", word));
  return comma_list(arguments);
}

int64_t task_bytes(const CppEntry& entry) {
  // Twice what the runtime's headers need. No two cores may write to one line of the scalar cache.
  constexpr int64_t kFixedBytes = 1024, kRecordBytes = 256, kWordsInStep = 32;
  if (entry.form != EntryForm::Runtime) return 0;
  return kFixedBytes + kRecordBytes * (std::ssize(records_of(entry)) + word_count(entry) / kWordsInStep + 1);
}

EntryCall entry_call(const Kernel& kernel, const CppEntry& entry, const UserSources& sources,
                     std::vector<std::string> words, std::string_view task) {
  if (entry.form == EntryForm::Runtime) return runtime_call(entry, sources, words, task);
  for (size_t i = 0; i < words.size(); ++i)
    if (const auto bound = launch_parameter(kernel.parameters[i].name, kernel.parameters[i].type))
      words[i] = fmt::format("(uint64_t){}", kLaunchParameterCalls[*bound]);
  return {word_definition("AICORE"), fmt::format("  {}({});\n", entry.name, as_arguments(words))};
}

}  // namespace ptolab
