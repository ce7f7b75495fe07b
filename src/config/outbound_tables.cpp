#include "quoted_words.hpp"
#include "tables.hpp"

namespace etcd_agent::config {
namespace {

constexpr std::size_t most_hooks = 16;

bool is_http_url(std::string_view text) {
  const std::string lower = lowercase(text);
  return (lower.starts_with("http://") || lower.starts_with("https://")) && !lower.ends_with("://") &&
         !lower.contains(' ') && one_line(lower) == lower;
}

// Heat hands out a wait condition as a curl command with the token inside. It is read, never run.
Result<> read_curl_command(std::string_view line, Recipient& recipient) {
  if (has_open_quote(line)) {
    return fail("a quote is never closed");
  }
  const Strings given = quoted_words(line, "\\");  // a backslash only continues a line
  if (given.empty() || Path(given.front()).filename() != "curl") {
    return fail("it does not begin with curl");
  }
  for (std::size_t index = 1; index < given.size(); ++index) {
    const std::string& word = given[index];
    const std::string next = index + 1 < given.size() ? given[index + 1] : "";
    if ((word == "-H" || word == "--header") && next.contains(':')) {
      recipient.headers[next.substr(0, next.find(':'))] = trim(next.substr(next.find(':') + 1));
      ++index;
    } else if ((word == "-X" || word == "--request") && next == "POST") {
      ++index;
    } else if (word == "--cacert" && next.starts_with('/')) {
      recipient.trust.ca_file = given[++index];
    } else if (word == "-k" || word == "--insecure") {
      recipient.trust.verify = false;
    } else if (is_http_url(word) && recipient.url.empty()) {
      recipient.url = word;
    } else if (!contains(words("-i --include -s --silent -S -sS -f --fail"), word)) {
      return fail("word {} is not understood", index + 1);  // the word itself may be a secret
    }
  }
  if (recipient.url.empty()) {
    return fail("it has no URL");
  }
  return {};
}

// Gives how many of `command` and `url` are set.
int read_recipient(Reader& in, const std::string& table, Recipient& recipient) {
  in.read_command(table + "command", recipient.command);
  read_http_url(in, table + "url", recipient.url);
  in.read(table + "headers", recipient.headers);
  read_server_trust(in, table, recipient.trust);
  in.read(table + "timeout", recipient.timeout, 1ms);
  for (const auto& [name, value] : recipient.headers) {
    if (name.empty() || name.find_first_of(": ;") != name.npos || one_line(name + value) != name + value) {
      in.reject(table + "headers." + name, "a header is a name without spaces, and one line of text");
    }
  }
  if (in.has(table + "command") && recipient.command.empty()) {
    in.reject(table + "command", "names no program");
  }
  return static_cast<int>(in.has(table + "command")) + static_cast<int>(in.has(table + "url"));
}

void read_proxy(Reader& in, Proxy& proxy) {
  Strings exceptions;
  in.read("proxy.http", proxy.http);
  in.read("proxy.https", proxy.https);
  in.read("proxy.no_proxy", exceptions);
  proxy.no_proxy = join(exceptions, ",");
  proxy.configured = in.has("proxy.http") || in.has("proxy.https");
}

void read_ready(Reader& in, Config& config) {
  Ready ready;
  std::string curl;
  in.read("ready.heat", curl);
  if (in.has("ready.heat")) {
    if (const auto read = read_curl_command(curl, ready.recipient); !read) {
      in.reject("ready.heat", "must be a wait condition handle's curl_cli, but " + read.error().message);
    }
  }
  const int kinds = read_recipient(in, "ready.", ready.recipient) + static_cast<int>(in.has("ready.heat"));
  in.read("ready.retry_for", ready.retry_for);
  in.read("ready.fail_after", ready.fail_after, 1ms);
  if (kinds > 1) {
    in.reject(in.has("ready.url") ? "ready.url" : "ready.command", "set only one of heat, url and command");
  } else if (kinds == 1) {
    config.ready = std::move(ready);
  }
}

void read_hook(Reader& in, const std::string& table, Hook& hook) {
  if (read_recipient(in, table, hook.recipient) != 1) {
    in.reject(table + "command", "a hook needs either a command or a url");
  }
  in.read(table + "on", hook.states);
  constexpr std::string_view states = "stopped waiting starting stopping running degraded maintenance failed";
  for (std::string& state : hook.states) {
    state = lowercase(trim(state));
    if (!contains(words(states), state)) {
      in.reject(table + "on", fmt::format("\"{}\" is no state. Choose from: {}", state,
                                          replace_all(std::string(states), " ", ", ")));
    }
  }
}

void read_hooks(Reader& in, Config& config) {
  std::map<std::string, std::string> unnamed;
  for (const auto& [key, value] : config.settings) {
    const auto parts = split(key, '.');
    if (parts.front() != "hooks" || parts.size() < 2) {
      continue;
    }
    const std::string name(parts[1]);
    if (parts.size() == 2) {
      in.reject(key, "each hook is a table with a name of your choice, such as [hooks.notify]");
      in.read("hooks", unnamed);  // so that it is not reported twice
    } else if (!config.hooks.contains(name)) {
      read_hook(in, "hooks." + name + ".", config.hooks[name]);
      if (config.hooks.size() == most_hooks + 1) {
        in.reject(key, fmt::format("there may be at most {} hooks", most_hooks));
      }
    }
  }
}

}  // namespace

std::map<std::string, std::string> Proxy::variables() const {
  std::map<std::string, std::string> all;
  if (configured) {
    all = {{"http_proxy", http}, {"HTTP_PROXY", http}, {"https_proxy", https}, {"HTTPS_PROXY", https}};
  }
  if (configured || !no_proxy.empty()) {
    all["no_proxy"] = all["NO_PROXY"] = no_proxy;
  }
  return all;
}

void read_http_url(Reader& in, const std::string& key, std::string& url) {
  in.read(key, url);
  url = std::string(trim(url));
  if (in.has(key) && !is_http_url(url)) {
    in.reject(key, "must be a URL that begins with http:// or https://");  // it may hold a secret
  }
}

void read_server_trust(Reader& in, const std::string& table, ServerTrust& trust) {
  in.read(table + "ca_file", trust.ca_file);
  in.read(table + "verify", trust.verify);
}

void read_outbound(Reader& in, Config& config) {
  read_proxy(in, config.proxy);
  read_ready(in, config);
  read_hooks(in, config);
}

}  // namespace etcd_agent::config
