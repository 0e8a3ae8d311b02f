// What is refused before any work is done or memory taken.
#pragma once

#include <conjure/io/reading/shared_files.hpp>
#include <conjure/matrix/csr_data.hpp>
#include <string_view>
#include <vector>

#include "cli/job.hpp"

namespace example {

/// Empty for a pipe, which can be read only once.
template <class T>
std::optional<conjure::detail::FileHeader> read_header(const std::filesystem::path& path,
                                                       conjure::detail::FileObject object) {
  struct Stop : std::exception {};
  struct HeaderSink {
    std::optional<conjure::detail::FileHeader> header;

    void begin(const conjure::detail::FileHeader& found) {
      header = found;
      throw Stop();
    }
    void add(Index /*row*/, Index /*column*/, T /*value*/) {}
  } sink;
  std::error_code ignored;  // the reader names what is wrong with any other path
  try {
    if (!std::filesystem::is_other(path, ignored)) conjure::detail::stream_file<T>(path, object, sink);
  } catch (const Stop&) {
    return sink.header;
  }
  return std::nullopt;
}

struct NamedFile {
  std::string_view flag;
  std::optional<std::string> path;
};

inline std::vector<NamedFile> inputs_of(const Job& job) {
  return {{"-f", job.matrix_file},          {"-rhs", job.rhs_file},
          {"-x0", job.guess_file},          {"-coordinates", job.coordinates_file},
          {"-fields", job.fields_file},     {"-components", job.components_file},
          {"-gradient", job.gradient_file}, {"-fB", job.mass_file}};
}

/// An output may replace no input and no other output, but x may replace its guess.
inline void check_outputs(const Job& job) {
  using conjure::detail::OutputFile;
  std::vector<NamedFile> taken = inputs_of(job);
  for (const NamedFile& output :
       {NamedFile{"-o", job.output_file}, {"-ksp_history", job.options.text("-ksp_history")}}) {
    if (!output.path) continue;
    for (const NamedFile& other : taken) {
      if (other.path && !(output.flag == "-o" && other.flag == "-x0") &&
          OutputFile::would_replace(*output.path, *other.path))
        fail(output.flag, " ", *output.path, " would replace the file of ", other.flag, " ", *other.path);
    }
    OutputFile::try_out(*output.path);
    taken.push_back(output);
  }
}

/// What all ranks must ask for alike. The solver compares its own flags.
inline conjure::detail::Terms terms_of(const Job& job) {
  conjure::detail::Terms terms;
  terms.add("-precision", conjure::detail::lower_case(job.options.text("-precision").value_or("double")))
      .add("-dry_run", job.dry_run)
      .add("-problem", conjure::detail::lower_case(job.options.text("-problem").value_or("none")))
      .add("-n", job.problem.n)
      .add("-m", job.problem.m)
      .add("-its", job.products)
      .add("-eps_nev", job.eigen ? job.eigen->count : 0);
  for (const NamedFile& file : inputs_of(job))
    terms.add(std::string(file.flag), file.path ? "given" : "not given");
  terms.add("-o", job.output_file ? "given" : "not given");
  return terms;
}

inline void check_mass_size(const std::string& file, Index rows, Index columns, Index size) {
  if (rows != size || columns != size)
    fail(file, " is ", rows, " by ", columns, ", but A has ", size, " rows and columns");
}

/// Compares the headers of the other files with the matrix's rows, or only opens them if those are not known
/// yet.
template <class T>
void check_other_files(const Job& job, std::optional<Index> rows) {
  namespace detail = conjure::detail;
  for (const auto& [file, several] : {std::pair{job.rhs_file, true},
                                      {job.guess_file, true},
                                      {job.fields_file, false},
                                      {job.components_file, false}}) {
    const auto header = file ? read_header<T>(*file, detail::FileObject::first_vector) : std::nullopt;
    if (!header) continue;
    detail::check_vector_header(
        *file, *header, rows.value_or(header->rows > 1 ? header->rows : header->rows * header->columns),
        several);
  }
  const auto mass = job.mass_file ? read_header<T>(*job.mass_file, detail::FileObject::first) : std::nullopt;
  if (mass && rows) check_mass_size(*job.mass_file, mass->rows, mass->columns, *rows);
}

/// Collective. False if the matrix is a pipe, whose rows the other files are yet to be compared with. A file
/// that is a whole system becomes the job's b too, unless it has another.
template <class T>
bool preflight(Job& job, const conjure::detail::AnyComm& comm, bool needs_square) {
  namespace detail = conjure::detail;
  std::optional<Index> rows;
  comm.agree([&] {
    if (!job.matrix_file) {
      job.problem.check();
      rows = job.problem.rows();
    } else if (const auto header = read_header<T>(*job.matrix_file, detail::FileObject::first)) {
      if (needs_square) detail::check_square(header->rows, header->columns);
      rows = header->rows;
      if (header->has_right_hand_side && !job.rhs_file) job.rhs_file = job.matrix_file;
    }
    detail::Terms()
        .add("the rows of the matrix", rows.value_or(0))
        .add("having b in a file", job.rhs_file.has_value())
        .check(comm);
    check_other_files<T>(job, rows);
    if (comm.rank() == 0) check_outputs(job);
  });
  return rows.has_value();
}

}  // namespace example
