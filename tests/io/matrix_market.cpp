#include <cmath>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "conjure/io/read.hpp"
#include "conjure/io/write.hpp"
#include "io/files.hpp"
#include "support/catch.hpp"

namespace {

using conjure::detail::text;
using Values = std::vector<double>;
using Cases = std::vector<std::pair<std::string, std::string>>;
using test::says;

const std::string banner = "%%MatrixMarket matrix ";
const std::string general = banner + "coordinate real general\n";
const std::string symmetric = banner + "coordinate real symmetric\n";
const std::string skew = banner + "coordinate real skew-symmetric\n";
const std::string array = banner + "array real general\n";

Values matrix_in(const std::string& content) {
  return test::row_major(conjure::read_matrix(test::Scratch().file(content)));
}

Values vector_in(const std::string& content) { return conjure::read_vector(test::Scratch().file(content)); }

template <class T = double>
T number_in(const std::string& word) {
  return conjure::read_vector<T>(test::Scratch().file(array + "2 1\n" + word + "\n1")).at(0);
}

void check_refusals(const Cases& cases, std::string (*refusal)(const std::filesystem::path&)) {
  for (const auto& [content, cause] : cases) {
    CHECK_THAT(refusal(test::Scratch().file(content)), says(cause));
  }
}

}  // namespace

TEST_CASE("Matrix Market layout is free", "[io]") {
  const std::string body = "2 2 2\n1 2 1.5\n2 1 -3\n";
  for (const std::string& content : {
           general + body,
           text("\xEF\xBB\xBF", general, body),
           text("\n  \n% licence\n", general, body),
           "%MatrixMarket matrix coordinate double general\n" + body,
           "%%MATRIXMARKET Matrix COORDINATE Real General \r\n" + body,
           general + "%\r\n\r\n2 2 2\r\n1 2 1.5\r\n2 1 -3\r\n\r\n",
           general + "\t2\t2 2 \n 1\t\t2  1.5\t\n2 1 -3",
           general + "2 2 2 % sizes\n% caf\xE9\n1 2 1.5 % first\n\n  % second\n2 1 -3\n% end",
           general + "+2 +2 +2\n+1 002 +1.5\n2 1 -3.\n",
       }) {
    CAPTURE(content);
    CHECK(matrix_in(content) == Values{0, 1.5, -3, 0});
  }
}

TEST_CASE("Numbers are read in C's and Fortran's spellings", "[io]") {
  for (const char* word : {"150", "+150.", "1.5e2", "1.5E+02", "1.5D+02", "+.15d3", "15D1", "0.15+003"}) {
    CHECK(number_in(word) == 150);
  }
  CHECK(number_in("-1.5-100") == -1.5e-100);
  for (const char* word : {"+-1", "++1", "+", ".", "1e", "1D", "1.5f", "0x10", "1.2.3", "1-100", "1.5-10",
                           "1.5e1-100", "1D1D1", "1/2", "1,5", "****"}) {
    check_refusals(
        {{array + "1 1\n" + word, "line 3: the value \"" + std::string(word) + "\" is not a number"}},
        test::matrix_refusal);
  }
}

TEST_CASE("A diagonal entry or a whole vector may not underflow", "[io]") {
  const test::Scratch scratch;
  const std::string general = "%%MatrixMarket matrix coordinate real general\n2 2 3\n1 1 1\n";
  CHECK_THROWS_WITH(conjure::read_vector<float>(scratch.file(array + "2 1\n1e-50\n0")),
                    says("all of the vector underflows to zero in single precision"));
  CHECK_THROWS_WITH(conjure::read_matrix<float>(scratch.file(general + "1 2 1\n2 2 1e-50")),
                    says("the diagonal entry of row 2 underflows"));
  CHECK(conjure::read_matrix<float>(scratch.file(general + "1 2 1e-50\n2 2 1")).rows == 2);

  const std::filesystem::path binary = scratch.file("");
  conjure::write_vector(binary, std::vector{1e-50, 0.0}, conjure::FileFormat::petsc32);
  CHECK_THROWS_WITH(conjure::read_vector<float>(binary), says("all of the vector underflows"));
}

