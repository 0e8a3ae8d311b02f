// Other projects' files, against the figures of their manifests.
#include <cmath>
#include <map>
#include <numeric>
#include <string>
#include <utility>

#include "conjure/io/read.hpp"
#include "conjure/io/write.hpp"
#include "io/files.hpp"
#include "support/catch.hpp"
#include "support/data.hpp"

namespace {

using conjure::Index;

struct Figures {
  Index entries = 0;
  Index zeros = 0;
  double sum = 0;
  double norm = 0;
};

Figures figures_of(const conjure::Coo<>& matrix) {
  std::map<std::pair<Index, Index>, double> merged;
  for (std::size_t k = 0; k < matrix.values.size(); ++k) {
    merged[{matrix.row_indices[k], matrix.column_indices[k]}] += matrix.values[k];
  }
  Figures figures;
  for (const auto& [position, value] : merged) {
    ++figures.entries;
    if (value == 0) ++figures.zeros;
    figures.sum += value;
    figures.norm = std::hypot(figures.norm, value);
  }
  return figures;
}

std::filesystem::path sample(const std::string& name) { return test::data_folder() / "formats" / name; }

}  // namespace

TEST_CASE("Every sample of the formats is read or refused as its manifest says", "[io][data]") {
  for (const auto& row : test::manifest("formats")) {
    const auto path = sample(row.at("file"));
    CAPTURE(path);
    if (row.at("expect") == "refuse") {
      CHECK_THAT(test::matrix_refusal(path),
                 Catch::Matchers::StartsWith(path.extension() == ".mtx" ? "line " : "byte "));
      continue;
    }
    const auto matrix = conjure::read_matrix(path);
    const Figures figures = figures_of(matrix);
    const double norm = std::stod(row.at("frobenius_norm"));
    CHECK(matrix.rows == std::stoll(row.at("rows")));
    CHECK(matrix.columns == std::stoll(row.at("cols")));
    CHECK(figures.entries == std::stoll(row.at("nnz")));
    CHECK(figures.zeros == std::stoll(row.at("stored_zeros")));
    CHECK_THAT(figures.sum, test::WithinAbs(std::stod(row.at("sum")), 1e-12 * norm));
    CHECK_THAT(figures.norm, test::WithinRel(norm, 1e-12));
  }
}

TEST_CASE("Every real matrix is read as its manifest says", "[io][data]") {
  for (const auto& row : test::manifest("matrices")) {
    CAPTURE(row.at("file"));
    const auto matrix = conjure::read_matrix(test::data_folder() / "matrices" / row.at("file"));
    const Figures figures = figures_of(matrix);
    CHECK(matrix.rows == std::stoll(row.at("rows")));
    CHECK(figures.entries == std::stoll(row.at("nnz")));
    CHECK(figures.zeros == std::stoll(row.at("stored_zeros")));
    CHECK_THAT(figures.norm, test::WithinRel(std::stod(row.at("frobenius_norm")), 1e-10));
  }
}

TEST_CASE("The right-hand side that PETSc saves after a matrix is found", "[io][data]") {
  for (const char* name : {"spd-real-int32-float64", "ns-real-int64-float64", "tiny_system"}) {
    const auto b = conjure::read_vector(sample(name));
    CHECK(std::ssize(b) == conjure::read_matrix(sample(name)).rows);
    CHECK(std::accumulate(b.begin(), b.end(), 0.0) == 14.0);
  }
  CHECK_THAT(test::vector_refusal(sample("rdb200.petsc")), test::says("ends without a vector"));
  CHECK_THAT(test::vector_refusal(sample("hpd-complex-int32-float64")), test::says("complex"));
}

TEST_CASE("Binary files are written as PETSc writes them, byte for byte", "[io][data]") {
  const test::Scratch scratch;
  for (const auto& [name, format] : {std::pair{"spd-real-int32-float64", conjure::FileFormat::petsc32},
                                     std::pair{"ns-real-int64-float64", conjure::FileFormat::petsc64}}) {
    conjure::write_matrix(scratch / "A", conjure::read_matrix(sample(name)), format);
    conjure::write_vector(scratch / "b", conjure::read_vector(sample(name)), format);
    CHECK(test::content_of(sample(name))
              .starts_with(test::content_of(scratch / "A") + test::content_of(scratch / "b")));
  }
}
