// Text without a banner, the files of AmgX and hypre, gzip, and the formats that are only named.
#include <string>
#include <vector>

#include "conjure/io/read.hpp"
#include "io/files.hpp"
#include "support/catch.hpp"

namespace test {
namespace {

using Numbers = std::vector<double>;

const Numbers small_matrix{4, -1.5, 0, 2};

Numbers matrix_of(const std::string& content) {
  return row_major(conjure::read_matrix(Scratch().file(content)));
}
Numbers vector_of(const std::string& content) { return conjure::read_vector(Scratch().file(content)); }

/// Packed by the gzip program.
std::string packed(const std::string& content) {
  const Scratch scratch;
  REQUIRE(std::system(("gzip " + conjure::detail::shell_word(scratch.file(content))).c_str()) == 0);
  return content_of(scratch / "file.gz");
}

}  // namespace

TEST_CASE("a vector may be plain numbers or a CSV column", "[io]") {
  const std::string content =
      GENERATE(as<std::string>{}, "1\n-2.5\n3\n", "1 -2.5\t3", "1,-2.5,3\n", "1; -2.5; 3;\r\n",
               "load\n1\n-2.5\n3\n", "\xEF\xBB\xBF\"load in N\"\r\n\"1\"\r\n\"-2.5\"\r\n\"3\"\r\n\r\n",
               "# saved\n 1.0D+00,\n\n-25e-1, # x\n+3,\n");
  CAPTURE(content);
  CHECK(vector_of(content) == Numbers{1, -2.5, 3});
  CHECK(conjure::read_vector(FilledPipe(content).path()) == Numbers{1, -2.5, 3});
}

TEST_CASE("triplets count from 0 if an index is, and may be written as real numbers", "[io]") {
  const std::string content = GENERATE(
      as<std::string>{}, "1 1 4\n1 2 -1.5\n2 2 2\n", "1 1 2\n0 1 -1.5\n0 0 4",
      "i,j,value\r\n1,1,4\r\n1,2,-1.5,,\r\n2,2,2\r\n,,,\r\n",
      "   1.0000000e+00\t1.0000000e+00\t4.0000000e+00\n 1.0e0 2.0000000e+00 -1.5\n 2. 2. 1\n2 2 1\n");
  CAPTURE(content);
  CHECK(matrix_of(content) == small_matrix);
}

TEST_CASE("an ambiguous or faulty table is refused with the cause", "[io]") {
  const Scratch scratch;
  CHECK_THAT(vector_refusal(scratch.file("1,5\n2,5\n")), says("decimal points"));
  CHECK_THAT(vector_refusal(scratch.file("1\n2,5\n")), says("line 2") && says("decimal point"));
  CHECK_THAT(vector_refusal(scratch.file("1\nnan\n")), says("line 2") && says("not finite"));
  CHECK_THAT(matrix_refusal(scratch.file("1 1 1\n2 1.5 1\n")), says("line 2") && says("not an integer"));
  CHECK_THAT(matrix_refusal(scratch.file("1 1 1\n2 2\n")), says("line 2") && says("row column value"));
  CHECK_THAT(matrix_refusal(scratch.file("1 -1 1\n")), says("outside"));
  for (const char* sized :
       {"2 2 3\n1 1 4\n2 2 2\n", "2 2 2\n0 0 4\n1 1 2\n", "2e0 2e0 2e0\n1e0 1e0 4e0\n2e0 2e0 2e0\n"})
    CHECK_THAT(matrix_refusal(scratch.file(sized)), says("size line"));
  CHECK_THAT(matrix_refusal(scratch.file("0,1,2\r\n0,0,4.5\r\n1,1,2.5\r\n")), says("heading"));
  CHECK_THAT(matrix_refusal(scratch.file("1 1 4\r2 2 2\r")), says("lone CR"));
}

TEST_CASE("gzip makes no difference, unless its data is damaged", "[io]") {
  const std::string both_triangles = "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 5\n2 3 7\n";
  CHECK(matrix_of(packed(both_triangles)) == matrix_of(both_triangles));
  CHECK(matrix_of(packed("1 1 4\n1 2 -1.5\n") + packed("2 2 2\n")) == small_matrix);
  std::string long_one;
  for (int k = 0; k < 300'000; ++k) long_one += std::to_string(k) + "\n";
  std::string bytes = packed(long_one);
  CHECK((vector_of(bytes) == vector_of(long_one)));
  CHECK_THAT(vector_refusal(Scratch().file(bytes.substr(0, bytes.size() / 2))), says("truncated"));
  ++bytes[bytes.size() - 6];  // in the checksum
  CHECK_THAT(vector_refusal(Scratch().file(bytes)), says("damaged"));
}

TEST_CASE("an AmgX system has its diagonal and its vectors after the entries", "[io]") {
  const std::string content =
      "%%MatrixMarket matrix coordinate real general\n" +
      GENERATE(as<std::string>{}, "%%AMGX rhs\n2 2 3\n1 1 4\n1 2 -1.5\n2 2 2\n\n7\n8\n",
               "%%NVAMG 1 1 diagonal sorted rhs solution\n2 2 1\n1 2 -1.5\n4 \n2 \n2\n7\n8\n2\n0\n0\n",
               "%%amgx base0 solution rhs\n2 2 3\n0 0 4\n0 1 -1.5\n1 1 2\n7 8\n1 1\n",
               "%%NVAMG 2 2 diagonal rhs\n2 2 0\n4 -1.5 0 2\n2\n7\n8\n");
  CAPTURE(content);
  CHECK(matrix_of(content) == small_matrix);
  CHECK(vector_of(content) == Numbers{7, 8});
  CHECK_THAT(matrix_refusal(Scratch().file(content + "1\n2\n3\n")), says("numbers after the entries"));
}

TEST_CASE("hypre's print-outs are read from all ranks' files", "[io]") {
  const Scratch scratch;
  std::ofstream(scratch / "A.00000") << "0 0 0 0\n0 0 4.00000000000000e+00\n0 1 -1.5e+00\n";
  CHECK_THAT(matrix_refusal(scratch / "A.00000"), says("is a rank's file missing?"));
  std::ofstream(scratch / "A.00001") << "1 0 1 0\n";
  std::ofstream(scratch / "A.00002") << "1 1 1 1\n1 1 2e+00\n";
  CHECK(row_major(conjure::read_matrix(scratch / "A")) == small_matrix);
  CHECK(row_major(conjure::read_matrix(scratch / "A.00000")) == small_matrix);
  std::ofstream(scratch / "A.00003") << "7 9 7 9\n";
  CHECK_THROWS_WITH(conjure::read_matrix(scratch / "A"), says("A.00003") && says("another run"));

  std::ofstream(scratch / "b.00000") << "1 2\n1 7.0e+00\n2 8.0e+00\n";
  std::ofstream(scratch / "b.00001") << "3 3\n3 9.0e+00\n";
  CHECK(conjure::read_vector(scratch / "b") == Numbers{7, 8, 9});
  std::ofstream(scratch / "c.00000.gz") << packed("0 0\n0 7.0\n");
  std::ofstream(scratch / "c.00001.gz") << packed("1 1\n1 8.0\n");
  CHECK(conjure::read_vector(scratch / "c.00000.gz") == Numbers{7, 8});
  CHECK_THAT(vector_refusal(scratch / "b.00001"), says("ends in .00000"));
  CHECK_THAT(vector_refusal(scratch.file("0 2\n0 7.0\n1 8.0\n")), says("truncated"));
}

TEST_CASE("other formats are named, with a line that converts them", "[io]") {
  using namespace std::string_literals;
  const Scratch scratch;
  CHECK_THAT(matrix_refusal(scratch.file("\x93NUMPY\x01")), says(".npy") && says("numpy.load"));
  CHECK_THAT(matrix_refusal(scratch.file("PK\x03\x04" + std::string(26, '\0') + "indices.npy")),
             says(".npz") && says("load_npz"));
  CHECK_THAT(matrix_refusal(scratch.file("PK\x03\x04" + std::string(26, '\0') + "arr_0.npy")),
             says(".npz") && says("numpy.load"));
  CHECK_THAT(matrix_refusal(scratch.file("MATLAB 5.0 MAT-file\r\x01")), says("MATLAB") && says("loadmat"));
  CHECK_THAT(matrix_refusal(scratch.file("\0\0\0\0\r\0\0\0\1\0\0\0\0\0\0\0\2\0\0\0A\0"s)),
             says("MATLAB") && says("loadmat"));
  CHECK_THAT(matrix_refusal(scratch.file("MATLAB 7.3 MAT-file")), says("7.3") && says("writematrix"));
  CHECK_THAT(matrix_refusal(scratch.file("A title\n 4 1 1 2\nRUA   2 2 3 0\n")),
             says("Harwell-Boeing") && says("hb_read"));
  CHECK_THAT(matrix_refusal(scratch.file("1 title\r\n 4 1 1 2\r\nrsa   2 2 3 0\r\n")),
             says("Harwell-Boeing") && says("readHB"));
  CHECK(conjure::detail::shell_word("it's $x") == R"('it'\''s $x')");
}

}  // namespace test