TEST_CASE("Values underflow gradually, and never overflow", "[io]") {
  const std::string zeros(400, '0');
  CHECK(number_in("4.9406564584124654e-324") == std::numeric_limits<double>::denorm_min());
  CHECK(number_in("1.7976931348623157e308") == std::numeric_limits<double>::max());
  CHECK(number_in<float>("1e-40") == 1e-40F);
  CHECK(number_in<float>("1e-60") == 0);
  CHECK(std::signbit(number_in("-1e-400")));
  for (const std::string& word :
       std::vector<std::string>{"1e-400", "+1D-400", "1e-99999999999999999999", "0e999", "0." + zeros + "1",
                                "0." + zeros + "1e+10"}) {
    CHECK(number_in(word) == 0);
  }
  for (const std::string& word : std::vector<std::string>{"1e309", "-1D+400", "1e99999999999999999999",
                                                          "1" + zeros, "1" + zeros + "e-10"}) {
    check_refusals({{text(array, "1 1\n", word), "overflows double precision"}}, test::matrix_refusal);
  }
  for (const char* word : {"nan", "NaN", "-nan(ind)", "inf", "+Inf", "-Infinity"}) {
    check_refusals({{array + "1 1\n" + word, "is not finite"}}, test::matrix_refusal);
  }
  CHECK(test::refusal(test::Scratch().file(array + "1 1\n1e39"), conjure::read_matrix<float>) ==
        "line 3: the value \"1e39\" overflows single precision");
}

TEST_CASE("Symmetry is expanded from either triangle", "[io]") {
  const Values full{1, 2, 0, 2, 0, 3, 0, 3, 0};
  CHECK(matrix_in(symmetric + "3 3 3\n1 1 1\n2 1 2\n3 2 3\n") == full);
  CHECK(matrix_in(symmetric + "3 3 3\n1 1 1\n1 2 2\n2 3 3\n") == full);
  CHECK(matrix_in(symmetric + "3 3 4\n1 1 1\n1 2 1\n3 2 3\n1 2 1\n") == full);
  CHECK(matrix_in(banner + "array real hermitian\n3 3\n1\n2\n0\n0\n3\n0\n") == full);
  CHECK(matrix_in(skew + "2 2 2\n1 1 0\n1 2 5\n") == Values{0, 5, -5, 0});
  CHECK(matrix_in(banner + "array real skew-symmetric\n3 3\n1\n2\n3\n") ==
        Values{0, -1, -2, 1, 0, -3, 2, 3, 0});
  check_refusals({{symmetric + "3 3 3\n2 1 2\n3 2 3\n1 2 2\n", "line 5: entry (1, 2) mirrors that of line 3"},
                  {skew + "2 2 2\n1 2 -2\n2 1 2\n", "line 4: entry (2, 1) mirrors that of line 3"},
                  {skew + "2 2 1\n2 2 1\n", "line 3: the diagonal of a skew-symmetric matrix must be zero"},
                  {symmetric + "2 3 0\n", "line 2: a matrix with symmetry must be square"}},
                 test::matrix_refusal);
}

TEST_CASE("Arrays run down their columns, and may be empty", "[io]") {
  CHECK(matrix_in(array + "2 3\n1\n2\n3\n4\n5\n6\n") == Values{1, 3, 5, 2, 4, 6});
  CHECK(matrix_in(array + "0 9000000000000000000\n").empty());
  CHECK(matrix_in(banner + "array real skew-symmetric\n1 1\n") == Values{0});
}

