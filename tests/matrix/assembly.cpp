#include "support/suite.hpp"

namespace test {

using Assembly = conjure::Assembly<Real, Space>;
using Ints = std::vector<int>;

TEST_CASE("batches in any order give the same matrix, whatever the size of the pieces") {
  namespace detail = conjure::detail;
  Random random(GENERATE(range(0, 6)));
  const Index piece_size = GENERATE(7, 100, 5000);
  Coo a = random.scattered<Real>(57, 43, [&](Index i) { return i % 9 == 0 ? 0 : random.below(25); });
  const Index order = random.below(3);
  if (order == 0) a = random.shuffled(a);
  if (order == 1) a = tidy(a);

  const Space space;
  detail::Assembler<Real, Space> assembler(space, a.rows, a.columns, piece_size);
  for (Index first = 0, count = 0; first < std::ssize(a.values); first += count) {
    count = std::min(random.below(150), std::ssize(a.values) - first);
    assembler.add({a.row_indices.data() + first, count}, {a.column_indices.data() + first, count},
                  {a.values.data() + first, count}, 0);
  }
  const auto [csr, plan] = assembler.finish();
  const Csr matrix(space,
                   conjure::CsrArrays<Real>{a.rows, a.columns, csr.offsets.view(), csr.column, csr.value});
  check_same_entries(matrix.entries(), tidy(a));
  if (order == 1) CHECK(plan.levels.empty());

  a.values = random.vector<Real>(std::ssize(a.values));
  const auto updated = plan.apply(space, conjure::detail::ValueParts<Real>(a.values));
  CHECK((detail::fetch(space, updated.data(), updated.size()) == tidy(a).values));
}

TEST_CASE("triplets may count from 1, and be in the space") {
  const Space space;
  Assembly assembly(space, 3, 3);
  const auto rows = conjure::detail::copy_of(space, Ints{3, 1, 2, 1, 2});
  assembly.add(rows, std::vector<long long>{3, 1, 2, 2, 1}, Vector(space, Values{2, 2, 1, -1, -1}), 1);
  assembly.add(Ints{1, 1, 2}, Ints{1, 2, 1}, Values{1, -1, -1});
  check_same_entries(conjure::Ell(std::move(assembly)).entries(), tridiagonal());
}

TEST_CASE("a bad triplet is named, and its batch adds nothing") {
  const Space space;
  Assembly assembly(space, 3, 3);
  assembly.add(Ints{0}, Ints{0}, Values{1});
  CHECK_THROWS_WITH(assembly.add(Ints{0, 3}, Ints{0, 1}, Values{1, 1}),
                    says("triplet 1 (row 3, column 1) is out of range"));
  CHECK_THROWS_WITH(assembly.add(Ints{1}, Ints{0}, Values{1}, 1), says("(row 1, column 0) is out of range"));
  CHECK_THROWS_WITH(assembly.add(Ints{-1}, Ints{0}, Values{1}), says("row -1"));
  CHECK_THROWS_WITH(assembly.add(std::vector<Index>{Index{1} << 32}, Ints{0}, Values{1}),
                    says("row 4294967296"));
  CHECK_THROWS_WITH(assembly.add(Ints{2}, Ints{1}, Values{nan}), says("(row 2, column 1) has the value nan"));
  CHECK_THROWS_WITH(assembly.add(Ints{2}, Ints{1}, Values{-infinity}), says("-inf"));
  CHECK_THROWS_WITH(assembly.add(Ints{0, 1}, Ints{0}, Values{1}), says("2 row indices, 1 column indices"));
  CHECK_THROWS_WITH(assembly.add(Ints{2}, Ints{2}, Values{1}, 2), says("from 0 or 1"));
  const Csr built(std::move(assembly));
  CHECK(built.entries().values == Values{1});
}

TEST_CASE("a batch that is refused in a later piece is taken back whole") {
  conjure::detail::Assembler<Real, Space> assembler(Space(), 9, 9, 2);
  assembler.add(Ints{8}, Ints{8}, Values{1}, 0);
  CHECK_THROWS(assembler.add(Ints{0, 1, 2, 3, 9}, Ints{0, 1, 2, 3, 4}, Values(5, 1), 0));
  const auto done = assembler.finish();
  CHECK(done.csr.entries() == 1);
  CHECK(done.plan.inputs == 1);
}

TEST_CASE("a sum of repeated entries that overflows is named") {
  Coo a{2, 2};
  for (int k = 0; k < 2; ++k) a.add(1, 0, std::numeric_limits<Real>::max());
  CHECK_THROWS_WITH(Csr(Space(), a), says("row 1, column 0 is inf"));
}

TEST_CASE("more than 2^31 rows or columns are refused before anything is allocated") {
  const Space space;
  CHECK_THROWS_WITH(Assembly(space, Index{1} << 31, 1), says("2147483648 x 1 matrix is too large"));
  CHECK_THROWS_WITH(Csr(space, Coo{1, Index{1} << 40}), says("too large"));
  CHECK_THROWS_WITH(Csr(space, Coo{-1, 1}), says("-1 x 1"));
  CHECK(space.ledger().allocations() == 0);
}

TEST_CASE("refused values leave the matrix as it was") {
  const auto check = [](auto&& matrix) {
    CHECK_THROWS_WITH(matrix.update_values(Values{1, 1, 1, 1, nan, 1, 1}), says("row 1, column 2 is nan"));
    CHECK_THROWS_WITH(matrix.update_values(Values{1}), says("got 1 values, but the matrix was built from 7"));
    check_same_entries(matrix.entries(), tridiagonal());
  };
  check(Csr(Space(), tridiagonal()));
  check(Dia(Space(), tridiagonal()));
  check(Ell(Space(), tridiagonal()));
}

TEST_CASE("CSR arrays may be 1-based, unsorted and repeated, copied or viewed") {
  using conjure::detail::copy_of;
  const Space space;
  const auto offsets = copy_of(space, std::vector<Index>{1, 3, 7, 9});
  const auto columns = copy_of(space, Ints{2, 1, 2, 3, 1, 2, 2, 3});
  Vector values(space, Values{-1, 2, 1, -1, -1, 1, -1, 2});
  const conjure::CsrArrays<Real> arrays{3, 3, offsets, columns, values, 1};
  Dia copy(space, arrays);
  Csr view = Csr::view(space, arrays);
  check_same_entries(copy.entries(), tridiagonal());
  check_same_entries(view.entries(), tridiagonal());
  check_same_entries(conjure::Ell(view).entries(), tridiagonal());
  CHECK(product(view, {1, 2, 4}) == Values{0, -1, 6});

  values.assign(Values{-2, 4, 2, -2, -2, 2, -2, 4});
  CHECK(product(view, {1, 2, 4}) == Values{0, -2, 12});
  CHECK(product(copy, {1, 2, 4}) == Values{0, -1, 6});
  copy.update_values(values);
  check_same_entries(copy.entries(), tridiagonal(2));

  view.update_values(values);
  const Vector b(space, Values{2, 0, 2});
  Vector x(space, 3);
  CHECK(conjure::Cg(view, conjure::Jacobi(view)).solve(b, x).converged);
  check_close(x.to_host(), {1, 1, 1});

  view.update_values(Vector(space, Values{-3, 6, 3, -3, -3, 3, -3, 6}));
  check_same_entries(view.entries(), tridiagonal(3));
  CHECK(values.to_host().front() == -2);
}

TEST_CASE("a copy of sorted CSR arrays does not depend on them") {
  const Space space;
  Vector values(space, Values{1, 2});
  const Ints offsets{0, 1, 2};
  const std::vector<Index> columns{0, 1};
  const Csr a(space, conjure::CsrArrays<Real>{2, 2, offsets, columns, values});
  values.fill(7);
  CHECK(product(a, {1, 1}) == Values{1, 2});
}

TEST_CASE("bad CSR arrays are named") {
  const auto build = [](const Ints& offsets, const Ints& columns, const Values& values) {
    return Csr(Space(), conjure::CsrArrays<Real>{3, 3, offsets, columns, values});
  };
  CHECK_THROWS_WITH(build({0, 1, 2}, {0, 1}, {1, 1}), says("needs 4 offsets, not 3"));
  CHECK_THROWS_WITH(build({1, 2, 3, 3}, {1, 2}, {1, 1}), says("run from 1 to 3"));
  CHECK_THROWS_WITH(build({0, 2, 1, 2}, {0, 1}, {1, 1}), says("decrease at row 1"));
  CHECK_THROWS_WITH(build({0, 1, 1, 2}, {0, 3}, {1, 1}), says("column index 3 in row 2"));
  CHECK_THROWS_WITH(build({0, 1, 1, 2}, {0, 1}, {1, infinity}), says("row 2, column 1 is inf"));
  CHECK_THROWS_WITH(build({0, 1, 1, 2}, {0, 1}, {1}), says("2 column indices but 1 values"));
}

}  // namespace test
