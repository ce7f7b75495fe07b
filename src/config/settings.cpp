#include "etcd_agent/config/settings.hpp"

#include <toml++/toml.h>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/units.hpp"

namespace etcd_agent::config {
namespace {

// toml++ recurses on each part of a dotted key; a file this small cannot exhaust the stack.
constexpr std::size_t largest_file = 32 * KiB;

class Flattener {
 public:
  Flattener(std::string_view toml, Path name) : lines_(split(toml, '\n')), name_(std::move(name)) {}

  Result<> add(const toml::table& table, const std::string& prefix) {
    for (const auto& [name, node] : table) {
      const std::string key = prefix + std::string(name.str());
      if (const auto* inner = node.as_table()) {
        constexpr int deepest = 8;
        if (std::ranges::count(key, '.') >= deepest) {
          return fail("{}: {}: no setting is nested this deeply", origin(node), key);
        }
        TRY(add(*inner, key + "."));
      } else {
        settings[key] = TRY(during(origin(node) + ": " + key, value_of(node)));
      }
    }
    return {};
  }

  Settings settings;

 private:
  [[nodiscard]] std::string origin(const toml::node& node) const {
    return fmt::format("{}:{}", name_, node.source().begin.line);
  }

  // As typed, because 24.10 and 24.1 are the same number. Columns count characters, not bytes.
  [[nodiscard]] std::string typed_text(const toml::node& node) const {
    const toml::source_region& region = node.source();
    std::string text;
    toml::source_index column = 0;
    for (const char byte : lines_.at(region.begin.line - 1)) {
      column += (byte & 0xC0) == 0x80 ? 0 : 1;
      if (column >= region.begin.column && column < region.end.column) {
        text += byte;
      }
    }
    return text;
  }

  [[nodiscard]] Result<Value> value_of(const toml::node& node) const {
    const auto make = [&](Value::Kind kind, std::string text) {
      return Value{.kind = kind, .text = std::move(text), .origin = origin(node)};
    };
    if (const auto* text = node.as_string()) {
      if (text->get().contains('\0')) {
        return fail("text cannot hold a NUL character");
      }
      return make(Value::Kind::text, text->get());
    }
    if (const auto* integer = node.as_integer()) {
      return make(Value::Kind::integer, std::to_string(integer->get()));
    }
    if (const auto* boolean = node.as_boolean()) {
      return make(Value::Kind::boolean, boolean->get() ? "true" : "false");
    }
    if (node.is_floating_point()) {
      return make(Value::Kind::decimal, typed_text(node));
    }
    if (!node.is_array()) {
      return fail("put quotes around {}", typed_text(node));
    }
    Value list = make(Value::Kind::list, "");
    for (const toml::node& item : *node.as_array()) {
      if (item.is_array() || item.is_table()) {
        return fail("a list holds only plain values");
      }
      list.items.push_back(TRY(value_of(item)).text);
    }
    return list;
  }

  std::vector<std::string_view> lines_;
  Path name_;
};

Result<std::vector<Path>> files_of(const Path& file) {
  std::vector<Path> files = TRY(list_directory(file.parent_path() / "config.d"));
  std::erase_if(files, [](const Path& path) {
    return lowercase(path.extension().native()) != ".toml" || path.filename().native().starts_with('.');
  });
  files.insert(files.begin(), file);
  return files;
}

void lay_over(Settings& settings, Settings later) {
  later.merge(settings);
  settings = std::move(later);
}

}  // namespace

Result<Settings> parse_settings(std::string_view toml, const Path& name) {
  if (toml.starts_with("\xFF\xFE") || toml.starts_with("\xFE\xFF")) {
    return fail("{}:1: the file is UTF-16. Save it as UTF-8", name);
  }
  if (toml.contains('\r') && !toml.contains('\n')) {
    return fail("{}:1: its lines end in CR alone. Save it with Unix or Windows line ends", name);
  }
  toml = without_bom(toml);
  try {
    Flattener flattener(toml, name);
    TRY(flattener.add(toml::parse(toml), ""));
    return std::move(flattener.settings);
  } catch (const toml::parse_error& error) {
    const std::size_t number = error.source().begin.line;
    const auto all = split(toml, '\n');
    const std::string_view line = number - 1 < all.size() ? all[number - 1] : "";
    const std::string_view key = line.contains('=') ? trim(line.substr(0, line.find('='))) : "";
    return fail("{}:{}: {}{}. {}", name, number, key.empty() ? "" : one_line(key) + ": ", error.description(),
                line.contains("\u00A0")
                    ? "The line has a no-break space, as text from a web page may. Type it again"
                    : "In TOML, text goes in straight double quotes, and true and false are lower case");
  }
}

Result<Settings> read_settings(const Path& file) {
  const auto files = TRY(files_of(file));
  Settings settings;
  for (const Path& path : files) {
    const std::string toml = TRY(read_file(path, largest_file));
    lay_over(settings, TRY(parse_settings(toml, path)));
  }
  return settings;
}

Settings salvage_settings(const Path& file) {
  Settings settings;
  for (const Path& path : files_of(file).value_or(std::vector{file})) {
    const std::string toml = read_file(path, largest_file).value_or("");
    std::string_view header;
    for (const std::string_view line : lines(without_bom(toml))) {
      if (trim(line).starts_with('[') && parse_settings(line, path)) {
        header = line;
      } else {
        lay_over(settings, parse_settings(fmt::format("{}\n{}", header, line), path).value_or(Settings()));
      }
    }
  }
  return settings;
}

}  // namespace etcd_agent::config
