#include "quoted_words.hpp"

#include <utility>

namespace etcd_agent::config {
namespace {

// Gives the quote that is open at the end, or 0.
char split_into_words(std::string_view line, std::string_view more_blanks, Strings& found) {
  bool inside_word = false;
  char quote = 0;
  for (const char letter : line) {
    if (quote == 0 && (std::string_view(" \t\r\n").contains(letter) || more_blanks.contains(letter))) {
      inside_word = false;
      continue;
    }
    if (!std::exchange(inside_word, true)) {
      found.emplace_back();
    }
    if (letter == quote) {
      quote = 0;
    } else if (quote == 0 && (letter == '\'' || letter == '"')) {
      quote = letter;
    } else {
      found.back() += letter;
    }
  }
  return quote;
}

}  // namespace

Strings quoted_words(std::string_view line, std::string_view more_blanks) {
  Strings found;
  split_into_words(line, more_blanks, found);
  return found;
}

bool has_open_quote(std::string_view line) {
  Strings ignored;
  return split_into_words(line, "", ignored) != 0;
}

}  // namespace etcd_agent::config
