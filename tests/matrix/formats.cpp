#include "support/suite.hpp"

namespace test {
namespace {

template <class Matrix>
void check_matrix(const Matrix& matrix, const Coo& a, Random& random) {
  INFO(matrix.description());
  const Coo expected = tidy(a);
  CHECK(matrix.nonzeros() == std::ssize(expected.values));
  check_same_entries(matrix.entries(), expected);
  const Values x = random.vector<Real>(a.columns);
  check_product(product(matrix, x), a, x);

  Values diagonal(at(a.rows));
  for (std::size_t k = 0; k < expected.values.size(); ++k) {
    if (expected.row_indices[k] == expected.column_indices[k])
      diagonal[at(expected.row_indices[k])] = expected.values[k];
  }
  Vector got(matrix.space(), a.rows, nan);
  matrix.diagonal(got);
  CHECK((got.to_host() == diagonal));
}

/// Builds the matrix, and gives it new values for the same triplets.
template <class Matrix>
void check_format(const Coo& a, Random& random) {
  for (const bool compress : {true, false}) {
    Matrix matrix(Space(), a, {compress});
    check_matrix(matrix, a, random);
    Coo next = a;
    next.values = random.vector<Real>(std::ssize(a.values));
    matrix.update_values(next.values);
    check_matrix(matrix, next, random);
  }
}

}  // namespace

TEST_CASE("every format holds and multiplies a seeded random matrix of any shape") {
  Random random(GENERATE(range(0, 12)));
  const Index rows = 1 + random.below(300);
  const Index columns = random.below(2) == 0 ? rows : 1 + random.below(300);
  const Index longest = 1 + random.below(40);
  const Coo a =
      random.shuffled(random.scattered<Real>(rows, columns, [&](Index) { return random.below(longest); }));
  check_format<Csr>(a, random);
  check_format<Dia>(a, random);
  check_format<Ell>(a, random);
}

TEST_CASE("matrices without entries, rows or columns") {
  Random random(1);
  const Coo a = GENERATE(Coo{0, 0}, Coo{3, 0}, Coo{0, 3}, Coo{70, 70}, dense({{5}}));
  check_format<Csr>(a, random);
  check_format<Dia>(a, random);
  check_format<Ell>(a, random);
}

TEST_CASE("rows from empty to tens of thousands of entries, with columns near and far") {
  Random random(GENERATE(1, 2));
  const std::vector<Index> lengths{33, 127, 129, 2047, 4095, 4300, 6500, 20'011};
  const Coo a = random.scattered<Real>(1201, 150'001, [&](Index i) {
    return i % 150 == 0 && i < 1200 ? lengths[at(i / 150)] : i == 1200 ? 5000 : random.below(6);
  });
  check_format<Csr>(a, random);
  check_format<Ell>(a, random);
}

TEST_CASE("16-bit columns reach exactly as far as they can") {
  Random random(1);
  Coo a{70'001, 70'001};
  for (const Index offset : {-32'769, -32'768, -32'767, 0, 32'767, 32'768}) a.add(35'000, 35'000 + offset, 1);
  for (const Index offset : {-32'767, 1, 2, 3, 32'767}) a.add(35'001, 35'001 + offset, 2);
  check_matrix(Ell(Space(), a), a, random);
}

TEST_CASE("a long row pads only its own slice") {
  Random random(1);
  const Ell a(Space(), random.scattered<Real>(20'000, 20'000, [](Index i) { return i == 7 ? 500 : 4; }));
  CHECK(conjure::detail::Internals::of(a)->cost().bytes < Index{20'000} * 6 * 12);
}

TEST_CASE("any format converts to any other, and keeps the order of update_values") {
  Random random(3);
  Coo a = random.shuffled(random.scattered<Real>(101, 101, [](Index) { return 5; }));
  const Csr csr(Space(), a);
  const conjure::Dia dia(csr);
  const conjure::Ell ell(dia);
  check_matrix(conjure::Csr(dia), a, random);
  check_matrix(conjure::Dia(ell), a, random);
  check_matrix(conjure::Ell(csr), a, random);
  conjure::Csr back(ell);
  const Coo before = a;
  a.values = random.vector<Real>(std::ssize(a.values));
  back.update_values(a.values);
  check_matrix(back, a, random);
  check_matrix(ell, before, random);
}

TEST_CASE("Inf in x reaches only the rows that use it") {
  const Coo a = grid<Real>(40, 17, 1);
  const Index bad = GENERATE(0, 39, 40, 679);
  Values x(680, 1);
  x[at(bad)] = infinity;
  const auto finite_rows = [&](const auto& matrix) {
    const Values y = product(matrix, x);
    return std::count_if(y.begin(), y.end(), [](Real v) { return std::isfinite(v); });
  };
  const auto expected = 680 - std::count(a.column_indices.begin(), a.column_indices.end(), bad);
  CHECK(finite_rows(Csr(Space(), a)) == expected);
  CHECK(finite_rows(Dia(Space(), a)) == expected);
  CHECK(finite_rows(Ell(Space(), a)) == expected);
}

TEST_CASE("DIA of a scattered matrix is refused with the bytes that it would need") {
  Coo a{5000, 5000};
  for (Index i = 0; i < 5000; ++i) a.add(i, 4999 - i, 1);
  CHECK_THROWS_WITH(Dia(Space(), a),
                    says("5000 diagonals") && says(std::to_string(25'000'000 * sizeof(Real)) + " bytes"));
}

TEST_CASE("apply refuses vectors that do not fit") {
  const Space space;
  const Csr a(space, tridiagonal());
  Vector three(space, 3);
  Vector two(space, 2);
  CHECK_THROWS_WITH(a.apply(two, three), says("x has 2 elements"));
  CHECK_THROWS_WITH(a.apply(three, two), says("y has 2 elements"));
  CHECK_THROWS_WITH(a.apply(three, three), says("overlap"));
}

TEST_CASE("DIA finds what the content lets it leave out, and loses nothing") {
  Random random(GENERATE(1, 2));
  const Index nx = 33 + random.below(20);
  const Index ny = 50 + random.below(20);
  const auto check_storage = [&](const Coo& a, const std::string& storage) {
    const Dia matrix(Space(), a);
    CHECK_THAT(matrix.description(), says(storage));
    check_matrix(matrix, a, random);
  };
  const auto varying = [&](Index /*i*/) { return random.weight(); };

  SECTION("constant coefficients") {
    check_storage(grid<Real>(nx, ny, 1), "0 stored, 5 in a table of 9 kinds");
  }
  SECTION("symmetry") { check_storage(grid<Real>(nx, ny, 1, varying), "3 stored, 2 by symmetry"); }
  SECTION("symmetry but for one bit") {
    Coo a = grid<Real>(nx, ny, 1, varying);
    a.values[1] = std::nextafter(a.values[1], Real{0});
    check_storage(a, "4 stored, 1 by symmetry");
  }
  SECTION("identity rows on the boundary") {
    Coo a = grid<Real>(nx, ny, 1);
    for (std::size_t k = 0; k < a.values.size(); ++k) {
      const Index i = a.row_indices[k];
      if (i % nx == 0 || i < nx) a.values[k] = a.column_indices[k] == i ? 1 : 0;
    }
    check_storage(a, "0 stored, 5 in a table");
  }
  SECTION("a varying main diagonal alone") {
    check_storage(
        banded<Real>(nx * ny, {1, nx}, [](Index, Index) { return 1; }, varying), "1 stored, 4 in a table");
  }
  SECTION("more kinds of row than a byte can name") {
    const auto shift = [](Index i) { return i % 16 == 0 ? 1 + static_cast<double>(i) : 1; };
    check_storage(
        banded<Real>(6001, {1, nx}, [](Index, Index) { return 1; }, shift), "0 stored, 5 in a table of 3");
  }
  SECTION("few values in too many combinations") {
    const auto weight = [&](Index, Index offset) { return offset == 2 ? 1 : 1 + random.below(4); };
    check_storage(banded<Real>(nx * ny, {1, 2, 3, nx}, weight, varying),
                  "4 stored, 3 by symmetry, 2 in a table");
  }
  SECTION("many diagonals") {
    std::vector<Index> offsets(70);
    std::iota(offsets.begin(), offsets.end(), 1);
    check_storage(banded<Real>(
                      1201, offsets, [&](Index, Index) { return random.weight(); }, varying),
                  "71 stored, 70 by");
  }
}

TEST_CASE("DIA takes half of a large matrix only if no entry at all breaks its symmetry") {
  Random random(1);
  Coo a = grid<Real>(70, 60, 1, [&](Index) { return random.weight(); });
  const int fault = GENERATE(0, 1, 2, 3);
  const auto in_line =
      static_cast<std::size_t>(std::ranges::find(a.row_indices, 1001) - a.row_indices.begin()) + 1;
  if (fault == 1) a.values[in_line] *= 2;
  if (fault == 2) a.add(139, 140, 5);  // from the end of one line to the next
  if (fault == 3) a.add(140, 139, 5);
  const Dia matrix(Space(), a);
  CHECK_THAT(matrix.description(), says(fault == 0 ? "3 stored, 2 by symmetry" : "4 stored, 1 by symmetry"));
  check_matrix(matrix, a, random);
}

TEST_CASE("new values may keep or break a saving") {
  Random random(1);
  const Coo constant = grid<Real>(35, 41, 1);
  Coo general = constant;
  general.values = random.vector<Real>(std::ssize(constant.values));
  Dia matrix(Space(), constant);
  matrix.update_values(constant.values);
  CHECK_THAT(matrix.description(), says("0 stored"));
  matrix.update_values(general.values);
  CHECK_THAT(matrix.description(), says("5 stored"));
  check_matrix(matrix, general, random);
  matrix.update_values(constant.values);
  check_matrix(matrix, constant, random);
}

TEST_CASE("the block format finds its blocks, whole or not, and takes new values") {
  const Index size = GENERATE(2, 3, 5, 8);
  const bool whole = GENERATE(true, false);
  Random random(static_cast<int>(size));
  const Coo nodes = tidy(random.scattered<Real>(101, 101, [&](Index) { return 1 + random.below(9); }));
  Coo a{101 * size, 101 * size};
  for (std::size_t n = 0; n < nodes.values.size(); ++n) {
    for (Index k = 0; k < size * size; ++k) {
      if (whole || random.below(10) > 0)
        a.add(nodes.row_indices[n] * size + k / size, nodes.column_indices[n] * size + k % size, 1);
    }
  }
  Solver solver{jacobi_cg("-mat_type bsr")};
  solver.assemble(a);
  CHECK_THAT(solver.description(), says("blocks of " + std::to_string(size)));
  conjure::Bsr matrix{Csr(Space(), a)};
  CHECK_THAT(matrix.description(), says("bsr, blocks of " + std::to_string(size)));
  for (int round = 0; round < 2; ++round) {
    const Values x = random.vector<Real>(a.rows);
    Values y(x.size(), nan);
    solver.apply(x, y);
    check_product(y, a, x);
    a.values = random.vector<Real>(std::ssize(a.values));
    solver.update_values(a.values);
    matrix.update_values(a.values);
    check_product(product(matrix, x), a, x);
  }
  check_same_entries(matrix.entries(), tidy(a));
}

TEST_CASE("auto takes the format that moves the fewest bytes") {
  Random random(1);
  const auto chosen = [](const Coo& a, const std::string& flags = "") {
    Solver solver{jacobi_cg(flags)};
    solver.assemble(a);
    return solver.format();
  };
  CHECK(chosen(grid<Real>(40, 40, 1)) == "dia");
  CHECK(chosen(grid<Real>(40, 40, 1), "-mat_compress false") == "dia");
  CHECK(chosen(random.scattered<Real>(3000, 3000, [&](Index) { return 8 + random.below(8); })) == "ell");
  CHECK(chosen(random.scattered<Real>(3000, 3000, [](Index i) { return i % 512 == 0 ? 250 : 1; })) == "csr");
  CHECK(chosen(random.scattered<Real>(3000, 3000, [](Index i) { return i == 0 ? 2000 : 40; })) == "csr");
}

}  // namespace test
