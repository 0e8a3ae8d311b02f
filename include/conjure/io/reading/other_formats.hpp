// Names the formats and wrappings that are not read, whose bytes would make a useless message.
#pragma once

#include <string>
#include <string_view>

#include "conjure/io/files/input_file.hpp"

namespace conjure::detail {

/// As one word of a shell's command.
CONJURE_COLD inline std::string shell_word(const std::string& word) {
  std::string all = "'";
  for (const char letter : word) all += letter == '\'' ? "'\\''" : std::string(1, letter);
  return all + "'";
}

/// Its type, like "RUA", which starts the third line. Empty for any other file.
CONJURE_COLD inline std::string harwell_boeing_type(std::string_view head) {
  for (int line = 0; line < 2; ++line) head.remove_prefix(lesser(head.find('\n'), head.size() - 1) + 1);
  const auto one_of = [&](std::size_t k, std::string_view letters) {
    return letters.find(head[k]) != std::string_view::npos;
  };
  const bool fits = head.size() > 4 && one_of(0, "RCPIrcpi") && one_of(1, "SUHZRsuhzr") &&
                    one_of(2, "AEae") && head[3] == ' ';
  return std::string(fits ? head.substr(0, 3) : "");
}

/// Version 4 has no signature, but five little-endian integers: a small type, the sizes, whether it is
/// complex, and the length of the name that follows.
CONJURE_COLD inline bool is_old_matlab(std::string_view head) {
  const auto is_below = [&](std::size_t at, char bound) {
    return head[at] >= 0 && head[at] < bound && head.substr(at + 1, 3) == std::string_view("\0\0\0", 3);
  };
  return head.size() > 20 && is_below(0, 53) && is_below(12, 2) && is_below(16, 65) && head[16] > 1;
}

CONJURE_COLD inline void refuse_other_formats(const InputFile& file) {
  const std::string_view head = file.head();
  const auto convert = [&](const char* format, const char* output, const char* code) {
    file.refuse("is ", format, "; this converts it to ", file.name(), output,
                ": python3 -c 'import sys, numpy, scipy.io, scipy.sparse; f = sys.argv[1]; ", code, "' ",
                shell_word(file.name()));
  };
  if (head.starts_with("\x93NUMPY"))
    convert("a NumPy .npy file", ".mtx",
            R"(a = numpy.load(f); scipy.io.mmwrite(f + ".mtx", a.reshape(len(a), -1)))");
  if (const std::string_view member = head.substr(lesser<std::size_t>(30, head.size()), 96);
      head.starts_with("PK\x03\x04") && member.find(".npy") != std::string_view::npos) {
    for (const char* sparse : {"indices.npy", "row.npy", "offsets.npy", "coords.npy"}) {
      if (member.starts_with(sparse))
        convert("a .npz file of SciPy", ".mtx", R"(scipy.io.mmwrite(f + ".mtx", scipy.sparse.load_npz(f)))");
    }
    convert(
        "a .npz file of NumPy", ".NAME.mtx",
        R"([scipy.io.mmwrite(f"{f}.{k}.mtx", a.reshape(len(a), -1)) for k, a in numpy.load(f).items() if a.ndim])");
  }
  if (head.starts_with("MATLAB 5.0") || is_old_matlab(head)) {
    convert(
        "a MATLAB .mat file", ".NAME.mtx",
        R"(m = scipy.io.loadmat(f, simplify_cells=True); [scipy.io.mmwrite(f"{f}.{k}.mtx", a.reshape(a.shape[0], -1)) )"
        R"(for k, a in m.get("Problem", m).items() if getattr(a, "ndim", 0) > 0 and a.dtype.kind in "fiu"])");
  }
  if (const std::string type = head.empty() || head.starts_with('%') ? "" : harwell_boeing_type(head);
      !type.empty()) {
    if (type == "RUA")
      convert("a Harwell-Boeing file", ".mtx", R"(scipy.io.mmwrite(f + ".mtx", scipy.io.hb_read(f)))");
    file.refuse(
        "is a Harwell-Boeing file; this converts it to ", file.name(), ".mtx: ",
        R"(Rscript -e 'f <- commandArgs(TRUE); Matrix::writeMM(Matrix::readHB(f), paste0(f, ".mtx"))' )",
        shell_word(file.name()));
  }

  struct Signature {
    std::size_t offset;
    std::string_view bytes;
    const char* cause;
  };
  constexpr Signature signatures[] = {
      {0, "MATLAB 7.3",
       "is a MATLAB .mat file of version 7.3; in MATLAB, this converts it: [i, j, v] = find(A); "
       "writematrix([i j v], 'A.txt')"},
      {0, "%%NVAMGBinary", "is AmgX's binary format: write the system with matrix_writer=matrixmarket"},
      {0, "\x1F\x8B", "is compressed with gzip twice: unpack it first"},
      {0, "BZh", "is compressed with bzip2: unpack it first"},
      {0, "\xFD\x37zXZ", "is compressed with xz: unpack it first"},
      {0, "\x28\xB5\x2F\xFD", "is compressed with zstd: unpack it first"},
      {30, "[Content_Types].xml", "is an Office file: save its sheet as CSV"},
      {0, "PK\x03\x04", "is a zip archive: unpack it first"},
      {257, {"ustar\0", 6}, "is a tar archive: unpack it first"},
      {257, {"ustar  \0", 8}, "is a tar archive: unpack it first"},
      {0, "\xFF\xFE", "is UTF-16 text: save it as ASCII or UTF-8"},
      {0, "\xFE\xFF", "is UTF-16 text: save it as ASCII or UTF-8"},
  };
  for (const auto& [offset, bytes, cause] : signatures) {
    if (head.substr(lesser(offset, head.size())).starts_with(bytes)) file.refuse(cause);
  }
}

}  // namespace conjure::detail
