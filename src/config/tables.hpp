// One function for each group of tables. They run in this order, so each may look at the earlier ones.
#pragma once

#include "reader.hpp"

namespace etcd_agent::config {

void read_instance(Reader& in, Config& config);
void read_etcd(Reader& in, Config& config);
void read_host(Reader& in, Config& config);
void read_tls(Reader& in, Config& config);
void read_outbound(Reader& in, Config& config);
void read_http(Reader& in, Config& config);
void read_supervision(Reader& in, Config& config);
void read_backup(Reader& in, Config& config);
void read_integrity(Reader& in, Config& config);
void read_offsite(Reader& in, Config& config);
void read_upkeep(Reader& in, Config& config);

// From --instance. It is kept among the settings, so that the accepted copy has it.
inline constexpr std::string_view instance_key = "instance";

void read_cluster(Reader& in, Config& config);
void fit_urls_to_cluster(Reader& in, Config& config);
void read_site(Reader& in, Site& site);
void read_issuing(Reader& in, Issuing& issuing);
void read_http_url(Reader& in, const std::string& key, std::string& url);
void read_server_trust(Reader& in, const std::string& table, ServerTrust& trust);
void reject_on_volume(Reader& in, const Config& config, const std::string& key, const Path& path);

}  // namespace etcd_agent::config