TEST_CASE("Indices beyond 32 bits are kept", "[io]") {
  const auto matrix =
      conjure::read_matrix(test::Scratch().file(general + "5000000000 1 1\n4294967298 1 1\n"));
  CHECK(matrix.rows == 5'000'000'000);
  CHECK(matrix.row_indices.at(0) == 4'294'967'297);
}

TEST_CASE("A bad Matrix Market file is refused with its line and the cause", "[io]") {
  check_refusals(
      {{"", "the file is empty"},
       {"2 2 1\n1 1 1\n", "line 1: this looks like the size line of Matrix Market"},
       {"two\nwords\n", "line 1: neither Matrix Market, PETSc binary nor a table"},
       {"% only a comment\n", "line 1: neither"},
       {std::string(2, '\0'), R"(found "\x00\x00")"},
       {general + "2\u00A02 0\n", R"(line 2: the row count "2\xC2\xA02" is not an integer)"},
       {banner + "coordinate real general\r1 1 1\r1 1 1\r", "line 1: lines end in a lone CR"},
       {banner + "coordinate complex general\n", "line 1: complex values are not supported"},
       {banner + "coordinate real\n", "line 1: the banner's symmetry is missing; expected one of general, "},
       {banner + "sparse real general\n", "line 1: the banner's format is \"sparse\""},
       {banner + "array pattern general\n", "line 1: a pattern has no values"},
       {general + "% nothing\n", "line 2: the file is truncated"},
       {general + "2 2\n1 1 1\n", "line 2: the line is truncated: the entry count is missing"},
       {general + "2 -2 0\n", "line 2: the column count -2 is negative"},
       {general + "2 2 18446744073709551617\n", "does not fit 64 bits"},
       {general + "2 2 9223372036854775807\n1 1 1\n",
        "line 2: the header declares 9223372036854775807 entries"},
       {array + "1000000 1000000\n1\n", "line 2: the header declares 1000000000000 entries"},
       {array + "4294967296 4294967296\n", "line 2: an array of 4294967296 by 4294967296 has more entries"},
       {array + "1 1 1\n1\n", "line 2: unexpected \"1\" after an array's sizes"},
       {array + "2 2\n1 2\n3 4\n", "line 3: unexpected \"2\" after the entry"},
       {general + "2 2 2\n1 1 1.000000\n", "line 3: the file is truncated: it ends after 1 of 2 entries"},
       {general + "2 2 2\n1 1 1.000000\n2 2", "line 4: the line is truncated: the value is missing"},
       {general + "2 2 1\n1 1 1\n\n2 2 1\n", "line 5: too many entries"},
       {general + "2 2 1\n1 1 1 0\n", "line 3: unexpected \"0\" after the entry"},
       {general + "2 2 1\n0 1 1\n", "line 3: the row 0 is outside 1 to 2 (Matrix Market counts from 1)"},
       {general + "2 2 1\n1 3 1\n", "line 3: the column 3 is outside 1 to 2"},
       {general + "2 2 1\n1 1.5 1\n", "line 3: the column \"1.5\" is not an integer"},
       {general + "2 2 1\n1,1,1\n", "separated by blanks"},
       {general + std::string(3 << 20, '%'), "line 2: the line is longer than 1 MiB"}},
      test::matrix_refusal);
}

TEST_CASE("What is not a readable text file is named", "[io]") {
  check_refusals({{"\x1F\x8B\x08", "gzip"},
                  {"BZh91AY", "bzip2"},
                  {"\xFD\x37zXZ", "xz"},
                  {"\x28\xB5\x2F\xFD", "zstd"},
                  {"PK\x03\x04", "zip archive"},
                  {std::string(257, 'a') + "ustar" + '\0', "tar archive"},
                  {"\xFF\xFE%", "UTF-16"}},
                 test::matrix_refusal);
  const test::Scratch scratch;
  CHECK_THAT(test::matrix_refusal(scratch / "."), says("is a folder"));
  CHECK_THAT(test::matrix_refusal(scratch / "absent"), says("cannot be opened: No such file"));
}

TEST_CASE("A line may cross the edge of a block at any byte", "[io]") {
  const std::string tail = "\r\n2 1\r\n1.25\r\n-3";
  for (std::size_t inside = 0; inside <= tail.size(); ++inside) {
    const std::string comment(conjure::detail::LineReader::block_bytes - array.size() - inside, '%');
    CHECK(vector_in(text(array, comment, tail)) == Values{1.25, -3});
  }
}

TEST_CASE("A vector is one row or one column, dense or sparse", "[io]") {
  for (const std::string& content :
       std::vector<std::string>{array + "3 1\n1\n0\n2\n", array + "1 3\n1\n0\n2\n",
                                general + "3 1 2\n3 1 2\n1 1 1\n", general + "1 3 3\n1 1 3\n1 3 2\n1 1 -2\n",
                                "%%MatrixMarket vector array real general\n3\n1\n0\n2\n",
                                "%%MatrixMarket vector coordinate real general\n3 2\n1 1\n3 2\n"}) {
    CHECK(vector_in(content) == Values{1, 0, 2});
  }
  check_refusals({{general + "3 2 0\n", "line 2: expected a vector, found a matrix of 3 by 2"},
                  {general + "3000000000 1 0\n", "line 2: a vector of length 3000000000 exceeds the limit"},
                  {general + "2000000000 1 1\n2000000000 1 1\n", "omitted zeros"},
                  {general + "2 1 2\n2 1 1e308\n2 1 1e308\n", "the entries at index 2 overflows"}},
                 test::vector_refusal);
}

TEST_CASE("Text is read from a pipe, whose header reserves nothing", "[io]") {
  using test::FilledPipe;
  CHECK(test::row_major(conjure::read_matrix(FilledPipe(symmetric + "2 2 1\n2 1 3\n").path())) ==
        Values{0, 3, 3, 0});
  CHECK_THAT(test::matrix_refusal(FilledPipe(symmetric + "2 2 9223372036854775807\n1 1 1\n").path()),
             says("line 3: the file is truncated"));
  CHECK_THAT(test::vector_refusal(FilledPipe(array + "2000000000 1\n1\n").path()), says("truncated"));
  CHECK_THAT(test::matrix_refusal(FilledPipe(symmetric + "2 2 2\n2 1 3\n1 2 3\n").path()),
             says("line 4: entries in both triangles"));
}
