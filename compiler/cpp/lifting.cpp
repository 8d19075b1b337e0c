#include "compiler/cpp/lifting.h"

#include <nlohmann/json.hpp>

namespace ptolab {
namespace {

// CBOR, because source text need not be UTF-8.
using Json = nlohmann::json;

std::string bytes_of(const Json& value) {
  std::string bytes;
  Json::to_cbor(value, bytes);
  return bytes;
}

template <class Read>
auto decode(std::string_view bytes, Read&& read) try {
  return read(Json::from_cbor(bytes));
} catch (const std::exception& error) {
  fail("a record of {} is damaged: {}", kLifterName, error.what());
}

/// Each origin is written once, after that of its caller.
class OriginWriter {
 public:
  Json write(Location where) {
    if (where.origin != nullptr && !numbers_.contains(where.origin)) {
      const Origin& origin = *where.origin;
      Json row = Json::array({origin.file, origin.source_line, origin.function, write(origin.caller)});
      rows.push_back(std::move(row));
      numbers_[where.origin] = rows.size();
    }
    return Json::array({where.line, where.column, numbers_[where.origin]});
  }
  Json write(const std::optional<InputError>& error) {
    return error ? Json::array({error->what(), write(error->location)}) : Json();
  }

  Json rows = Json::array();

 private:
  std::map<const Origin*, size_t> numbers_;
};

class OriginReader {
 public:
  explicit OriginReader(const Json& rows) {
    for (const Json& row : rows)
      origins_.push_back(lasting({row.at(0), row.at(1), row.at(2), location(row.at(3))}));
  }

  Location location(const Json& row) const { return {row.at(0), row.at(1), origins_.at(row.at(2))}; }
  std::optional<InputError> error(const Json& row) const {
    if (row.is_null()) return std::nullopt;
    return InputError(row.at(0), location(row.at(1)));
  }

 private:
  std::vector<const Origin*> origins_{nullptr};
};

}  // namespace

std::string encoded(const LiftRequest& request) {
  Json files = Json::array();
  for (const auto& [path, text] : request.files) files.push_back(Json::array({path, text}));
  return bytes_of(Json::array({files, request.arch, request.settings.include_folders,
                               request.settings.definitions, request.entry, request.every_kernel,
                               request.most_nesting, request.most_bytes, request.most_text_bytes}));
}

LiftRequest decode_request(std::string_view bytes) {
  return decode(bytes, [](const Json& row) {
    LiftRequest request{{},        row.at(1), {row.at(2), row.at(3)}, row.at(4), row.at(5), row.at(6),
                        row.at(7), row.at(8)};
    for (const Json& file : row.at(0)) request.files.push_back({file.at(0), file.at(1)});
    return request;
  });
}

std::string encoded(const LiftAnswer& answer) {
  OriginWriter origins;
  Json kernels = Json::array();
  for (const auto& [entry, refusal, text, places] : answer.kernels) {
    Json lines = Json::array();
    for (const Location where : places) lines.push_back(origins.write(where));
    Json words = Json::array();
    for (const auto& [word, is_record, dimension] : entry.words)
      words.push_back(Json::array({word, is_record, dimension.value_or(-1)}));
    kernels.push_back(Json::array({entry.name, entry.form, entry.automatic, entry.sync_parameter.value_or(-1),
                                   origins.write(refusal), text, lines, words, entry.cube_file}));
  }
  const Json refusal = origins.write(answer.refusal);
  return bytes_of(Json::array({origins.rows, refusal, answer.refused_by_clang, kernels, answer.files_read}));
}

LiftAnswer decode_answer(std::string_view bytes) {
  return decode(bytes, [](const Json& all) {
    const OriginReader origins(all.at(0));
    LiftAnswer answer{origins.error(all.at(1)), all.at(2), {}, all.at(4)};
    for (const Json& row : all.at(3)) {
      LiftedKernel kernel{{row.at(0), row.at(1), row.at(2)}, origins.error(row.at(4)), row.at(5)};
      if (row.at(3) >= 0) kernel.entry.sync_parameter = row.at(3).get<int>();
      for (const Json& place : row.at(6)) kernel.places.push_back(origins.location(place));
      for (const Json& word : row.at(7)) {
        kernel.entry.words.push_back({word.at(0), word.at(1)});
        if (word.at(2) >= 0) kernel.entry.words.back().dimension = word.at(2).get<int>();
      }
      kernel.entry.cube_file = row.at(8);
      answer.kernels.push_back(std::move(kernel));
    }
    return answer;
  });
}

}  // namespace ptolab
