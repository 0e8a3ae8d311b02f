// Seeded properties of writing and reading together.
#include <algorithm>
#include <bit>
#include <limits>
#include <locale>
#include <random>
#include <string>
#include <vector>

#include "conjure/io/read.hpp"
#include "conjure/io/write.hpp"
#include "io/files.hpp"
#include "support/catch.hpp"

namespace {

using conjure::FileFormat;
using conjure::Index;
using conjure::detail::Bits;

constexpr FileFormat formats[] = {FileFormat::matrix_market, FileFormat::petsc32, FileFormat::petsc64};

/// The edges of the type, then any finite bit patterns.
template <class T>
std::vector<T> any_values(std::mt19937_64& random, std::size_t count) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{-T{0}, T{0}, Limits::denorm_min(), -Limits::min(), Limits::max(), Limits::lowest()};
  while (values.size() < count) {
    const T value = std::bit_cast<T>(static_cast<Bits<T>>(random()));
    if (conjure::detail::is_finite(value)) values.push_back(value);
  }
  values.resize(count);
  return values;
}

/// Sorted and without repeats, so that every format keeps the order.
template <class T>
conjure::Coo<T> any_matrix(std::mt19937_64& random, std::size_t count) {
  conjure::Coo<T> matrix{0, static_cast<Index>(1 + random() % 50)};
  Index position = 0;
  for (const T value : any_values<T>(random, count)) {
    matrix.add(position / matrix.columns, position % matrix.columns, value);
    position += static_cast<Index>(1 + random() % 30);
  }
  matrix.rows = conjure::detail::divide_up(position, matrix.columns);
  return matrix;
}

template <class T>
bool same_bits(const std::vector<T>& a, const std::vector<T>& b) {
  return std::ranges::equal(a, b,
                            [](T x, T y) { return std::bit_cast<Bits<T>>(x) == std::bit_cast<Bits<T>>(y); });
}

template <class T>
void check_round_trips(std::size_t count) {
  std::mt19937_64 random(count);
  const auto matrix = any_matrix<T>(random, count);
  const test::Scratch scratch;
  for (const FileFormat format : formats) {
    CAPTURE(count, format);
    conjure::write_matrix(scratch / "A", matrix, format);
    const auto read = conjure::read_matrix<T>(scratch / "A");
    CHECK(read.rows == matrix.rows);
    CHECK(read.columns == matrix.columns);
    CHECK((read.row_indices == matrix.row_indices && read.column_indices == matrix.column_indices));
    CHECK(same_bits(read.values, matrix.values));

    conjure::write_vector(scratch / "x", matrix.values, format);
    CHECK(same_bits(conjure::read_vector<T>(scratch / "x"), matrix.values));
  }
}

}  // namespace

TEST_CASE("Every format gives back the bits that were written", "[io]") {
  // The largest fills several of the readers' blocks.
  for (const std::size_t count : {0U, 1U, 2U, 7U, 300U, 70'000U}) {
    check_round_trips<double>(count);
    check_round_trips<float>(count);
  }
}

TEST_CASE("The program's locale has no effect on files", "[io]") {
  struct German : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const struct Restore {
    std::locale old;
    ~Restore() { std::locale::global(old); }
  } restore{std::locale::global(std::locale(std::locale::classic(), new German))};
  check_round_trips<double>(2000);
}

TEST_CASE("A damaged file is refused or gives a valid matrix", "[io]") {
  std::mt19937_64 random(1);
  const test::Scratch scratch;
  for (const FileFormat format : formats) {
    conjure::write_matrix(scratch / "A", any_matrix<double>(random, 8), format);
    const std::string whole = test::content_of(scratch / "A");
    for (int trial = 0; trial < 300; ++trial) {
      std::string damaged = whole;
      damaged[random() % damaged.size()] = static_cast<char>(random());
      if (trial % 3 == 0) damaged.erase(random() % damaged.size(), random() % 9);
      CAPTURE(format, trial);
      try {
        const auto matrix = conjure::read_matrix(scratch.file(damaged));
        CHECK(conjure::detail::why_unwritable(matrix).empty());
      } catch (const conjure::Error& error) {
        CHECK(std::string(error.what()).find('\n') == std::string::npos);
      }
    }
  }
}
