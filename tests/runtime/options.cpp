#include <conjure/core/options.hpp>

#include "support/catch.hpp"

namespace test {

using conjure::Options;

TEST_CASE("flags are read as people type them") {
  const char* const argv[] = {"program", "-a",      "-1.5e-3", "--b=2", "-C",   "1D2", "-on",
                              "-file",   "a b.mtx", "-b",      "+3",    "-off", "No"};
  const Options options(static_cast<int>(std::size(argv)), argv);
  CHECK(options.real("-a") == -1.5e-3);
  CHECK(options.integer("-b") == 3);
  CHECK(options.integer("-c") == 100);
  CHECK(options.flag("-on"));
  CHECK_FALSE(options.flag("-off", true));
  CHECK(options.flag("-absent", true));
  CHECK(options.text("-file") == "a b.mtx");
  CHECK_FALSE(options.real("-absent"));
  CHECK(options.unused().empty());
}

TEST_CASE("a bad value is named") {
  const Options options("-n 1.5 -x 1e-3x -y nan -big 1e30 -kind cq -bare -on maybe");
  CHECK_THROWS_WITH(options.integer("-n"), says("-n needs a whole number"));
  CHECK_THROWS_WITH(options.integer("-big"), says("1e30"));
  CHECK_THROWS_WITH(options.real("-x"), says("'1e-3x'"));
  CHECK_THROWS_WITH(options.real("-y"), says("needs a number"));
  CHECK_THROWS_WITH(options.text("-bare"), says("-bare needs a value"));
  CHECK_THROWS_WITH(options.flag("-on"), says("true, false"));
  CHECK_THROWS_WITH(options.choice<int>("-kind", {{"cg", 0}, {"gmres", 1}}),
                    says("'cq'; the valid values are cg, gmres"));
}

TEST_CASE("a flag that nothing reads is reported with the nearest that was sought") {
  const Options options("stray -ksp_rtl 1 -rtol 2 -unrelated");
  CHECK_FALSE(options.real("-ksp_atol"));
  CHECK_FALSE(options.real("-ksp_rtol"));
  const auto unused = options.unused();
  REQUIRE(unused.size() == 4);
  CHECK(unused[0].value == "stray");
  CHECK(unused[1].nearest == "-ksp_rtol");
  CHECK(unused[2].nearest == "-ksp_rtol");
  CHECK(unused[3].nearest.empty());
}

TEST_CASE("prefixes keep two solvers apart, and defaults yield to the command line") {
  Options options("-p_ksp_rtol 1 -ksp_rtol 2");
  options.set_default("-ksp_rtol", "3");
  options.set_default("-ksp_atol", "4");
  CHECK(options.with_prefix("p_").real("-ksp_rtol") == 1);
  CHECK(options.real("-ksp_rtol") == 2);
  CHECK(options.real("-ksp_atol") == 4);
  CHECK(options.unused().empty());
}

}  // namespace test
