#include <conjure/matrix/algebra/sparse_product.hpp>

#include "support/suite.hpp"

namespace test {
namespace {

Coo triplets_of(const Space& space, const conjure::detail::CsrData<Real>& rows) {
  return Csr(space, conjure::CsrArrays<Real>{rows.rows, rows.columns, rows.start(), rows.column, rows.value})
      .entries();
}

Coo reference_sparse_product(const Coo& a, const Coo& b) {
  std::vector<std::vector<std::size_t>> in_row(at(b.rows));
  for (std::size_t e = 0; e < b.values.size(); ++e) in_row[at(b.row_indices[e])].push_back(e);
  Coo c{a.rows, b.columns};
  for (std::size_t k = 0; k < a.values.size(); ++k) {
    for (const std::size_t e : in_row[at(a.column_indices[k])])
      c.add(a.row_indices[k], b.column_indices[e], a.values[k] * b.values[e]);
  }
  return tidy(c);
}

}  // namespace

TEST_CASE("sparse products and transposes agree with the reference, with rows of any length") {
  namespace detail = conjure::detail;
  const Index right_length = GENERATE(2, 7, 19, 70);
  Random random(static_cast<int>(right_length));
  // A few rows outgrow each size of table.
  const Coo a = tidy(random.scattered<Real>(67, 900, [&](Index i) {
    return i == 5 ? 800 : i % 29 == 0 ? 60 : random.below(9);
  }));
  const Coo b =
      tidy(random.scattered<Real>(900, 20'011, [&](Index) { return random.below(right_length + 1); }));
  const Space space;
  const Csr left(space, a);
  const Csr right(space, b);
  const auto left_rows = detail::AnyMatrix<Real, Space>(left).entries()->rows();
  const auto right_rows = detail::AnyMatrix<Real, Space>(right).entries()->rows();
  const detail::SparseProduct<Real, Space> product(space, left_rows, right_rows);
  auto c = product.pattern();
  product.fill(c);

  const Coo expected = reference_sparse_product(a, b);
  const auto columns = detail::fetch(space, c.column.data(), c.entries());
  CHECK((std::vector<Index>(columns.begin(), columns.end()) == expected.column_indices));
  const Coo got = triplets_of(space, c);
  CHECK((got.row_indices == expected.row_indices));
  CHECK(relative_distance(got.values, expected.values) < 10 * epsilon);

  const detail::Transposed<Real> transposed(space, left_rows, a.columns);
  transposed.take_values(space, left_rows);
  check_same_entries(triplets_of(space, transposed.rows),
                     tidy(Coo{a.columns, a.rows, a.column_indices, a.row_indices, a.values}));
}

}  // namespace test
