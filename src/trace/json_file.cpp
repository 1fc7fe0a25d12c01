#include "trace/json_file.h"

#include "trace/error.h"
#include "trace/limits.h"

namespace tallymem::trace {
namespace {

using nlohmann::json;

/// Goes through the text and keeps nothing, since a value takes many times its text once it has been parsed.
class Vetting final : public json::json_sax_t {
 public:
  explicit Vetting(std::string_view name) : name_(name) {}

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(std::int64_t /*value*/) override { return count(); }
  bool number_unsigned(std::uint64_t /*value*/) override { return count(); }
  bool string(std::string& /*value*/) override { return count(); }
  bool binary(json::binary_t& /*value*/) override { return count(); }
  bool key(std::string& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  /// The library would cast it to whichever integer is asked for.
  bool number_float(double value, const std::string& /*text*/) override {
    has_wild_number_ |= value < 0 || value > std::numeric_limits<int>::max();
    return count();
  }

  /// The parse that follows stops at the same place, and says why.
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const json::exception& /*error*/) override {
    return false;
  }

  [[nodiscard]] bool has_wild_number() const { return has_wild_number_; }

 private:
  bool count() {
    if (++values_ > limits::json_values) throw BeyondLimit(name_, fmt::format("{} values", limits::json_values));
    return true;
  }
  bool enter() {
    if (++depth_ > limits::json_depth) throw BeyondLimit(name_, fmt::format("{} levels", limits::json_depth));
    return count();
  }
  bool leave() {
    --depth_;
    return true;
  }

  std::string_view name_;
  std::size_t values_ = 0;
  std::size_t depth_ = 0;
  bool has_wild_number_ = false;
};

/// JSON has no zero byte, and a sparse file has little else.
std::string text_before_zero(const InputFile& file, std::uint64_t size) {
  std::string text;
  char room[16 << 10];
  for (bool has_more = true; has_more && text.size() < size;) {
    const std::string_view piece(room, file.read(text.size(), room));
    text += piece;
    has_more = !piece.empty() && piece.find('\0') == std::string_view::npos;
  }
  return text;
}

}  // namespace

json read_json(const InputFile& file, std::uint64_t max_bytes, std::string_view name) {
  const std::uint64_t size = file.size();
  if (size > max_bytes) throw BeyondLimit(name, fmt::format("{} MiB", max_bytes >> 20));
  const std::string text = text_before_zero(file, size);
  Vetting vetting(name);
  json::sax_parse(text, &vetting, json::input_format_t::json, true, true);
  return vetting.has_wild_number() ? json() : json::parse(text, nullptr, true, true);
}

}  // namespace tallymem::trace
