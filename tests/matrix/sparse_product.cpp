#include <conjure/matrix/algebra/block_product.hpp>
#include <conjure/matrix/algebra/ordering.hpp>
#include <conjure/matrix/algebra/transpose.hpp>

#include "support/elliptic.hpp"
#include "support/suite.hpp"

namespace test {
namespace {

using PlainRows = conjure::detail::CsrData<Real>;
using LooseRows = conjure::detail::LooseRows<Real>;

PlainRows plain_rows_of(const Space& space, const Coo& a) {
  return conjure::detail::plain_rows(space, conjure::detail::assemble(space, a).csr);
}

/// In the order in which they are stored.
Coo triplets_of(const Space& space, const PlainRows& rows) {
  using conjure::detail::fetch;
  const auto start = fetch(space, rows.start().data(), rows.rows + 1);
  const auto columns = fetch(space, rows.column.data(), rows.entries());
  const auto values = fetch(space, rows.value.data(), rows.entries());
  Coo a{rows.rows, rows.columns};
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index k = start[at(i)]; k < start[at(i + 1)]; ++k) a.add(i, columns[at(k)], values[at(k)]);
  }
  return a;
}

void check_sparse_product(const Coo& got, const Coo& a, const Coo& b) {
  std::vector<std::vector<std::size_t>> in_row(at(b.rows));
  for (std::size_t e = 0; e < b.values.size(); ++e) in_row[at(b.row_indices[e])].push_back(e);
  Coo c{a.rows, b.columns};
  for (std::size_t k = 0; k < a.values.size(); ++k) {
    for (const std::size_t e : in_row[at(a.column_indices[k])])
      c.add(a.row_indices[k], b.column_indices[e], a.values[k] * b.values[e]);
  }
  const Coo expected = tidy(c);
  CHECK((got.row_indices == expected.row_indices));
  REQUIRE((got.column_indices == expected.column_indices));
  CHECK(relative_distance(got.values, expected.values) < 10 * epsilon);
}

Coo sparse_product(const Coo& a, const Coo& b) {
  const Space space;
  const PlainRows left = plain_rows_of(space, a);
  const LooseRows right = LooseRows::of(plain_rows_of(space, b));
  return triplets_of(
      space, sort_rows(space, conjure::detail::SparseProduct<Real, Space>(space, left, right).rows()));
}

/// Each entry becomes a block of seeded values.
Coo in_blocks(const Coo& pattern, int height, int width, Random& random) {
  Coo a{pattern.rows * height, pattern.columns * width};
  for (std::size_t k = 0; k < pattern.values.size(); ++k) {
    for (int cell = 0; cell < height * width; ++cell) {
      a.add(pattern.row_indices[k] * height + cell / width, pattern.column_indices[k] * width + cell % width,
            static_cast<Real>(random.weight()));
    }
  }
  return tidy(a);
}

}  // namespace

TEST_CASE("a sparse product merges the right factor's columns, and drops some") {
  const Index groups = GENERATE(3, 40, 2000);
  Random random(static_cast<int>(groups));
  const Coo a =
      tidy(random.scattered<Real>(50, 300, [&](Index i) { return i == 5 ? 200 : random.below(12); }));
  const Coo b = tidy(random.scattered<Real>(300, 5000, [&](Index) { return random.below(40); }));
  std::vector<conjure::detail::Local> group(at(b.columns));
  for (auto& each : group) each = static_cast<conjure::detail::Local>(random.below(groups + 1) - 1);
  Coo merged{b.rows, groups};
  for (std::size_t k = 0; k < b.values.size(); ++k) {
    if (const Index to = group[at(b.column_indices[k])]; to >= 0)
      merged.add(b.row_indices[k], to, b.values[k]);
  }
  const Space space;
  const PlainRows left = plain_rows_of(space, a);
  LooseRows right = LooseRows::of(plain_rows_of(space, b));
  right.columns = groups;
  const auto in_space = conjure::detail::copy_of(space, group);
  conjure::detail::SparseProduct<Real, Space> product(space, left, right, conjure::detail::Span::longest, 0,
                                                      in_space.data());
  check_sparse_product(triplets_of(space, sort_rows(space, product.rows())), a, merged);
}

