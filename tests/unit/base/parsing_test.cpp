#include "etcd_agent/base/text.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/base/url.hpp"
#include "etcd_agent/base/version.hpp"
#include "scratch.hpp"

namespace etcd_agent {

using testing::HasSubstr;

TEST(Units, AreReadAsPeopleWriteThem) {
  EXPECT_EQ(parse_duration("1h30m").value(), 90min);
  EXPECT_EQ(parse_duration(" 1.5 Seconds ").value(), 1500ms);
  EXPECT_EQ(parse_size("4 gib").value(), 4 * GiB);
  EXPECT_EQ(parse_size("500MB").value(), 500'000'000);
  EXPECT_EQ(parse_size("1024").value(), KiB);
  for (const char* wrong : {"", "5", "-1s", "s", "infs", "1e9s", "99999999 weeks"}) {
    EXPECT_FALSE(parse_duration(wrong)) << wrong;
  }
}

TEST(Units, AreWrittenShortly) {
  EXPECT_EQ(format_duration(1500ms), "1.5s");
  EXPECT_EQ(format_duration(90s), "1m 30s");
  EXPECT_EQ(format_duration(48h), "2d");
  EXPECT_EQ(format_size(1536 * KiB), "1.5 MiB");
}

TEST(Time, EverySpellingOfAMomentAgrees) {
  ::setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  ::tzset();
  const WallTime present(1798902245s);
  ASSERT_EQ(format_time(present), "2027-01-02T15:04:05Z");
  for (const char* text : {"2027-01-02T15:04:05Z", "2027-01-02t15:04:05z", "2027-01-02 16:04:05", "16:04:05",
                           "2027/1/2 15:04:05 UTC", "2027-01-02T10:04:05.000-05:00",
                           "2027-01-02 15:04:05+00:00", "@1798902245", "0s ago"}) {
    EXPECT_EQ(parse_time(text, present).value_or(WallTime()), present) << text;
  }
  EXPECT_EQ(format_time(parse_time("2999-01-01T00:00:00Z", present).value()), "2999-01-01T00:00:00Z");
  EXPECT_EQ(parse_time("10 minutes ago", present).value(), present - 10min);
  EXPECT_THAT(error_of(parse_time("2026-10-25 02:30", present)), HasSubstr("came twice"));
  EXPECT_THAT(error_of(parse_time("2027-02-30 12:00", present)), HasSubstr("not on the calendar"));
  EXPECT_THAT(error_of(parse_time("01/02/27 12:00", present)), HasSubstr("is not a time"));
  EXPECT_THAT(error_of(parse_time("12:00 pm", present)), HasSubstr("is not a time"));
  EXPECT_TRUE(parse_window("16:00 - 02:00")->contains(present));
  EXPECT_FALSE(parse_window("02:00-16:00")->contains(present));
}

TEST(Url, HasOneSpelling) {
  EXPECT_EQ(parse_url("HTTPS://[2001:DB8:0::1]:2379/")->text(), "https://[2001:db8::1]:2379");
  EXPECT_EQ(parse_url("http://[127.0.0.1]:2379")->text(), "http://127.0.0.1:2379");
  EXPECT_FALSE(parse_url("http://127.example:2379")->is_loopback());
  for (const char* wrong :
       {"127.0.0.1:2379", "http://host", "http://::1:2379", "http://a b:1", "http://a:70000"}) {
    EXPECT_FALSE(parse_url(wrong)) << wrong;
  }
}

TEST(Version, ComparesByNumber) {
  EXPECT_LT(parse_version("3.5.9").value(), parse_version("v3.5.10-rc.1").value());
  EXPECT_FALSE(parse_version("3"));
}

TEST(Text, SuggestsOnlyNearWords) {
  const Strings keys{"client_urls", "peer_urls"};
  EXPECT_EQ(closest("Client-URL", keys), "client_urls");
  EXPECT_EQ(closest("colour", keys), std::nullopt);
  EXPECT_EQ(one_line("a\nb\x1b"), "a\\nb\\x1b");
}

}  // namespace etcd_agent
