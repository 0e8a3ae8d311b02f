// The direct solver's matching and ordering, against searches of all possibilities and a plain elimination.
#include <conjure/matrix/direct/direct_solver.hpp>
#include <set>

#include "support/catch.hpp"
#include "support/reference.hpp"

namespace test {
namespace {

using conjure::detail::FactorCounts, conjure::detail::HostArray, conjure::detail::HostCsr,
    conjure::detail::Local;

HostCsr host_csr(const conjure::Coo<>& given) {
  const conjure::Coo<> a = tidy(given);
  HostCsr csr;
  for (std::size_t k = 0; csr.rows() < a.rows; csr.end_row()) {
    for (; k < a.values.size() && a.row_indices[k] == csr.rows(); ++k)
      csr.add(static_cast<Local>(a.column_indices[k]), a.values[k]);
  }
  return csr;
}

HostArray<Local> in_place(Index n) {
  HostArray<Local> all(n, 0);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

double product_of_diagonal(const HostCsr& a, const HostArray<Local>& row_at) {
  double product = 1;
  for (Local j = 0; j < a.rows(); ++j) {
    double entry = 0;
    a.each(row_at[j], [&](Local column, double value) { entry += column == j ? value : 0; });
    product *= std::abs(entry);
  }
  return product;
}

double entries_of_factor(const HostCsr& a, const HostArray<Local>& order) {
  HostArray<std::set<Local>> links(a.rows(), {});
  const auto join = [&](Local i, Local j) {
    if (i != j && links[i].insert(j).second) links[j].insert(i);
  };
  for (Local i = 0; i < a.rows(); ++i) a.each(i, [&](Local j, double /*value*/) { join(i, j); });
  double entries = 0;
  for (const Local pivot : order) {
    entries += 1 + static_cast<double>(links[pivot].size());
    for (const Local i : links[pivot]) {
      links[i].erase(pivot);
      for (const Local j : links[pivot]) join(i, j);
    }
  }
  return entries;
}

conjure::detail::EliminationOrder order_of(const HostCsr& a, double most_entries = 1e30) {
  return conjure::detail::MinimumDegree(a, in_place(a.rows())).finish([&](const FactorCounts& counts) {
    return counts.entries > most_entries;
  });
}

}  // namespace

TEST_CASE("no permutation has a larger product than the matching, whose scaling bounds all entries") {
  for (int seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Index n = 1 + random.below(6);
    conjure::Coo<> drawn = random.scattered<double>(n, n, [&](Index /*row*/) { return 1 + random.below(5); });
    for (double& value : drawn.values) value = seed % 3 == 0 ? 1 : value * std::pow(10.0, random.below(9));
    const HostCsr a = host_csr(drawn);
    double best = 0;
    HostArray<Local> rows = in_place(n);
    do {
      best = std::max(best, product_of_diagonal(a, rows));
    } while (std::next_permutation(rows.begin(), rows.end()));

    const conjure::detail::Matching found = conjure::detail::Matcher(a).finish();
    REQUIRE((found.unmatched >= 0) == (best == 0));
    if (best == 0) continue;
    CHECK(product_of_diagonal(a, found.row_at) >= best * (1 - 1e-7));
    const HostCsr scaled = rearranged(a, found, in_place(n));
    for (const double entry : scaled.value) CHECK(std::abs(entry) <= 2.001);
    for (const double entry : scaled.diagonal()) CHECK(std::abs(entry) >= 0.499);
  }
}

TEST_CASE("minimum degree orders every row once, and bounds the factor's entries closely") {
  for (int seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Index n = random.below(200);
    const HostCsr a = host_csr(seed % 2 == 0 ? grid<double>(2 + n % 17, 1 + n / 17, 1)
                                             : random.scattered<double>(n, n, [&](Index i) {
                                                 return i == 7 ? 3 * n : random.below(3);
                                               }));
    const auto [order, counts] = order_of(a);
    REQUIRE(std::ranges::is_permutation(order, in_place(a.rows())));
    const double entries = entries_of_factor(a, order);
    CHECK(entries <= counts.entries);
    CHECK(counts.entries <= 1.2 * entries + static_cast<double>(n));
  }
}

TEST_CASE("minimum degree fills a grid far less than its band, and gives up at a limit") {
  const HostCsr a = host_csr(grid<double>(100, 100, 1));
  const double entries = order_of(a).counts.entries;
  CHECK(entries < 0.25 * 100 * 100 * 100);
  const auto [order, bound] = order_of(a, entries / 2);
  CHECK(order.empty());
  CHECK(bound.entries > entries / 2);
  CHECK(bound.entries <= entries);
}

TEST_CASE("symmetry on the host allows for entries that only one triangle stores") {
  conjure::Coo<> a = grid<double>(3, 3, 1);
  a.add(0, 8, 0);
  a.add(7, 0, 0);
  CHECK(is_symmetric(host_csr(a), 1e-15));
  const auto [i, j] = GENERATE(std::pair(0, 8), std::pair(7, 0), std::pair(1, 0), std::pair(8, 1));
  a.add(i, j, 1e-9);
  CHECK(!is_symmetric(host_csr(a), 1e-15));
}

}  // namespace test