TEST_CASE("sparse products agree with the reference, with rows of any length") {
  const Index right_length = GENERATE(2, 7, 19, 70);
  Random random(static_cast<int>(right_length));
  // A few rows outgrow each size of table.
  const Coo a = tidy(random.scattered<Real>(67, 900, [&](Index i) {
    return i == 5 ? 800 : i % 29 == 0 ? 60 : random.below(9);
  }));
  const Coo b =
      tidy(random.scattered<Real>(900, 20'011, [&](Index) { return random.below(right_length + 1); }));
  check_sparse_product(sparse_product(a, b), a, b);
}

TEST_CASE("a sparse product is whole where its sample has missed the long rows") {
  Random random(1);
  const bool hubs = GENERATE(false, true);
  constexpr Index rows = 16'400;
  std::vector<Index> lengths(at(rows), is_emulated ? 0 : 3);
  const conjure::detail::ChosenRows sample{rows / 4, 4};
  for (Index item = 0; item < sample.count; item += is_emulated ? 41 : 1) {
    lengths[at(sample[item])] = 2;
    lengths[at(sample[item] ^ 1)] = hubs && item % 17 == 0 ? 90 : 2;
  }
  const Coo a = tidy(random.scattered<Real>(rows, 500, [&](Index i) { return lengths[at(i)]; }));
  const Coo b = tidy(random.scattered<Real>(500, 3000, [&](Index) { return 1 + random.below(4); }));
  check_sparse_product(sparse_product(a, b), a, b);
}

TEST_CASE("products of blocks agree with the reference") {
  const auto [height, inner, width] =
      GENERATE(values<conjure::detail::BlockSizes>({{1, 1, 1}, {3, 3, 6}, {6, 1, 6}, {4, 2, 5}}));
  Random random(height);
  const Coo a = in_blocks(tidy(random.scattered<Real>(21, 17, [&](Index) { return random.below(6); })),
                          height, inner, random);
  const Coo b = in_blocks(tidy(random.scattered<Real>(17, 30, [&](Index) { return random.below(5); })), inner,
                          width, random);
  const Space space;
  const PlainRows left = plain_rows_of(space, a);
  const PlainRows right = plain_rows_of(space, b);
  conjure::detail::BlockProduct<Real, Space> product(space, left, right, {height, inner, width});
  check_sparse_product(triplets_of(space, product.rows()), a, b);
}

TEST_CASE("blocks are whole only if no entry of one is missing or out of place") {
  Random random(1);
  Coo a = in_blocks(grid<Real>(4, 4, 1), 2, 2, random);
  const Space space;
  CHECK(has_whole_blocks(space, plain_rows_of(space, a), 2));
  CHECK_FALSE(has_whole_blocks(space, plain_rows_of(space, a), 4));
  a.column_indices[3] = 31;
  CHECK_FALSE(has_whole_blocks(space, plain_rows_of(space, a), 2));
}

TEST_CASE("a transpose is sorted, however long its rows") {
  Random random(1);
  const Index rows = GENERATE(40, 1500);
  Coo a = random.scattered<Real>(rows, 50, [&](Index) { return random.below(3); });
  for (Index i = 0; i < rows; ++i) a.add(i, 7, 1);
  a = tidy(a);
  const Space space;
  check_same_entries(triplets_of(space, transpose(space, LooseRows::of(plain_rows_of(space, a)), a.columns)),
                     tidy(Coo{a.columns, a.rows, a.column_indices, a.row_indices, a.values}));
}

TEST_CASE("a shuffled grid counts as scattered, and is not once it is renumbered") {
  const Space space;
  const Coo tidy_grid = grid<Real>(400, 400, 1);
  CHECK_FALSE(scattered_share(space, plain_rows_of(space, tidy_grid), 1) > 0.4);
  const PlainRows given = plain_rows_of(space, renumbered(tidy_grid, shuffled_nodes(tidy_grid.rows, 1)));
  CHECK(scattered_share(space, given, 1) > 0.4);
  CHECK_FALSE(scattered_share(space,
                              conjure::detail::order_by_cells(space, given, 1).apply(space, given, false),
                              1) > 0.4);
}

}  // namespace test
